// Package metalform holds the questions about bare machines that the wizard and
// the form for adding a node share.
package metalform

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/text"
)

const (
	// WhereTitle is the title of Where.
	WhereTitle = "Where to look"
	// Header names the columns of Options.
	Header = "address\tmodel\tserial\tdisks"
)

// Scanner is the part of the engine that finds machines.
type Scanner interface {
	Scan(ctx context.Context, where string) ([]status.Machine, error)
}

// Where asks for the subnet to search, which is searched only once the user has confirmed it.
func Where(where *string) form.Question {
	return form.Question{Title: WhereTitle, Help: "A subnet of yours to search, or the addresses on the machines' screens.", Value: where}
}

// Find searches, and fails unless some machine waits.
func Find(ctx context.Context, e Scanner, where string) ([]status.Machine, error) {
	found, err := e.Scan(ctx, where)
	if err == nil && len(Options(found)) == 0 {
		err = form.Refusal{
			Message: strings.TrimSpace("no machine waits in maintenance mode there. " + Others(found)),
			Fix:     "boot one from the Talos ISO, wait for its screen to show an address, and try again",
		}
	}
	return found, err
}

// At returns the machine that waits at an address.
func At(found []status.Machine, address string) (status.Machine, bool) {
	for _, m := range found {
		if m.Address.String() == address && m.Standing == status.Unclaimed {
			return m, true
		}
	}
	return status.Machine{}, false
}

// Options offers the machines that wait, by address.
func Options(found []status.Machine) (options []form.Option) {
	for _, m := range found {
		var disks []string
		for _, d := range m.Disks {
			if !d.USB || d.System {
				disks = append(disks, d.Size.Rounded())
			}
		}
		if m.Standing == status.Unclaimed {
			options = append(options, form.Option{
				Value:  m.Address.String(),
				Detail: text.Shorten(m.Product, 20) + "\t" + text.Shorten(m.Serial, 16) + "\t" + cmp.Or(strings.Join(disks, " + "), "none"),
			})
		}
	}
	return options
}

// Others says which machines answered but cannot be had.
func Others(found []status.Machine) string {
	var sentences []string
	for _, group := range []struct {
		standing status.Standing
		label    string
	}{{status.Ours, "In this cluster: "}, {status.Foreign, "In another cluster: "}} {
		var names []string
		for _, m := range found {
			if m.Standing == group.standing {
				names = append(names, cmp.Or(m.Name, m.Address.String()))
			}
		}
		if len(names) > 4 {
			names = append(names[:3], "and "+text.Count(len(names)-3, "other"))
		}
		if names != nil {
			sentences = append(sentences, group.label+strings.Join(names, ", ")+".")
		}
	}
	return strings.Join(sentences, " ")
}

// About says which machine this is.
func About(m status.Machine) string {
	about := cmp.Or(m.Product, "The machine")
	if m.Serial != "" {
		about += ", serial " + m.Serial + ","
	}
	return about + " waits at " + m.Address.String() + "."
}

// Node is a node on a machine, with no name or address yet. It has a disk only if no other could be meant.
func Node(m status.Machine) spec.Node {
	n := spec.Node{Found: m.Address}
	if disk, clear := m.DefaultDisk(); clear {
		n.InstallDisk = disk.Path
	}
	if m.Platform != "metal" {
		n.Talos.Platform = m.Platform
	}
	return n
}

// DiskLabel describes the disk that a spec names.
func DiskLabel(m status.Machine, path string) string {
	if i := slices.IndexFunc(m.Disks, func(d status.Disk) bool { return d.Path == path }); i >= 0 {
		return m.Disks[i].Size.Rounded() + " " + m.Disks[i].Model
	}
	return cmp.Or(path, "not chosen")
}

// Questions asks for a node's install disk and link.
func Questions(m status.Machine, node *spec.Node) []form.Question {
	return []form.Question{diskQuestion(m, &node.InstallDisk), linkQuestion(m, &node.Link)}
}

func diskQuestion(m status.Machine, path *string) form.Question {
	q := form.Question{Title: "Install disk", Help: "All that is on it is erased.", Header: "\tsize\tmodel\tserial\t", Value: path}
	if _, clear := m.DefaultDisk(); !clear {
		q.Options = []form.Option{{Label: "not chosen"}}
	}
	var chosen status.Disk
	for _, d := range m.Disks {
		remark := ""
		if d.System {
			remark = "has Talos"
		} else if d.USB {
			remark = "USB"
		}
		q.Options = append(q.Options, form.Option{
			Value: d.Path, Label: strings.TrimPrefix(d.Device, "/dev/"),
			Detail: strings.Join([]string{d.Size.Rounded(), text.Shorten(d.Model, 20), text.Shorten(d.Serial, 20), remark}, "\t"),
		})
		if d.Path == *path {
			chosen = d
		}
	}
	stick := chosen.USB && !chosen.System
	if stick {
		q.Note = "! This may be the stick that the machine booted from."
	}
	q.Check = func(answer string) error {
		switch {
		case len(m.Disks) == 0:
			return form.Refusal{Message: "this machine reports no disk that Talos fits on", Fix: "fit one, or go back and leave the machine out"}
		case answer == "":
			return form.Refusal{Message: "talwiz will not guess which disk to erase", Fix: "choose it by its size, model and serial"}
		case stick && chosen.Path == chosen.Device:
			return form.Refusal{Message: "nothing tells this USB disk from the boot stick", Fix: "choose another"}
		}
		return nil
	}
	return q
}

// linkQuestion leaves the link out of the spec while it is the one that answered.
func linkQuestion(m status.Machine, link *string) form.Question {
	q := form.Question{Title: "Link", Help: "The network card that gets the node's address.", Value: link}
	down := map[string]bool{}
	for i, l := range m.Links {
		o := form.Option{Value: l.Name, Label: l.Name, Detail: l.MAC + "\tconnected"}
		switch {
		case i == 0:
			o.Value, o.Detail = "", o.Detail+", and answers now"
		case !l.Up:
			o.Detail, down[l.Name] = l.MAC+"\tno cable", true
		}
		q.Options = append(q.Options, o)
	}
	q.Check = func(answer string) error {
		if down[answer] {
			return form.Refusal{Message: answer + " has no cable", Fix: "choose another; or plug it in, and look for the machines again"}
		}
		return nil
	}
	return q
}
