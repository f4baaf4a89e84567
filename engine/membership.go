package engine

import (
	"slices"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/status"
)

// checkMembership refuses what would cost the cluster its quorum, its data or its endpoint.
func (p *planner) checkMembership() {
	survivors := 0
	for _, w := range p.works {
		if w.wasControlPlane() && w.was.Configured && !w.discard {
			survivors++
		}
		p.checkIdentity(w)
	}
	if !p.state.EtcdWasHealthy || p.restore != nil {
		return
	}
	if survivors == 0 {
		fix := "add other control planes first; to start afresh run talwiz destroy, and to bring the cluster back from a backup, talwiz restore"
		p.Problems.Refuse("pools", fix, "no control plane that holds the cluster's data would be left")
		return
	}
	if p.quorum.Split != nil {
		p.refuse("", p.quorum.Works())
		return
	}
	p.checkQuorum()
}

func (p *planner) checkIdentity(w *work) {
	endpoint := p.state.Pins.Endpoint.Host()
	switch {
	case w.discard && w.have == nil && w.live.answers() && !w.was.Leaving:
		p.Problems.Refuse("", "check that the credential may see its machine, and that the machine still has talwiz's marks",
			"the platform does not list %s, but it answers at %s", w.name, w.was.Dial())
	case w.discard && w.node != nil && w.have != nil && w.have.Unreachable && !p.kind.Unmarked:
		p.Problems.Refuse(w.node.Path, "bring its host back; or remove the node, and add one with another name and address",
			"%s cannot be replaced while its machine is out of reach, as that might start again", w.name)
	case w.discard && w.was.Address == endpoint && p.state.Created && (w.node == nil || text(w.node.Address.IP) != endpoint):
		p.Problems.Refuse("pools", "it can be replaced at the same address; a cluster with a VIP has no such node",
			"%s cannot leave its address: %s is the cluster's endpoint", w.name, endpoint)
	}
	if w.node != nil || w.have == nil {
		return
	}
	for _, other := range p.works {
		if n := other.node; n != nil && !n.Exists && ((w.was.Address != "" && text(n.Address.IP) == w.was.Address) || (n.FixedID && n.VMID == w.was.ID)) {
			p.Problems.Refuse(n.Path+".name", "a node cannot be renamed: put the name back, run talwiz node remove "+w.name+", and then add "+n.Name,
				"%s has the address or id of %s, which still exists", n.Name, w.name)
		}
	}
}

// checkQuorum walks through the changes to etcd in the order of apply, on the
// members' health as it is now. Apply checks again just before each.
func (p *planner) checkQuorum() {
	q := p.quorum
	resuming := slices.ContainsFunc(p.works, func(w *work) bool {
		return w.wasControlPlane() && !w.discard && (w.was.Restarting != "" || w.build && w.node.Exists)
	})
	if resuming {
		return // a control plane is on its way up
	}
	checked := len(p.Problems)
	relevant := false
	for _, w := range p.removedFirst() {
		if w.wasControlPlane() {
			p.refuse("", q.CanRemove(w.name))
			q, relevant = q.Without(w.name), true
		}
	}
	for _, w := range p.works {
		if w.isControlPlane() && !w.node.Exists {
			q = q.Without(w.name) // apply removes a member that an earlier machine left behind
		}
	}
	for _, w := range p.works {
		if w.isControlPlane() && !w.node.Exists {
			if !slices.ContainsFunc(p.works, func(w *work) bool { return w.wake && w.wasControlPlane() }) {
				p.refuse("", q.Whole())
			}
			q, relevant = q.With(w.name), true
		}
	}
	for _, w := range p.works {
		if w.isControlPlane() && (w.reboots() || w.upgrade) {
			p.refuse("", q.CanStop(w.name))
			if relevant = true; q.Voters() == 1 {
				p.Problems.Warn("", "three control planes would avoid that", "the Kubernetes API is down while %s, the only control plane, reboots", w.name)
			}
		}
	}
	for _, w := range p.removedLast() {
		if w.wasControlPlane() {
			p.refuse("", q.CanRemove(w.name))
			q, relevant = q.Without(w.name), true
		}
	}
	if relevant && len(p.Problems) == checked {
		p.Passed = append(p.Passed, status.Check{Name: "etcd", State: status.OK, Detail: "keeps its quorum throughout"})
	}
}

func (p *planner) refuse(path string, err error) {
	if err != nil {
		p.Problems.Refuse(path, hint.Of(err), "%v", err)
	}
}
