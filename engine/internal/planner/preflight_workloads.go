package planner

import (
	"context"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/step"
)

// checkWorkloads finds what the steps would do to the pods and their data.
func (k checker) checkWorkloads(ctx context.Context, f *platform.Findings) { k.checkBudgets(ctx, f) }

// checkBudgets warns of a disruption budget that would block a drain now.
func (k checker) checkBudgets(ctx context.Context, f *platform.Findings) {
	if k.facts.world.api == nil || k.facts.request.IgnoreBudgets || len(k.facts.world.registered) < 2 {
		return
	}
	asked := map[string]bool{}
	for _, s := range k.program.Steps {
		drains := s.Op == step.Drain || s.Op == step.Evacuate || s.Op == step.UpgradeTalos
		if !drains || asked[s.Node] || !k.facts.world.registered[s.Node].Ready {
			continue
		}
		asked[s.Node] = true
		if budget, _ := k.facts.world.api.Blocker(ctx, s.Node); budget != nil {
			f.Problems.Warn("", budget.Hint(), "%s may not drain: %v", s.Node, budget)
		}
	}
}
