package engine

import (
	"context"
	"slices"
	"time"

	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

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
	p.renew = len(p.works) > 0 || p.state.Created || p.secrets.UsedBy.Name != "" || p.startOfCAs().After(time.Now())
	if len(p.changes) == 0 {
		if p.renew { // the credential may be another account's, so this too needs consent
			const summary = "no machine of it was found; forget it, and renew its CAs"
			p.change(plan.Change{Action: plan.Delete, Kind: plan.KindCluster, Name: p.want.Spec.Name, Impact: plan.Wipe, Summary: summary})
		}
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
	r.scheduleDestroy()
	if err := r.graph.Run(ctx, report); err != nil {
		return err
	}
	for _, have := range r.observed {
		if !r.options.Purge && have.Kept != "" {
			r.note("Kept the %s %s: %s. talwiz destroy --purge deletes it.", have.Kind, have.Name, have.Kept)
		}
	}
	if err := r.removeAccess(); err != nil {
		return err
	}
	if r.renew {
		if err := r.renewSecrets(); err != nil {
			return err
		}
	}
	return r.folder.SaveState(workspace.State{})
}

// renewSecrets keeps whoever had access to this cluster out of the next. The old
// ones are kept, for a machine that could not be erased.
func (c *cluster) renewSecrets() error {
	fresh, err := workspace.NewSecrets()
	if err != nil {
		return err
	}
	if _, err := c.folder.KeepOldSecrets(); err != nil {
		return err
	}
	return c.folder.SaveSecrets(c.secrets.WithCAsOf(fresh))
}

func (r *run) scheduleDestroy() {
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
}
