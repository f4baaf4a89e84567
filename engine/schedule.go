package engine

import (
	"slices"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/plan"
)

// schedule lays the plan out as a graph of steps. The phases follow each
// other so that the cluster is at its strongest when a node is taken away.
// Within a phase, nodes advance by themselves wherever etcd allows.
func (r *run) schedule() {
	g := &r.graph
	if r.initial { // nodes can rejoin only once there is an etcd
		r.scheduleBuilds(r.scheduleRemovals(r.removedFirst(), nil))
		r.scheduleWakes(g.Tasks())
	} else {
		woken := r.scheduleWakes(nil)
		r.scheduleBuilds(slices.Concat(woken, r.scheduleRemovals(r.removedFirst(), woken)))
	}
	r.scheduleUpdates(g.Tasks())
	r.scheduleUpgrade(g.Tasks())
	r.scheduleLateAddons(g.Tasks())
	r.scheduleRemovals(r.removedLast(), g.Tasks())
	for _, have := range r.drop {
		g.Add("", "delete "+titleOf(have), r.deleteResource(have), g.Tasks()...)
	}
	g.Add("", "health", r.gate, g.Tasks()...)
}

// scheduleWakes starts all stopped machines at once, as etcd may need several of them.
func (r *run) scheduleWakes(after []*task.Task) (done []*task.Task) {
	for _, w := range r.worksWhere(func(w *work) bool { return w.wake && !w.awaitsCure() }) {
		r.graph.Add(w.name, "start", r.step(w, r.wake), after...)
		done = append(done, r.graph.Add(w.name, "ready", r.step(w, r.rejoin)))
	}
	return done
}

// scheduleRemovals takes nodes out one at a time.
func (r *run) scheduleRemovals(works []*work, after []*task.Task) (done []*task.Task) {
	g := &r.graph
	for _, w := range works {
		member := w.wasControlPlane() && !r.initial
		if member {
			g.Add(w.name, "snapshot", r.step(w, r.snapshotBeforeLeaving), after...)
		}
		g.Add(w.name, "drain", r.step(w, r.drainForGood), after...)
		if member {
			g.Add(w.name, "leave etcd", r.step(w, r.leaveEtcd))
		}
		g.Add(w.name, "delete", r.step(w, r.deleteMachine))
		after = []*task.Task{g.Add(w.name, "forget", r.step(w, r.forget))}
		done = append(done, after...)
	}
	return done
}

// scheduleBuilds makes resources and machines, and sets up each new node.
// Control planes start or join etcd only after the given tasks.
func (r *run) scheduleBuilds(before []*task.Task) {
	g := &r.graph
	var image *task.Task
	if len(r.needsImage()) > 0 {
		image = g.Add("", "schematic", r.registerSchematics)
	}
	made := map[string]*task.Task{}
	var assigning []*task.Task
	for _, want := range r.designed {
		needs := []*task.Task{image}
		for _, key := range want.Needs {
			needs = append(needs, made[key])
		}
		switch {
		case want.Kind == plan.KindMachine && r.work(want.Name).build:
			made[want.Key()] = g.Add(want.Name, "create", r.step(r.work(want.Name), r.create), needs...)
		case slices.ContainsFunc(r.ensure, func(e platform.Resource) bool { return e.Key() == want.Key() }):
			made[want.Key()] = g.Add("", titleOf(want), r.ensureResource(want), needs...)
			if want.Assigns {
				assigning = append(assigning, made[want.Key()])
			}
		}
	}
	var rendered *task.Task
	if assigning != nil {
		rendered = g.Add("", "configs", r.renderAgain, assigning...)
	}

	// The bootstrap node goes first, since the others need its step.
	builds := r.worksWhere(func(w *work) bool { return w.build })
	slices.SortStableFunc(builds, func(a, b *work) int { return r.buildOrder(a) - r.buildOrder(b) })
	for _, w := range builds {
		if w.wipe {
			before = append(before, g.Add(w.name, "wipe", r.step(w, r.wipe)))
		}
	}
	var etcd, joined *task.Task
	for _, w := range builds {
		g.Add(w.name, "boot", r.step(w, r.boot))
		switch {
		case !w.isControlPlane():
			g.Add(w.name, "configure", r.step(w, r.configure), rendered)
			g.Add(w.name, "install", r.step(w, r.install), etcd) // a worker gets its certificate through the endpoint
		case r.initial:
			g.Add(w.name, "configure", r.step(w, r.configure), rendered)
			g.Add(w.name, "install", r.step(w, r.install))
			if w.name == r.state.BootstrapNode {
				etcd = g.Add(w.name, "bootstrap", r.step(w, r.bootstrap), before...)
			} else {
				g.Add(w.name, "join etcd", r.step(w, r.joinEtcd), etcd)
			}
		default:
			g.Add(w.name, "configure", r.step(w, r.configureMember), append([]*task.Task{rendered, joined}, before...)...)
			g.Add(w.name, "install", r.step(w, r.install))
			joined = g.Add(w.name, "join etcd", r.step(w, r.joinEtcd))
		}
	}
	network := r.scheduleAddons(etcd)
	for _, w := range builds {
		g.Add(w.name, "ready", r.step(w, r.join), network)
	}
}

// titleOf names a resource's step. An image's name is a long file name, which says less than its summary.
func titleOf(r platform.Resource) string {
	if r.Cached && r.Summary != "" {
		return r.Summary
	}
	return r.Kind + " " + r.Name
}

func (r *run) buildOrder(w *work) int {
	switch {
	case r.initial && w.name == r.state.BootstrapNode:
		return 0
	case w.was.Configured && !w.discard: // it is joining already
		return 1
	}
	return 2
}

// scheduleUpdates changes control planes one at a time, then the workers that
// need no reboot all at once, then the others one at a time.
func (r *run) scheduleUpdates(after []*task.Task) {
	g := &r.graph
	inTurn := func(w *work) {
		var last *task.Task
		if w.reboots() {
			g.Add(w.name, "drain", r.step(w, r.drainForReboot), after...)
			last = g.Add(w.name, "reboot", r.step(w, r.reboot))
		} else {
			last = g.Add(w.name, "update", r.step(w, r.update), after...)
		}
		if !w.awaitsExtensions() { // or it is ready only after its upgrade
			last = g.Add(w.name, "ready", r.step(w, r.rejoin))
		}
		after = []*task.Task{last}
	}
	for _, w := range r.worksWhere(func(w *work) bool { return w.updates() && w.isControlPlane() }) {
		inTurn(w)
	}
	planes := after
	var together []*task.Task
	for _, w := range r.worksWhere(func(w *work) bool { return w.updates() && !w.isControlPlane() && !w.reboots() }) {
		inTurn(w)
		together, after = append(together, after...), planes
	}
	after = slices.Concat(planes, together)
	for _, w := range r.worksWhere(func(w *work) bool { return !w.isControlPlane() && w.reboots() }) {
		inTurn(w)
	}
}
