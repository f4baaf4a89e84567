// Package day2 turns a wish to change a running cluster into an edited spec,
// from flags or through a short form. It changes nothing itself.
package day2

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/job"
	"github.com/talwiz/talwiz/tui/internal/text"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// Change is what a guide ends in, ready to be planned.
type Change struct {
	Spec *spec.File
	Plan engine.PlanOptions
}

// Engine is the part of the engine that guides ask.
type Engine interface {
	SuggestNodes(ctx context.Context, f *spec.File, pool string, count int) ([]spec.Node, error)
	Discover(ctx context.Context, c spec.Cluster) (*status.Inventory, error)
	Upgrades(ctx context.Context) (engine.Upgrades, error)
	Scan(ctx context.Context, where string) ([]status.Machine, error)
}

// Options sets a guide up. A guide can be used again after Done, so that going
// back from the preview loses no answer.
type Options struct {
	Theme  *theme.Theme
	Jobs   *job.Group
	Engine Engine
	// Spec and Plan are what the change starts from.
	Spec *spec.File
	Plan engine.PlanOptions
	Done func(Change) tea.Cmd
	Back func() tea.Cmd
}

// screen shows a page, and leaves with the change that its answers make.
func (o Options) screen(title string, page func() form.Page, change func() (Change, error)) theme.Screen {
	f := form.New(o.Theme, page)
	return &form.Screen{Form: f, Title: o.Spec.Cluster.Name + " · " + title, Back: o.Back, Done: func() tea.Cmd {
		c, err := change()
		if err != nil {
			f.Refuse("", first(err))
			return nil
		}
		return o.Done(c)
	}}
}

// deadEnd says why a change cannot be made, and leads only back.
func (o Options) deadEnd(title, why string) theme.Screen {
	page := func() form.Page { return form.Page{Title: title, Intro: why} }
	return &form.Screen{Form: form.New(o.Theme, page), Title: o.Spec.Cluster.Name, Back: o.Back, Done: o.Back}
}

// first puts a list of problems in the form in which a question shows an error.
func first(err error) error {
	if problems, ok := errors.AsType[spec.Problems](err); ok && len(problems) > 0 {
		return form.Refusal{Message: problems[0].Message, Fix: problems[0].Hint}
	}
	return err
}

// firstNewProblem returns the first mistake in after that before does not have.
func firstNewProblem(before, after *spec.Cluster) error {
	known := before.Validate()
	for _, p := range after.Validate() {
		if p.Severity == spec.Error && !slices.ContainsFunc(known, func(k spec.Problem) bool { return k.Message == p.Message }) {
			return form.Refusal{Message: p.Message, Fix: p.Hint}
		}
	}
	return nil
}

// refusal splits one of the spec's "cause; fix" errors.
func refusal(err error) error {
	if err == nil {
		return nil
	}
	cause, fix, _ := strings.Cut(err.Error(), "; ")
	return form.Refusal{Message: cause, Fix: fix}
}

func controlPlanes(c *spec.Cluster) (n int) {
	for _, m := range c.Members() {
		if m.IsControlPlane() {
			n++
		}
	}
	return n
}

// faultTolerance says what a number of control planes is good for.
func faultTolerance(n int) string {
	switch {
	case n == 1:
		return "1 control plane survives no failure."
	case n%2 == 0:
		return fmt.Sprintf("%d control planes survive no more failures than %d; an odd number is better.", n, n-1)
	}
	return fmt.Sprintf("%d control planes survive %s.", n, text.Count(n/2, "failure"))
}

func roleName(r spec.Role) string {
	if r == spec.ControlPlane {
		return "control plane"
	}
	return "worker"
}
