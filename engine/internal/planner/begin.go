package planner

import (
	"slices"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/step"
	"github.com/talwiz/talwiz/engine/internal/workspace"
)

// begin gives the state that the run starts from, with its intents.
func (d *decider) begin() {
	program, f := &d.out.Program, d.facts
	state := &program.Begin
	if !f.addons.unknown {
		state.Addons = nil
		for _, w := range f.addons.wanted {
			w.pin(state)
		}
	}
	program.Pins = f.pins
	if f.isPartial() || f.heldTalos { // the other nodes are as they were
		program.Pins = f.state.Pins
	}
	if len(d.out.Changes) == 0 {
		program.Goal, state.Pins = step.Confirm, program.Pins
		return
	}
	if f.movesToVIP() {
		program.Pins.Issuer, program.More = f.pins.Endpoint, true
	}
	program.Record.StaleManifests = slices.ContainsFunc(d.hops, isKubernetesHop)
	program.Cancellable = f.restore != nil || len(d.hops) > 0 || d.works.some(func(w *work) bool { return w.discard && w.node != nil })
	resumesBuild := f.state.Unfinished && d.works.some(func(w *work) bool { return w.build })
	program.FirstBuild = !f.state.Created || resumesBuild
	state.BeginApply(f.pins)
	if program.NewEtcd {
		state.BootstrapNode = f.bootstrapNode
	}
	if f.restore != nil {
		state.BeginRestore(f.restore.Path)
	}
	for _, w := range d.works.where(func(w *work) bool { return !w.idle }) {
		state.Edit(w.name, func(record *workspace.Node) {
			record.SetReplacing(w.discard && w.node != nil)
			if f.restore != nil && w.isControlPlane() && !w.discard {
				record.Configured, record.Joined = w.was.Configured, false
			}
			if w.build && !w.discard && record.Installer == "" {
				record.Installer = w.node.Installer()
			}
		})
	}
}

func (d *decider) nodeOf(w *work) step.Node {
	n := step.Node{Name: w.name, Want: w.node, Was: w.was, Machine: w.want, NeedsImage: w.needsImage()}
	n.NewConfig = w.config != "" && !w.build
	n.Data = d.facts.dataOf(w)
	n.WasReady = d.facts.world.registered[w.name].Ready
	if w.node != nil {
		up := w.live.Up(health.Member{Name: w.name, Role: w.node.Role}) == nil
		unwell := !up || (d.facts.world.registered != nil && !n.WasReady)
		n.Excused = unwell && !w.build && !w.wake && !w.updates() && !w.upgrade
	}
	return n
}
