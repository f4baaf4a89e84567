package hetzner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/semaphore"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

// actions follows every awaited action with shared requests, so that fifty
// servers cost the rate limit little more than one.
type actions struct {
	polling *semaphore.Weighted

	mu     sync.Mutex
	latest map[int64]*hcloud.Action
	// asked is when the last answered request began.
	asked time.Time
}

// done waits for the action that a call started. It takes the call's results.
func (d *driver) done(ctx context.Context) func(*hcloud.Action, *hcloud.Response, error) error {
	return func(action *hcloud.Action, _ *hcloud.Response, err error) error {
		if err != nil {
			return err
		}
		return d.await(ctx, action)
	}
}

// await waits until all the actions have ended, and returns the first one's error. Nil ones are skipped.
func (d *driver) await(ctx context.Context, started ...*hcloud.Action) error {
	a := &d.actions
	started = slices.DeleteFunc(started, func(action *hcloud.Action) bool { return action == nil })
	a.mu.Lock()
	for _, action := range started {
		a.latest[action.ID] = action
	}
	a.mu.Unlock()
	timeout, since := d.env.Deadline(actionDeadline), time.Now()
	end := since.Add(timeout)
	for pause := time.Duration(0); ; pause = min(pause*4+20*time.Millisecond, 3*time.Second) {
		running, err := a.outcome(started)
		if running == nil {
			return err
		} else if time.Now().After(end) {
			return &task.TimeoutError{After: timeout, Last: fmt.Errorf("action %d (%s) is still running at Hetzner", running.ID, running.Command)}
		}
		if err := task.Sleep(ctx, pause); err != nil {
			return err
		}
		err = platform.WithSlot(ctx, a.polling, func() error { return a.refresh(ctx, d.api, since) })
		if err != nil && !transient(err) {
			return err
		}
		since = time.Now()
	}
}

func (a *actions) outcome(started []*hcloud.Action) (running *hcloud.Action, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, action := range slices.Backward(started) {
		switch now := a.latest[action.ID]; now.Status {
		case hcloud.ActionStatusRunning:
			return now, nil
		case hcloud.ActionStatusError:
			err = hcloud.ActionError{Code: now.ErrorCode, Message: now.Command + ": " + now.ErrorMessage}
		}
	}
	return nil, err
}

// refresh asks about every running action, unless another waiter has since the given time.
func (a *actions) refresh(ctx context.Context, api *hcloud.Client, since time.Time) error {
	a.mu.Lock()
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(a.latest)), func(id int64) bool { return a.latest[id].Status != hcloud.ActionStatusRunning })
	fresh, now := a.asked.After(since), time.Now()
	a.mu.Unlock()
	if fresh {
		return nil
	}
	for some := range slices.Chunk(ids, 25) {
		updates, err := api.Action.AllWithOpts(ctx, hcloud.ActionListOpts{ID: some})
		if err != nil {
			return err
		}
		a.mu.Lock()
		for _, action := range updates {
			a.latest[action.ID] = action
		}
		a.asked = now
		a.mu.Unlock()
	}
	return nil
}

// settle waits for what a stopped run, or someone else, left running on a
// server, and then asks for it to be looked at again.
func (d *driver) settle(ctx context.Context, s *hcloud.Server) error {
	running, err := d.api.Server.Action.AllFor(ctx, s, hcloud.ActionListOpts{Status: []hcloud.ActionStatus{hcloud.ActionStatusRunning}})
	if err == nil {
		err = d.await(ctx, running...)
	}
	if err != nil {
		return err
	}
	return notYet("the server is busy")
}
