package planner

import (
	"errors"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/step"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/plan"
)

// orderBuilds makes resources and machines, and sets up each new node.
// Control planes start or join etcd only after the given steps.
func (d *decider) orderBuilds(beforeEtcd []step.Ref) {
	rendered := d.orderCreations()
	builds := d.works.where(func(w *work) bool { return w.build })
	slices.SortStableFunc(builds, func(a, b *work) int { return d.buildOrder(a) - d.buildOrder(b) })
	for _, w := range builds.where(func(w *work) bool { return w.wipe }) {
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
	network := d.orderEarlyAddons(etcd)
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

// orderCreations makes each resource after those that it needs. It returns the
// step that puts the addresses that the platform assigns into the configs.
func (d *decider) orderCreations() (rendered step.Ref) {
	var image step.Ref
	if d.works.some((*work).needsImage) {
		image = d.steps.Add(step.Step{Op: step.RegisterSchematics, Title: "schematic"})
	}
	made := map[string]step.Ref{}
	var assigning []step.Ref
	for _, want := range d.facts.Designed {
		needs := []step.Ref{image}
		for _, key := range want.Needs {
			needs = append(needs, made[key])
		}
		switch {
		case want.Kind == plan.KindMachine && d.works.named(want.Name).build:
			made[want.Key()] = d.steps.Add(d.works.named(want.Name).creation(), needs...)
		case platform.Find(d.ensure, want.Kind, want.Name) != nil:
			made[want.Key()] = d.steps.Add(step.Step{Op: step.EnsureResource, Title: titleOf(want), Resource: &want}, needs...)
			if want.Assigns {
				assigning = append(assigning, made[want.Key()])
			}
		}
	}
	if assigning == nil {
		return 0
	}
	return d.steps.Add(step.Step{Op: step.RenderAgain, Title: "configs"}, assigning...)
}

func (w *work) creation() step.Step {
	create := w.step(step.Create, "create")
	if w.changesMachine && errors.Is(w.live.Err, talos.ErrUnconfigured) {
		create.Machine = plan.Reboot // one that waits for its first config can be restarted at no cost
	}
	return create
}
