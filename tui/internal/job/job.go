// Package job runs slow work off the screens' event loop. Bubble Tea neither
// cancels nor awaits its commands, so a Group does both.
package job

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	tea "github.com/charmbracelet/bubbletea"
)

// Finish is the message that ends a job. The root model calls it on the event
// loop, where it may change a screen.
type Finish func() tea.Cmd

// Panic is the message that a job sends instead if it panics.
type Panic struct{ Err error }

// Group owns the goroutines of a program's jobs.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// NewGroup returns a group whose jobs end with ctx.
func NewGroup(ctx context.Context) *Group {
	ctx, cancel := context.WithCancel(ctx)
	return &Group{ctx: ctx, cancel: cancel}
}

// Start runs work, which must touch no screen itself. Calling abandon from the
// event loop cancels the work and drops its Finish.
func (g *Group) Start(work func(context.Context) Finish) (cmd tea.Cmd, abandon func()) {
	ctx, cancel := context.WithCancel(g.ctx)
	done := make(chan tea.Msg, 1)
	g.running.Go(func() {
		defer func() {
			if r := recover(); r != nil {
				done <- Panic{fmt.Errorf("internal error: %v\n%s", r, debug.Stack())}
			}
		}()
		finish := work(ctx)
		done <- Finish(func() tea.Cmd {
			defer cancel()
			if ctx.Err() != nil || finish == nil {
				return nil
			}
			return finish()
		})
	})
	return func() tea.Msg { return <-done }, cancel
}

// Cancel tells every job to stop.
func (g *Group) Cancel() { g.cancel() }

// Wait returns when every job has.
func (g *Group) Wait() { g.running.Wait() }
