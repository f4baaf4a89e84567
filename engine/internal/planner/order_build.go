package planner

import (
	"errors"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/step"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/plan"
)

func (d *decider) orderBuilds(builds works, beforeEtcd []step.Ref) {
	d.orderSetup(builds, beforeEtcd)
	d.orderReady(builds, 0)
}

// orderSetup makes resources and machines, and sets up each new node. Control planes
// start or join etcd only after the given steps. It returns the step that starts etcd.
func (d *decider) orderSetup(builds works, beforeEtcd []step.Ref) step.Ref {
	d.orderCreations(builds)
	rendered := d.rendered
	slices.SortStableFunc(builds, func(a, b *work) int { return d.buildOrder(a) - d.buildOrder(b) })
	for _, w := range builds.where(func(w *work) bool { return w.wipe }) {
		if !d.facts.request.Force {
			d.steps.Add(w.step(step.SaveDatabase, "save etcd"))
		}
		beforeEtcd = append(beforeEtcd, d.steps.Add(w.step(step.WipeEtcd, "wipe")))
	}
	var etcd, joined step.Ref
	for _, w := range builds {
		d.steps.Add(w.step(step.Boot, "boot"))
		configure, install := w.step(step.Configure, "configure"), w.step(step.Install, "install")
		install.Config = w.node.Exists && d.facts.restore == nil // an earlier run's config may be what kept it from joining
		switch {
		case !w.isControlPlane():
			d.steps.Add(configure, rendered)
			d.steps.Add(install, etcd) // a worker gets its certificate through the endpoint
		case !d.facts.newEtcd():
			configure.Op, configure.Etcd = step.ConfigureMember, step.Joins
			d.steps.Add(configure, append([]step.Ref{rendered, joined}, beforeEtcd...)...)
			d.steps.Add(install)
			joined = d.steps.Add(w.step(step.JoinEtcd, "join etcd"))
		case w.name == d.facts.bootstrapNode:
			d.steps.Add(configure, rendered)
			d.steps.Add(install)
			etcd = d.steps.Add(w.step(step.Bootstrap, "bootstrap"), beforeEtcd...)
		default:
			d.steps.Add(configure, rendered)
			d.steps.Add(install)
			d.steps.Add(w.step(step.JoinEtcd, "join etcd"), etcd)
		}
	}
	return etcd
}

func (d *decider) orderReady(builds works, network step.Ref) {
	for _, w := range builds {
		d.steps.Add(w.step(step.Join, "ready"), network)
	}
}

// buildOrder puts the bootstrap node first, since the others need its step.
func (d *decider) buildOrder(w *work) int {
	switch {
	case d.facts.newEtcd() && w.name == d.facts.bootstrapNode:
		return 0
	case w.was.Configured && !w.discard: // it is joining already
		return 1
	}
	return 2
}

// orderCreations makes these nodes' machines, and every other resource that is due and needs no machine still to come.
func (d *decider) orderCreations(builds works) {
	if d.schematic == 0 && d.works.some((*work).needsImage) {
		d.schematic = d.steps.Add(step.Step{Op: step.RegisterSchematics, Title: "schematic"})
	}
	toCome := map[string]bool{}
	var assigning []step.Ref
	for _, want := range d.facts.Designed {
		key := want.Key()
		switch {
		case d.made[key] != 0:
		case want.Kind == plan.KindMachine && slices.Contains(builds, d.works.named(want.Name)):
			d.made[key] = d.steps.Add(d.works.named(want.Name).creation(), d.needsOf(want)...)
		case want.Kind == plan.KindMachine:
			toCome[key] = d.works.named(want.Name).build
		case slices.ContainsFunc(want.Needs, func(need string) bool { return toCome[need] }):
			toCome[key] = true
		case platform.Find(d.ensure, want.Kind, want.Name) != nil:
			d.made[key] = d.steps.Add(step.Step{Op: step.EnsureResource, Title: titleOf(want), Resource: &want}, d.needsOf(want)...)
			if want.Assigns {
				assigning = append(assigning, d.made[key])
			}
		}
	}
	if assigning != nil {
		d.rendered = d.steps.Add(step.Step{Op: step.RenderAgain, Title: "configs"}, append(assigning, d.rendered)...)
	}
}

// needsOf gives the steps that must come before a resource is made.
func (d *decider) needsOf(want platform.Resource) []step.Ref {
	needs := []step.Ref{d.schematic}
	for _, key := range want.Needs {
		needs = append(needs, d.made[key])
	}
	return needs
}

func (w *work) creation() step.Step {
	create := w.step(step.Create, "create")
	if w.changesMachine && errors.Is(w.live.Err, talos.ErrUnconfigured) {
		create.Machine = plan.Reboot // one that waits for its first config can be restarted at no cost
	}
	return create
}
