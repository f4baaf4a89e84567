package planner

import (
	"cmp"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/plan"
)

// compare turns differences into work and changes, in the order in which a person reads them.
func (d *decider) compare() {
	for _, want := range d.facts.Designed {
		if want.Kind != plan.KindMachine {
			d.compareResource(want)
		}
	}
	for _, w := range d.works {
		if w.discard && (w.have != nil || w.node == nil) {
			d.change(w.removal())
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
			d.change(c)
		default:
			d.compareMachine(w)
			d.compareNode(w)
		}
	}
	for _, have := range slices.Backward(d.facts.world.Resources) {
		if have.Kind != plan.KindMachine && !outlivesCluster(have) && platform.Find(d.facts.Designed, have.Kind, have.Name) == nil {
			d.drop = append(d.drop, have)
			d.change(deletion(have))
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
		const summary = "its machine is gone; take it out of etcd and Kubernetes"
		return plan.Change{Action: plan.Delete, Kind: plan.KindNode, Name: w.name, Impact: plan.None, Summary: summary}
	}
	return deletion(*w.have)
}

func (d *decider) compareResource(want platform.Resource) {
	have := platform.Find(d.facts.world.Resources, want.Kind, want.Name)
	if have == nil || want.Cached {
		d.ensure = append(d.ensure, want)
		d.change(creation(want))
		return
	}
	c := plan.Change{Action: plan.Update, Kind: want.Kind, Name: want.Name, Impact: plan.None, Summary: want.Summary}
	for _, diff := range plan.Diff(have.Fields, want.Fields) {
		if diff.Impact == plan.Wipe {
			d.refuse(string(d.facts.given.Platform), "put it back; only a new cluster can have another",
				"the %s of %s %s cannot change from %s to %s", diff.Name, want.Kind, want.Name, diff.From, cmp.Or(diff.To, "none"))
		}
		c.Impact, c.Fields = plan.Worse(c.Impact, diff.Impact), append(c.Fields, diff.FieldChange)
	}
	if c.Fields != nil && !have.Unreachable {
		d.ensure = append(d.ensure, want)
		d.change(c)
	}
}
