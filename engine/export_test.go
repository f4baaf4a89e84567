package engine

import "github.com/talwiz/talwiz/engine/internal/task"

// Step is a step and the earlier ones that it needs.
type Step = task.Outline

// StepsOf lays a plan out as apply would.
func StepsOf(p *Plan) []Step {
	r := &run{planner: p.planner, initial: !p.planner.state.EtcdWasHealthy || p.planner.restore != nil}
	if r.initial && !r.options.Destroy {
		r.state.BootstrapNode = r.bootstrapNode().Name
	}
	switch {
	case r.options.Destroy:
		r.scheduleDestroy()
	case r.unblocking:
		r.scheduleUnblock()
	default:
		r.schedule()
	}
	return r.graph.Outline()
}
