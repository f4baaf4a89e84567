package engine

import (
	"cmp"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

// work is what one node needs.
type work struct {
	name string
	// node is nil if it leaves the cluster.
	node *platform.Node
	// was is its record when the plan was made.
	was workspace.Node
	// have and want are its machine as it is and as it should be. Either may be nil.
	have, want *platform.Resource
	live       observation

	// discard takes the node as it is out of the cluster, and build then sets it up, or finishes that.
	discard, build bool
	// wake starts its machine if need be, and waits for it: it is off, or a stopped run was restarting it.
	wake bool
	// wipe erases its etcd data, for a restore.
	wipe bool
	// machine and config are the impact of changing each. Empty means that it stays.
	machine, config plan.Impact
	// marks sets its labels and taints through the API.
	marks   bool
	upgrade bool

	// rebooted is set by the node's own steps, between a reboot and its return to work.
	rebooted bool
}

func (w *work) isControlPlane() bool { return w.node != nil && w.node.IsControlPlane() }

func (w *work) wasControlPlane() bool { return w.was.Role == spec.ControlPlane }

func (w *work) reboots() bool { return w.machine == plan.Reboot || w.config == plan.Reboot }

func (w *work) updates() bool { return w.machine != "" || w.config != "" || w.marks }

// awaitsCure reports whether a node is still booting, and the plan changes its config or
// extensions. The old ones may be why, so the change must not wait for the boot to end.
func (w *work) awaitsCure() bool {
	return w.awaitsExtensions() || (w.live.Stage == talos.Booting && w.config != "")
}

func (w *work) awaitsExtensions() bool {
	return w.live.Stage == talos.Booting && w.upgrade && w.live.schematic != w.node.Image.Schematic.ID()
}

func (p *planner) work(name string) *work {
	return p.works[slices.IndexFunc(p.works, func(w *work) bool { return w.name == name })]
}

// listWork pairs each node of the spec, and then each that leaves, with its machine.
func (p *planner) listWork() {
	add := func(name string, n *platform.Node) *work {
		w := &work{name: name, node: n, was: p.state.Nodes[name], have: find(p.observed, plan.KindMachine, name), live: p.live[name]}
		p.works = append(p.works, w)
		return w
	}
	for i := range p.want.Nodes {
		n := &p.want.Nodes[i]
		w := add(n.Name, n)
		asked := slices.Contains(p.options.Replace, n.Name) || w.was.Replacing || w.was.Leaving
		w.discard = (asked && w.was.Built) || (w.have == nil && w.was.Configured)
		w.build = w.discard || w.have == nil || !w.was.Joined
		if p.restore != nil {
			p.restoreWork(w)
		}
		if n.Exists = w.have != nil && !w.discard; n.Exists {
			n.Host, n.VMID = w.was.Host, cmp.Or(n.VMID, w.was.ID)
		} else {
			n.Installed = false
		}
		if w.discard || (!n.Exists && slices.Contains(p.options.Replace, n.Name)) {
			n.Facts = nil
		}
	}
	for _, m := range p.existing() {
		switch have := find(p.observed, plan.KindMachine, m.Name); {
		case p.want.Node(m.Name) != nil:
		case have != nil && have.Unreachable && !p.state.Nodes[m.Name].Configured:
			p.Problems.Warn("", "apply deletes it once it can be reached", "%s has left the cluster, but its machine is out of reach", m.Name)
		default:
			add(m.Name, nil).discard = true
		}
	}
}

func (p *planner) worksWhere(keep func(*work) bool) []*work {
	return slices.DeleteFunc(slices.Clone(p.works), func(w *work) bool { return !keep(w) })
}

// removedFirst lists the nodes that make way for others: the dead, which etcd
// wants gone before it takes a member, and then those being replaced.
func (p *planner) removedFirst() []*work {
	dead := p.worksWhere(func(w *work) bool { return w.discard && !w.live.answers() })
	return append(dead, p.worksWhere(func(w *work) bool {
		return w.discard && w.live.answers() && (w.node != nil || w.was.Leaving || p.restore != nil)
	})...)
}

// removedLast lists the healthy nodes that leave, once their successors are in.
func (p *planner) removedLast() []*work {
	first := p.removedFirst()
	return p.worksWhere(func(w *work) bool { return w.discard && !slices.Contains(first, w) })
}

func planesFirst(works []*work) []*work {
	slices.SortStableFunc(works, func(a, b *work) int { return boolOrder(b.isControlPlane()) - boolOrder(a.isControlPlane()) })
	return works
}
