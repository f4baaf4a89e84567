package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/kubelabel"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

// compare turns differences into work and changes, in the order in which a person reads them.
func (p *planner) compare() {
	for _, want := range p.designed {
		if want.Kind != plan.KindMachine {
			p.compareResource(want)
		}
	}
	for _, w := range p.works {
		if w.discard && (w.have != nil || w.node == nil) {
			p.change(w.removal())
		}
		switch {
		case w.node == nil:
		case !w.node.Exists:
			c := creation(*w.want)
			if w.discard && w.have == nil {
				c.Summary = "its machine is gone, so it is built again: " + c.Summary
			} else if w.discard {
				c.Impact = plan.Wipe
			}
			p.change(c)
		default:
			p.compareMachine(w)
			p.compareNode(w)
		}
	}
	for _, have := range slices.Backward(p.observed) {
		if have.Kind != plan.KindMachine && !have.Cached && have.Kept == "" && find(p.designed, have.Kind, have.Name) == nil {
			p.drop = append(p.drop, have)
			p.change(deletion(have))
		}
	}
}

func creation(r platform.Resource) plan.Change {
	c := plan.Change{Action: plan.Create, Kind: r.Kind, Name: r.Name, Impact: plan.None, Summary: r.Summary}
	if r.Erases {
		c.Impact = plan.Wipe
	}
	for _, f := range r.Fields {
		if f.Value != "" {
			c.Fields = append(c.Fields, plan.FieldChange{Name: f.Name, To: f.Value})
		}
	}
	return c
}

func deletion(r platform.Resource) plan.Change {
	c := plan.Change{Action: plan.Delete, Kind: r.Kind, Name: r.Name, Impact: plan.Wipe, Summary: r.Summary}
	for _, f := range r.Fields {
		if f.Value != "" {
			c.Fields = append(c.Fields, plan.FieldChange{Name: f.Name, From: f.Value})
		}
	}
	return c
}

func (w *work) removal() plan.Change {
	if w.have == nil {
		return plan.Change{Action: plan.Delete, Kind: plan.KindNode, Name: w.name, Impact: plan.None, Summary: "its machine is gone; take it out of etcd and Kubernetes"}
	}
	return deletion(*w.have)
}

func (p *planner) compareResource(want platform.Resource) {
	have := find(p.observed, want.Kind, want.Name)
	if have == nil || want.Cached {
		p.ensure = append(p.ensure, want)
		p.change(creation(want))
		return
	}
	c := plan.Change{Action: plan.Update, Kind: want.Kind, Name: want.Name, Impact: plan.None, Summary: want.Summary}
	for _, d := range plan.Diff(have.Fields, want.Fields) {
		if d.Impact == plan.Wipe {
			p.Problems.Refuse(string(p.kind.Name), "put it back; only a new cluster can have another",
				"the %s of %s %s cannot change from %s to %s", d.Name, want.Kind, want.Name, d.From, cmp.Or(d.To, "none"))
		}
		c.Impact, c.Fields = plan.Worse(c.Impact, d.Impact), append(c.Fields, d.FieldChange)
	}
	if c.Fields != nil && !have.Unreachable {
		p.ensure = append(p.ensure, want)
		p.change(c)
	}
}

// fixedFields are those whose value, once given, only a new machine can take back.
func fixedFields(r platform.Resource) map[string]string {
	fixed := map[string]string{}
	for _, f := range r.Fields {
		if f.Impact == plan.Wipe || f.Size > 0 {
			fixed[f.Name] = f.Value
		}
	}
	return fixed
}

func (p *planner) compareMachine(w *work) {
	replace := "put it back, or build the node anew with: talwiz node replace " + w.name
	if w.was.Role != w.node.Role {
		p.Problems.Refuse(w.node.Path, replace, "%s is a %s node, and cannot become a %s", w.name, w.was.Role, w.node.Role)
	}
	if w.have.Unreachable {
		return
	}
	c := plan.Change{Action: plan.Update, Kind: plan.KindMachine, Name: w.name, Impact: plan.None}
	var parts []string
	for _, d := range plan.Diff(w.have.Fields, w.want.Fields) {
		from, to := cmp.Or(d.From, "none"), cmp.Or(d.To, "none")
		path := p.file.Cluster.PathOf(w.node.Member, d.Name)
		switch {
		case d.Impact != plan.Wipe || (d.From == "" && !w.was.Configured): // a half-built machine lacks parts
			c.Fields, parts = append(c.Fields, d.FieldChange), append(parts, fmt.Sprintf("%s %s to %s", d.Name, from, to))
			if w.was.Configured {
				c.Impact = plan.Worse(c.Impact, d.Impact)
			}
		case w.was.Fixed != nil && w.was.Fixed[d.Name] == d.To:
			p.Problems.Warn(path, "talwiz leaves it as it is; write the new value in "+spec.FileName, "%s's %s was changed outside talwiz, from %s to %s", w.name, d.Name, to, from)
		case d.Shrinks:
			p.Problems.Refuse(path, replace, "%s's %s cannot shrink from %s to %s", w.name, d.Name, from, to)
		default:
			p.Problems.Refuse(path, replace, "%s's %s cannot change from %s to %s", w.name, d.Name, from, to)
		}
	}
	if c.Fields == nil {
		return
	}
	if c.Summary = strings.Join(parts, ", "); !w.have.Machine.Running {
		w.wake, c.Impact = !w.build, plan.Live // what would need a restart comes with the start
	} else if w.was.Configured {
		w.machine = c.Impact
	}
	p.change(c)
}

func (p *planner) compareNode(w *work) {
	node := func(summary string) {
		p.change(plan.Change{Action: plan.Update, Kind: plan.KindNode, Name: w.name, Impact: plan.Live, Summary: summary})
	}
	switch err := w.live.Err; {
	case errors.Is(err, talos.ErrUnconfigured) && w.was.Configured:
		p.Problems.Refuse(w.node.Path, "check its boot order, or reinstall it with: talwiz node replace "+w.name, "%s was a member but is now unconfigured", w.name)
	case errors.Is(err, talos.ErrForeign):
		p.Problems.Refuse(w.node.Path, "find what else holds that address", "the node that answers for %s at %s belongs to another cluster", w.name, w.was.Dial())
	case w.wipe:
		p.change(plan.Change{Action: plan.Update, Kind: plan.KindNode, Name: w.name, Impact: plan.Wipe, Summary: "erase its etcd data, images and pods' local data"})
	case w.build:
		node("finish setting it up")
	case w.was.Restarting != "" || w.was.Cordoned:
		if w.wake = true; w.live.answers() && w.live.bootID == w.was.Restarting && w.was.Installer == installerOf(w.node) {
			w.machine = plan.Reboot // its disks may have grown already, which Talos sees only at a start
		}
		node("finish restarting it, and let pods on it again")
	case err != nil && !w.wake:
		p.Problems.Warn(w.node.Path, cmp.Or(hint.Of(err), "talwiz status says more; if it is lost for good, run talwiz node replace "+w.name),
			"%s could not be compared: %v", w.name, err)
	}
	if w.live.answers() {
		p.compareConfig(w)
	}
	if k, registered := p.nodes[w.name]; registered && !w.build && !k.Has(marksOf(w.node)) {
		w.marks = true
		node("set its labels and taints")
	}
}

func (p *planner) compareConfig(w *work) {
	live := w.live.config
	if live.Provider == nil {
		p.Problems.Warn(w.node.Path, "install a newer talwiz", "%s has a config that this talwiz cannot read, so it is left alone", w.name)
		return
	}
	// An upgrade moves the Kubernetes versions, step by step.
	held, err := p.configs[w.name].At(render.VersionsOf(live.Provider))
	var drift render.Drift
	if err == nil {
		drift, err = held.Compare(live.Provider)
	}
	unread := strings.Join(live.Unread, ", ")
	switch {
	case err != nil:
		p.Problems.Refuse(w.node.Path, "", "compare the config of %s: %v", w.name, err)
	case drift.Forbidden != "":
		p.Problems.Refuse(w.node.Path, "it would lock nodes out or make stored data unreadable; remove the patch that sets it, or restore the right "+workspace.SecretsFile,
			"the config of %s would change %s", w.name, drift.Forbidden)
	case drift.Diff != "" && unread != "":
		p.Problems.Refuse(w.node.Path, "remove them from the node with talosctl, or install a newer talwiz", "a new config would drop the documents on %s that this talwiz cannot read: %s", w.name, unread)
	case unread != "":
		p.Problems.Warn(w.node.Path, "install a newer talwiz", "%s has documents that this talwiz cannot read: %s", w.name, unread)
	case drift.Diff != "":
		w.config = drift.Impact
		p.change(plan.Change{Action: plan.Update, Kind: plan.KindConfig, Name: w.name, Impact: drift.Impact, Summary: "its machine config differs", Diff: drift.Diff})
	}
}

// marksOf gives what a worker may not set on itself. A control plane's config holds all of its own.
func marksOf(n *platform.Node) kube.Marks {
	if n.IsControlPlane() {
		return kube.Marks{}
	}
	labels := maps.Clone(n.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return !kubelabel.Restricted(key) })
	return kube.Marks{Labels: labels, Taints: n.Taints}
}
