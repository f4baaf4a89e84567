package planner

import (
	"fmt"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/step"
)

// isBlocked blames the firewall only if no node answers.
func (w World) isBlocked() bool {
	for _, o := range w.live {
		if o.answers() {
			return false
		}
	}
	return len(w.live) > 0 && platform.Blocker(w.Resources) != nil
}

// unblock plans the blocker's change alone, since every node looks dead until it is made.
func (d *decider) unblock() {
	d.out.Program.Goal = step.Unblock
	have, path := platform.Blocker(d.facts.world.Resources), string(d.facts.given.Platform)
	if want := platform.Find(d.facts.Designed, have.Kind, have.Name); want != nil {
		d.compareResource(*want)
	}
	switch {
	case len(d.ensure) == 0:
		d.refuse(path, "let this computer in, in cluster.yaml, and run talwiz apply", "no node answers: %s", have.Blocks)
	case !d.facts.specOnDisk || d.facts.request.Op != Apply:
		d.refuse(path, "run talwiz apply first, which updates the "+have.Kind, "no node answers: %s", have.Blocks)
	default:
		d.warn(path, "talwiz apply updates the "+have.Kind+"; any other change can be planned only after that", "no node answers: %s", have.Blocks)
		opened := d.steps.Add(step.Step{Op: step.EnsureResource, Title: have.Kind + " " + have.Name, Resource: &d.ensure[0]})
		more := fmt.Sprintf("Only the %s was changed. More changes are due: run talwiz apply again.", have.Kind)
		d.steps.Add(step.Step{Op: step.PlanAgain, Title: "plan", Text: more}, opened)
	}
}
