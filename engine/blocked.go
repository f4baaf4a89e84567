package engine

import (
	"context"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/status"
)

// blocker is the resource that keeps this computer from the nodes, or nil.
func blocker(observed []platform.Resource) *platform.Resource {
	if i := slices.IndexFunc(observed, func(r platform.Resource) bool { return r.Blocks != "" }); i >= 0 {
		return &observed[i]
	}
	return nil
}

// isBlocked takes a blocker at its word only if no node answers.
func (p *planner) isBlocked() bool {
	for _, o := range p.live {
		if o.answers() {
			return false
		}
	}
	return len(p.live) > 0 && blocker(p.observed) != nil
}

// planUnblock plans the blocker's change alone, since every node looks dead until it is made.
func (p *planner) planUnblock(ctx context.Context) (err error) {
	have := blocker(p.observed)
	if want := find(p.designed, have.Kind, have.Name); want != nil {
		p.compareResource(*want)
	}
	switch p.unblocking = true; {
	case len(p.changes) == 0:
		p.Problems.Refuse(string(p.kind.Name), "let this computer in, in cluster.yaml, and run talwiz apply", "no node answers: %s", have.Blocks)
	case !p.isOnDisk(p.file) || len(p.options.Replace) > 0 || p.options.Restore != "":
		p.Problems.Refuse(string(p.kind.Name), "run talwiz apply first, which updates the "+have.Kind, "no node answers: %s", have.Blocks)
	default:
		p.Problems.Warn(string(p.kind.Name), "talwiz apply updates the "+have.Kind+"; any other change can be planned only after that", "no node answers: %s", have.Blocks)
		if !p.options.Peek {
			var found platform.Findings
			found, err = p.driver.Check(ctx, p.want, p.changes)
			p.Problems, p.Passed = append(p.Problems, found.Problems...), found.Passed
		}
	}
	return err
}

// unblock makes that change, and finds out whether others are due.
func (r *run) unblock(ctx context.Context, report func(status.Event)) error {
	r.scheduleUnblock()
	if err := r.graph.Run(ctx, report); err != nil {
		return err
	}
	return r.finishAsFound(ctx)
}

func (r *run) scheduleUnblock() {
	want := r.ensure[0]
	r.graph.Add("", want.Kind+" "+want.Name, r.ensureResource(want))
	r.graph.Add("", "plan", func(ctx context.Context, say task.Say) error {
		next, err := r.plan(ctx, r.file, PlanOptions{Peek: true})
		if err == nil && (len(next.Changes) > 0 || next.Problems.Failed()) {
			r.result.More = true
			r.note("Only the %s was changed. More changes are due: run talwiz apply again.", want.Kind)
		}
		return err
	}, r.graph.Tasks()...)
}
