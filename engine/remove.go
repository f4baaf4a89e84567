package engine

import (
	"context"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// The steps that take a node away, and the cluster.

func (r *run) drainForGood(ctx context.Context, w *work, say task.Say) error {
	if r.initial || !w.live.answers() || w.was.Leaving {
		say("nothing to drain")
		return nil
	}
	return r.drain(ctx, w, say)
}

func (r *run) deleteMachine(ctx context.Context, w *work, say task.Say) error {
	if err := r.record(w.name, func(record *workspace.Node) { record.Leaving = true }); err != nil || w.have == nil {
		return err
	}
	if w.have.Unreachable && !r.kind.Unmarked {
		r.note("The machine of %s is out of reach, so it was left. When it is back, apply again to delete it.", w.name)
		return nil
	}
	return r.deleteResource(*w.have)(ctx, say)
}

// forget removes the last traces of a node whose machine is gone.
func (r *run) forget(ctx context.Context, w *work, say task.Say) error {
	if w.wasControlPlane() && !r.initial {
		if err := r.removeMember(ctx, w.name, say); err != nil { // a reboot after leaving would have let it in again
			return err
		}
	}
	if !r.initial {
		err := r.poll(ctx, shortWait, say, func(ctx context.Context) error {
			return r.withAPI(ctx, w.name, func(api *kube.Client) error { return api.DeleteNode(ctx, w.name) })
		})
		if err != nil {
			return err
		}
	}
	say("removed")
	return r.save(func(s *workspace.State) {
		if delete(s.Nodes, w.name); w.node != nil {
			s.Nodes[w.name] = freshRecord(w)
		}
	})
}

// freshRecord is the record of a node that is about to be built again.
func freshRecord(w *work) workspace.Node {
	n := w.node
	return workspace.Node{
		Role: n.Role, Address: text(n.Address.IP), Allocated: w.was.Allocated && text(n.Address.IP) == w.was.Address,
		Host: n.Host, ID: n.VMID, Facts: n.Facts, Installer: installerOf(n),
	}
}

// planDestroy lists everything of ours. It asks no node, so it works on a sick cluster.
func (p *planner) planDestroy(ctx context.Context) error {
	if err := p.observe(ctx); err != nil {
		return err
	}
	for _, role := range []spec.Role{spec.Worker, spec.ControlPlane} {
		for _, m := range p.existing() {
			if have := find(p.observed, plan.KindMachine, m.Name); have != nil && (m.Role == spec.ControlPlane) == (role == spec.ControlPlane) {
				p.works = append(p.works, &work{name: m.Name, was: p.state.Nodes[m.Name], have: have, discard: true})
				p.change(deletion(*have))
			}
		}
	}
	for _, have := range slices.Backward(p.observed) {
		if have.Kind != plan.KindMachine && (p.options.Purge || (!have.Cached && have.Kept == "")) {
			p.drop = append(p.drop, have)
			p.change(deletion(have))
		}
	}
	if len(p.changes) == 0 {
		return nil
	}
	found, err := p.driver.Check(ctx, p.want, p.changes)
	p.Findings = found
	return err
}

// destroy deletes workers, then control planes, then the rest. Nothing is
// drained and nobody leaves etcd, as nothing will be left to mind.
func (r *run) destroy(ctx context.Context, report func(status.Event)) error {
	if len(r.changes) > 0 {
		r.state.Created, r.state.Destroying = true, true
		if err := r.keep(); err != nil {
			return err
		}
	}
	g := &r.graph
	var workers []*task.Task
	for _, w := range r.works {
		remove := r.deleteResource(*w.have)
		if w.wasControlPlane() || w.have.Unreachable { // its failure must hold up no other
			g.Add(w.name, "delete", remove, workers...)
		} else {
			workers = append(workers, g.Add(w.name, "delete", remove))
		}
	}
	for _, have := range r.drop {
		g.Add("", "delete "+titleOf(have), r.deleteResource(have), g.Tasks()...)
	}
	if err := g.Run(ctx, report); err != nil {
		return err
	}
	for _, have := range r.observed {
		if !r.options.Purge && have.Kept != "" {
			r.note("Kept the %s %s: %s. talwiz destroy --purge deletes it.", have.Kind, have.Name, have.Kept)
		}
	}
	for _, name := range []string{workspace.Kubeconfig, workspace.Talosconfig} {
		if err := r.folder.Remove(name); err != nil {
			return err
		}
	}
	return r.folder.SaveState(workspace.State{})
}
