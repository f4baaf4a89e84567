package engine

import "github.com/talwiz/talwiz/engine/internal/step"

// StepsOf gives the steps that applying a plan would run.
func StepsOf(p *Plan) []step.Step { return p.result.Program.Steps }
