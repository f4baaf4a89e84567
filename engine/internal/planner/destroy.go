package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/talwiz/talwiz/engine/internal/cluster"
	"github.com/talwiz/talwiz/engine/internal/step"
	"github.com/talwiz/talwiz/engine/plan"
)

// planDestroy asks no node, so it works on a sick cluster.
func planDestroy(ctx context.Context, c *cluster.Cluster, req Request) (*Result, error) {
	c.Resolve()
	driver, err := c.Connect()
	if err != nil {
		return nil, err
	}
	world, err := Observe(ctx, c, driver)
	if err != nil {
		return nil, err
	}
	f := ForDestroy(c, req, world)
	d := Decide(f)
	if len(d.Program.Steps) > 0 {
		found, err := driver.Check(ctx, c.Want, d.Changes)
		if err != nil {
			return nil, err
		}
		d.Findings.Add(found)
	}
	return publish(c, f, driver, d), nil
}

// ForDestroy gives the facts of a destroy, for which no node is placed.
func ForDestroy(c *cluster.Cluster, req Request, w World) Facts {
	f := Facts{request: req, given: c.File.Cluster, want: c.Want, state: c.State.Clone(), world: w}
	f.secretsUsed = c.Secrets.UsedBy.Name != "" || c.StartOfCAs().After(time.Now())
	f.listMachines()
	return f
}

// listMachines lists the workers, and then the control planes.
func (f *Facts) listMachines() {
	for _, controlPlanes := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(f.state.Nodes)) {
			w := work{name: name, was: f.state.Nodes[name], have: f.world.machine(name), discard: true}
			if w.have != nil && w.wasControlPlane() == controlPlanes {
				f.works = append(f.works, w)
			}
		}
	}
}

// destroy deletes workers, then control planes, then the rest. Nothing is
// drained and nobody leaves etcd, as nothing will be left to mind.
func (d *decider) destroy() {
	f, program := d.facts, &d.out.Program
	var workers []step.Ref
	for _, w := range d.works {
		d.change(deletion(*w.have))
		remove := step.Step{Op: step.DeleteResource, Node: w.name, Title: "delete", Resource: w.have}
		if w.wasControlPlane() || w.have.Unreachable { // its failure must hold up no other
			d.steps.Add(remove, workers...)
		} else {
			workers = append(workers, d.steps.Add(remove))
		}
	}
	for _, have := range slices.Backward(f.world.Resources) {
		if have.Kind != plan.KindMachine && (f.request.Purge || !outlivesCluster(have)) {
			d.drop = append(d.drop, have)
			d.change(deletion(have))
		}
	}
	d.orderDrops()
	for _, have := range f.world.Resources {
		if !f.request.Purge && have.Kept != "" {
			program.Notes = append(program.Notes, fmt.Sprintf("Kept the %s %s: %s. talwiz destroy --purge deletes it.", have.Kind, have.Name, have.Kept))
		}
	}

	program.Goal = step.Destroy
	program.RenewSecrets = len(d.works) > 0 || f.state.Created || f.secretsUsed
	if program.RenewSecrets && len(d.out.Changes) == 0 { // the credential may be another account's, so this too needs consent
		const summary = "no machine of it was found; forget it, and renew its CAs"
		d.change(plan.Change{Action: plan.Delete, Kind: plan.KindCluster, Name: f.given.Name, Impact: plan.Wipe, Summary: summary})
	}
	if len(d.out.Changes) > 0 {
		program.Begin.BeginDestroy()
	}
}
