// Package planner compares a spec with what exists. It works in stages: observe,
// place, render, look up, decide and preflight. Deciding is pure. No stage changes anything remote.
package planner

import (
	"context"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"

	"github.com/talwiz/talwiz/engine/internal/cluster"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/step"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

// Result is a plan, and what it takes to carry it out.
type Result struct {
	Plan    plan.Plan
	Program step.Program
	Driver  platform.Driver
	// Keep says to save the secrets and the state now, so that the next plan chooses the same.
	Keep bool

	// live holds the configs that the nodes that stay have now.
	live map[string]config.Provider
}

// Plan runs every stage. It changes nothing remote, but brings c's state in line with what exists.
func Plan(ctx context.Context, c *cluster.Cluster, req Request) (*Result, error) {
	if req.Op == Destroy {
		return planDestroy(ctx, c, req)
	}
	if !req.Peek { // mistakes in patches are found first, as they need no network
		if problems := c.Env.Validate(c.File); problems.Failed() {
			return nil, problems
		}
	}
	f, driver, err := Gather(ctx, c, req)
	if err != nil {
		return nil, err
	}
	f.Findings.Problems = append(c.File.Validate(), f.Findings.Problems...)
	if f.Findings.Problems.Failed() {
		return publish(c, f, driver, Decision{}), nil
	}

	configs, problems := c.Render(false)
	if problems = append(problems, c.CheckPins()...); problems.Failed() {
		return nil, c.File.Locate(problems)
	}
	f.Findings.Problems = append(f.Findings.Problems, problems...)
	if !f.world.isBlocked() {
		if err := lookUp(ctx, c, &f, configs); err != nil {
			return nil, err
		}
	}

	d := Decide(f)
	d.Program.Configs = configs
	if !req.Peek {
		found, err := preflight(ctx, c, driver, f, d)
		if err != nil {
			return nil, err
		}
		d.Findings.Add(found)
	}
	return publish(c, f, driver, d), nil
}

// Gather observes what exists, and gives each node its address, host and id.
func Gather(ctx context.Context, c *cluster.Cluster, req Request) (Facts, platform.Driver, error) {
	if c.State.Destroying {
		const fix = "finish that with talwiz destroy; then you can build it again"
		return Facts{}, nil, hint.Errorf(fix, "%s is half destroyed", c.File.Cluster.Name)
	}
	c.ChooseTalos(ctx)
	restore, err := openBackup(ctx, c, req)
	if err != nil {
		return Facts{}, nil, err
	}
	c.Resolve()
	driver, err := c.Connect()
	if err != nil {
		return Facts{}, nil, err
	}
	world, err := Observe(ctx, c, driver)
	if err != nil {
		return Facts{}, nil, err
	}
	world = survey(ctx, c, world.Resources)
	adopt(c, world)
	restore, problems, err := resumeRestore(ctx, c, world, restore)
	if err != nil {
		return Facts{}, nil, err
	}
	if problems.Failed() {
		return Facts{request: req, world: world, Findings: platform.Findings{Problems: problems}}, driver, nil
	}
	f, err := Place(ctx, c, driver, req, world, restore)
	if err == nil && !f.Findings.Problems.Failed() {
		f.Findings.Problems = slices.Concat(f.Findings.Problems, c.CheckFirstUse(), checkSources(c))
	}
	return f, driver, err
}

// checkSources says which files are read from the copies that a restore unpacked.
func checkSources(c *cluster.Cluster) (problems spec.Problems) {
	for _, name := range c.File.Cluster.Files() {
		if source := c.Env.Folder.Source(name); source != name {
			problems.Warn("", "copy it back there", "%s is missing, so its copy from the backup is used: %s", name, source)
		}
	}
	return problems
}
