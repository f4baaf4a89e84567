package planner

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

func (d *decider) compareMachine(w *work) {
	replace := "put it back, or build the node anew with: talwiz node replace " + w.name
	if w.was.Role != w.node.Role {
		d.refuse(w.node.Path, replace, "%s is a %s node, and cannot become a %s", w.name, w.was.Role, w.node.Role)
	}
	if w.have.Unreachable {
		return
	}
	c := plan.Change{Action: plan.Update, Kind: plan.KindMachine, Name: w.name, Impact: plan.None}
	var parts []string
	for _, diff := range plan.Diff(w.have.Fields, w.want.Fields) {
		from, to := cmp.Or(diff.From, "none"), cmp.Or(diff.To, "none")
		path := d.facts.given.PathOf(w.node.Member, diff.Name)
		switch {
		case diff.Impact != plan.Wipe || (diff.From == "" && !w.was.Configured): // a half-built machine lacks parts
			c.Fields, parts = append(c.Fields, diff.FieldChange), append(parts, fmt.Sprintf("%s %s to %s", diff.Name, from, to))
			if w.was.Configured {
				c.Impact = plan.Worse(c.Impact, diff.Impact)
			}
		case w.was.Fixed != nil && w.was.Fixed[diff.Name] == diff.To:
			const fix = "talwiz leaves it as it is; write the new value in " + spec.FileName
			d.warn(path, fix, "%s's %s was changed outside talwiz, from %s to %s", w.name, diff.Name, to, from)
		case diff.Shrinks:
			d.refuse(path, replace, "%s's %s cannot shrink from %s to %s", w.name, diff.Name, from, to)
		default:
			d.refuse(path, replace, "%s's %s cannot change from %s to %s", w.name, diff.Name, from, to)
		}
	}
	if c.Fields == nil {
		return
	}
	c.Summary, w.changesMachine = strings.Join(parts, ", "), true
	if !w.have.Machine.Running {
		w.wake, c.Impact = !w.build, plan.Live // what would need a restart comes with the start
	} else if w.was.Configured {
		w.machine = c.Impact
	}
	d.change(c)
}

func (d *decider) compareNode(w *work) {
	node := func(impact plan.Impact, summary string) {
		d.change(plan.Change{Action: plan.Update, Kind: plan.KindNode, Name: w.name, Impact: impact, Summary: summary})
	}
	switch err := w.live.Err; {
	case errors.Is(err, talos.ErrUnconfigured) && w.was.Configured:
		fix := "check its boot order, or reinstall it with: talwiz node replace " + w.name
		d.refuse(w.node.Path, fix, "%s was a member but is now unconfigured", w.name)
	case errors.Is(err, talos.ErrForeign):
		const fix = "find what else holds that address"
		d.refuse(w.node.Path, fix, "the node that answers for %s at %s belongs to another cluster", w.name, w.was.Dial())
	case w.wipe:
		node(plan.Wipe, "erase its etcd data, images and pods' local data")
	case w.build:
		node(plan.Live, "finish setting it up")
	case w.was.IsDisturbed():
		w.wake = true
		if w.live.answers() && w.live.bootID == w.was.Restarting && w.was.Installer == w.node.Installer() {
			w.machine = plan.Reboot // its disks may have grown already, which Talos sees only at a start
		}
		node(plan.Live, "finish restarting it, and let pods on it again")
	case err != nil && !w.wake:
		d.warn(w.node.Path, cmp.Or(hint.Of(err), "talwiz status says more; if it is lost for good, run talwiz node replace "+w.name),
			"%s could not be compared: %v", w.name, err)
	}
	if w.live.answers() {
		d.compareConfig(w)
	}
	if k, registered := d.facts.world.registered[w.name]; registered && !w.build && !k.Has(w.node.Marks()) {
		w.marks = true
		node(plan.Live, "set its labels and taints")
	}
}

func (d *decider) compareConfig(w *work) {
	c, path := d.facts.configs[w.name], w.node.Path
	unread := strings.Join(c.unread, ", ")
	switch {
	case c.unreadable:
		d.warn(path, "install a newer talwiz", "%s has a config that this talwiz cannot read, so it is left alone", w.name)
	case c.err != nil:
		d.refuse(path, "", "compare the config of %s: %v", w.name, c.err)
	case c.drift.Forbidden != "":
		const fix = "it would lock nodes out or make stored data unreadable; remove the patch that sets it, or restore the right " + workspace.SecretsFile
		d.refuse(path, fix, "the config of %s would change %s", w.name, c.drift.Forbidden)
	case c.drift.Diff != "" && unread != "":
		const fix = "remove them from the node with talosctl, or install a newer talwiz"
		d.refuse(path, fix, "a new config would drop the documents on %s that this talwiz cannot read: %s", w.name, unread)
	case unread != "":
		d.warn(path, "install a newer talwiz", "%s has documents that this talwiz cannot read: %s", w.name, unread)
	case c.drift.Diff != "":
		w.config = c.drift.Impact
		d.change(plan.Change{
			Action: plan.Update, Kind: plan.KindConfig, Name: w.name, Impact: w.config,
			Summary: "its machine config differs", Diff: c.drift.Diff,
		})
	}
}
