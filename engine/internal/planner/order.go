package planner

import (
	"slices"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/step"
	"github.com/talwiz/talwiz/engine/plan"
)

// order lays the work out as steps, and is the one place that knows the order of
// a run. The phases follow each other so that the cluster is at its strongest when
// a node is taken away. Within a phase, nodes advance by themselves wherever etcd allows.
func (d *decider) order() {
	first, last := d.removals()
	if d.facts.newEtcd() { // nodes can rejoin only once there is an etcd
		d.orderBuilds(d.orderRemovals(first, nil))
		d.orderStarts(d.steps.All())
	} else {
		started := d.orderStarts(nil)
		d.orderBuilds(slices.Concat(started, d.orderRemovals(first, started)))
	}
	d.orderUpdates(d.steps.All())
	d.orderUpgrade(d.steps.All())
	d.orderLateAddons(d.steps.All())
	d.orderRemovals(last, d.steps.All())
	d.orderDrops()
	d.steps.Add(step.Step{Op: step.CheckHealth, Title: "health"}, d.steps.All()...)
}

// step is one of the node's own.
func (w *work) step(op step.Op, title string) step.Step {
	return step.Step{Op: op, Node: w.name, Title: title}
}

// stepWith is one that has an effect on etcd, if the node is a member.
func (w *work) stepWith(effect step.Effect, op step.Op, title string) step.Step {
	s := w.step(op, title)
	if w.wasControlPlane() {
		s.Etcd = effect
	}
	return s
}

// removals splits the nodes that go. First come those that make way for others:
// the dead, which etcd wants gone before it takes a member, and then those being
// replaced. Last come the healthy ones that leave, once their successors are in.
func (d *decider) removals() (first, last works) {
	first = d.works.where(func(w *work) bool { return w.discard && !w.live.answers() })
	for _, w := range d.works.where(func(w *work) bool { return w.discard && w.live.answers() }) {
		if w.node != nil || w.was.Leaving || d.facts.restore != nil {
			first = append(first, w)
		} else {
			last = append(last, w)
		}
	}
	return first, last
}

// orderStarts starts all stopped machines at once, as etcd may need several of them.
func (d *decider) orderStarts(after []step.Ref) (done []step.Ref) {
	for _, w := range d.works.where(func(w *work) bool { return w.wake && !w.bootNeedsChange() }) {
		start := w.stepWith(step.Starts, step.Start, "start")
		start.Config = !w.live.answers() // the plan could not compare it
		if !w.have.Unreachable && !w.have.Machine.Running {
			start.Machine = plan.Live
		}
		d.steps.Add(start, after...)
		done = append(done, d.steps.Add(w.step(step.Rejoin, "ready")))
	}
	return done
}

// orderRemovals takes nodes out one at a time.
func (d *decider) orderRemovals(leaving works, after []step.Ref) (done []step.Ref) {
	for _, w := range leaving {
		member := w.wasControlPlane() && !d.facts.newEtcd()
		if member {
			d.steps.Add(w.step(step.SnapshotMember, "snapshot"), after...)
		}
		drain := w.step(step.Evacuate, "drain")
		if d.facts.newEtcd() || !w.live.answers() || w.was.Leaving {
			drain.Op, drain.Text = step.Announce, "nothing to drain"
		}
		d.steps.Add(drain, after...)
		if member {
			d.steps.Add(w.stepWith(step.Leaves, step.LeaveEtcd, "leave etcd"))
		}
		remove := w.step(step.Delete, "delete")
		remove.Resource = w.have
		if w.have != nil && w.have.Unreachable && !d.facts.unmarked {
			remove.Op = step.Abandon
		}
		d.steps.Add(remove)
		after = []step.Ref{d.steps.Add(w.step(step.Forget, "forget"))}
		done = append(done, after...)
	}
	return done
}

// orderUpdates changes control planes one at a time, then the workers that
// need no reboot all at once, then the others one at a time.
func (d *decider) orderUpdates(after []step.Ref) {
	updates := d.works.where((*work).updates)
	for _, w := range updates.where((*work).isControlPlane) {
		after = []step.Ref{d.orderUpdate(w, after)}
	}
	workers := updates.where(func(w *work) bool { return !w.isControlPlane() })
	together := slices.Clone(after)
	for _, w := range workers.where(func(w *work) bool { return !w.reboots() }) {
		together = append(together, d.orderUpdate(w, after))
	}
	after = together
	for _, w := range workers.where((*work).reboots) {
		after = []step.Ref{d.orderUpdate(w, after)}
	}
}

func (d *decider) orderUpdate(w *work, after []step.Ref) (done step.Ref) {
	change := w.step(step.Update, "update")
	if w.reboots() {
		after = []step.Ref{d.steps.Add(w.step(step.Drain, "drain"), after...)}
		change = w.stepWith(step.Stops, step.Reboot, "reboot")
	}
	change.Machine, change.Config = w.machine, w.config != ""
	done = d.steps.Add(change, after...)
	if w.bootNeedsExtensions() { // it is ready only after its upgrade
		return done
	}
	return d.steps.Add(w.step(step.Rejoin, "ready"))
}

func (d *decider) orderDrops() {
	for _, have := range d.drop {
		d.steps.Add(step.Step{Op: step.DeleteResource, Title: "delete " + titleOf(have), Resource: &have}, d.steps.All()...)
	}
}

// titleOf names a resource's step. An image's name is a long file name, which says less than its summary.
func titleOf(r platform.Resource) string {
	if r.Cached && r.Summary != "" {
		return r.Summary
	}
	return r.Kind + " " + r.Name
}
