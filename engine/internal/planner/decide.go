package planner

import (
	"fmt"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/internal/step"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// Facts is all that a decision rests on.
type Facts struct {
	request Request
	// given is the spec as it was written, and want and pins what it comes to.
	given spec.Cluster
	want  *platform.Cluster
	pins  workspace.Pins
	state workspace.State
	// specOnDisk says that the spec is cluster.yaml, and no edit of it.
	specOnDisk bool
	// secretsUsed says that the secrets must not serve another cluster: one was built with them, or they are not valid yet.
	secretsUsed bool
	// unmarked is the platform's Kind.Unmarked.
	unmarked bool

	world    World
	Designed []platform.Resource
	// works pairs the nodes with their machines.
	works         []work
	bootstrapNode string
	// restore is set while etcd has yet to be brought back from a backup.
	restore *step.Restore

	configs map[string]configFacts
	// offered lists the Image Factory's versions, if an upgrade must pass through one.
	offered []spec.Version
	addons  addonFacts

	// Findings is what the stages found on the way.
	Findings platform.Findings
}

// newEtcd reports whether etcd has yet to be bootstrapped or recovered.
func (f Facts) newEtcd() bool { return !f.state.EtcdWasHealthy || f.restore != nil }

// Decision is what it takes to get from what exists to what should.
type Decision struct {
	Changes  []plan.Change
	Findings platform.Findings
	Program  step.Program
}

// decider works out one decision.
type decider struct {
	facts Facts
	works works
	// ensure and drop are the resources, other than machines, to make or change and to delete.
	ensure, drop []platform.Resource
	hops         []release.Hop
	// oldestKubernetes is the oldest version that runs now.
	oldestKubernetes string
	// uninstall and unmanage name the add-ons that are ours now, and will not be.
	uninstall, unmanage []string

	steps step.List
	out   Decision
}

// Decide turns facts into changes, and the steps that make them. It does no I/O, and leaves the facts as they are.
func Decide(f Facts) Decision {
	d := &decider{facts: f}
	for _, w := range f.works {
		w.want = platform.Find(f.Designed, plan.KindMachine, w.name)
		d.works = append(d.works, &w)
	}
	d.out.Program = step.Program{Begin: f.state.Clone(), NewEtcd: f.newEtcd(), Restore: f.restore, IgnoreBudgets: f.request.IgnoreBudgets}
	switch {
	case f.request.Op == Destroy:
		d.destroy()
	case f.world.isBlocked():
		d.unblock()
	default:
		d.converge()
	}
	d.out.Program.Steps = d.steps.Steps
	for _, w := range d.works {
		d.out.Program.Nodes = append(d.out.Program.Nodes, d.nodeOf(w))
	}
	return d.out
}

func (d *decider) converge() {
	if d.facts.restore != nil {
		d.describeRestore()
	}
	d.compare()
	if d.facts.restore == nil { // the next plan finds an upgrade that is due
		d.compareVersions()
	}
	d.compareAddons()
	if d.facts.state.Unfinished && len(d.out.Changes) == 0 {
		const summary = "finish the run that stopped, and check health"
		d.change(plan.Change{Action: plan.Update, Kind: plan.KindCluster, Name: d.facts.given.Name, Impact: plan.None, Summary: summary})
	}
	if len(d.out.Changes) > 0 {
		d.order()
	}
	d.begin()
	if d.facts.request.Peek {
		return
	}
	if !d.facts.Findings.Problems.Failed() && !d.out.Findings.Problems.Failed() {
		d.pass("Machine configs", fmt.Sprintf("%d pass Talos's validation", len(d.facts.configs)))
	}
	d.checkMembership()
}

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
	if len(d.out.Changes) == 0 {
		program.Goal, state.Pins = step.Confirm, f.pins
		return
	}
	resumesBuild := f.state.Unfinished && d.works.some(func(w *work) bool { return w.build })
	program.FirstBuild = !f.state.Created || resumesBuild
	state.BeginApply(f.pins)
	if program.NewEtcd {
		state.BootstrapNode = f.bootstrapNode
	}
	if f.restore != nil {
		state.BeginRestore(f.restore.Path)
	}
	if slices.ContainsFunc(d.hops, isKubernetesHop) {
		program.HoldKubernetes = d.oldestKubernetes
		state.BeginKubernetesUpgrade()
	}
	for _, w := range d.works {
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

func (d *decider) change(c plan.Change) {
	c.Diff = unassigned(c.Diff)
	d.out.Changes = append(d.out.Changes, c)
}

func (d *decider) refuse(path, fix, format string, args ...any) {
	d.out.Findings.Problems.Refuse(path, fix, format, args...)
}

func (d *decider) warn(path, fix, format string, args ...any) {
	d.out.Findings.Problems.Warn(path, fix, format, args...)
}

func (d *decider) pass(name, detail string) {
	d.out.Findings.Passed = append(d.out.Findings.Passed, status.Check{Name: name, State: status.OK, Detail: detail})
}
