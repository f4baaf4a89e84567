package hetzner

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// unwatchedTime is how long, in real time, an action runs if nobody polls it.
// So even in a lab with no delays, a client that does not wait finds a lock.
const unwatchedTime = 2 * time.Second

// job describes an action.
type job struct {
	command string
	takes   time.Duration // at speed 1
	holds   []*object     // which are locked meanwhile
	after   *action
	// An action that fails does not reach done, and runs undo instead. Either may be nil.
	done, undo func()
}

type action struct {
	job
	view   schema.Action
	due    time.Time
	polls  int       // that it still waits for
	anyway time.Time // when it stops waiting for them
	doomed bool
}

func (a *action) running() bool { return a != nil && a.view.Finished == nil }

func (a *action) concerns(o *object) bool { return slices.Contains(a.holds, o) }

func showAction(a *action) schema.Action { return a.view }

func (c *Cloud) start(r *request, j job) *action {
	a := &action{job: j, due: time.Now(), view: schema.Action{
		ID: c.nextID(), Command: j.command, Status: "running", Started: now(),
		Resources: list(j.holds, func(o *object) schema.ActionResourceReference {
			return schema.ActionResourceReference{ID: o.id, Type: o.kind}
		}),
	}}
	c.actions = append(c.actions, a)
	if r.byTalos { // a holder does not wait for its actions, so they take no time
		return a
	}
	if j.after != nil {
		a.due, a.doomed = j.after.due, j.after.doomed
	}
	a.due, a.polls, a.anyway = a.due.Add(c.world.Clock.Scale(j.takes)), 1, time.Now().Add(unwatchedTime)
	if c.faults.slowActions.On("") {
		a.polls, a.anyway = 3, time.Now().Add(time.Minute)
	}
	a.doomed = a.doomed || c.faults.actionFails.Take(j.command) || j.after == nil && c.faults.actionFails.Take(r.operation)
	wait := max(time.Until(a.due), time.Until(a.anyway))
	c.world.Go(func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
			c.mu.Lock()
			defer c.mu.Unlock()
			c.advance()
		}
	})
	return a
}

// act starts an action and replies with it.
func (c *Cloud) act(r *request, j job) (reply, error) {
	return reply{"action": c.start(r, j).view}, nil
}

// do is act for the plain case: an action on one resource, named like its request.
func (c *Cloud) do(r *request, o *object, takes time.Duration, done func()) (reply, error) {
	return c.act(r, job{command: r.operation, takes: takes, holds: []*object{o}, done: done})
}

// advance finishes the actions whose time has come.
func (c *Cloud) advance() {
	for _, a := range c.actions {
		if t := time.Now(); !a.running() || a.after.running() || t.Before(a.due) || a.polls > 0 && t.Before(a.anyway) {
			continue
		}
		a.view.Status, a.view.Progress, a.view.Finished = "success", 100, new(now())
		end := a.done
		if a.doomed {
			a.view.Status, a.view.Error, end = "error", &schema.ActionError{Code: "action_failed", Message: "Action failed"}, a.undo
		}
		if end != nil {
			end()
			c.refit()
		}
	}
}

// doing reports whether a running action with this command holds o.
func (c *Cloud) doing(o *object, command string) bool {
	return slices.ContainsFunc(c.actions, func(a *action) bool { return a.running() && a.concerns(o) && a.command == command })
}

// idle refuses to change a resource that an action holds.
func (c *Cloud) idle(o *object) error {
	switch {
	case !slices.ContainsFunc(c.actions, func(a *action) bool { return a.running() && a.concerns(o) }):
		return nil
	case o.kind == "network":
		return conflict()
	}
	return refuse("locked", "cannot perform operation because %s is locked", o.kind)
}

func conflict() error {
	return refuse("conflict", "the resource has changed during the request, please retry")
}

func (c *Cloud) poll(actions ...*action) {
	for _, a := range actions {
		if a.running() {
			a.polls, a.view.Progress = a.polls-1, (a.view.Progress+99)/2
		}
	}
	c.advance()
}

func (c *Cloud) serveActions() {
	c.routes["GET /actions"] = func(r *request) (reply, error) {
		if !r.query.Has("id") {
			return nil, gone()
		}
		return c.listActions(r, func(*action) bool { return true })
	}
	c.routes["GET /actions/{id}"] = func(r *request) (reply, error) {
		i := slices.IndexFunc(c.actions, func(a *action) bool { return a.view.ID == r.id })
		if i < 0 {
			return nil, refuse("not_found", "action with ID '%d' not found", r.id)
		}
		c.poll(c.actions[i])
		return reply{"action": c.actions[i].view}, nil
	}
	c.routes["GET /servers/actions"] = func(r *request) (reply, error) {
		return c.listActions(r, func(a *action) bool {
			return slices.ContainsFunc(a.holds, func(o *object) bool { return o.kind == "server" })
		})
	}
	c.routes["GET /servers/{id}/actions"] = func(r *request) (reply, error) {
		s, err := c.servers.get(r.id)
		if err != nil {
			return nil, err
		}
		return c.listActions(r, func(a *action) bool { return a.concerns(&s.object) })
	}
}

func (c *Cloud) listActions(r *request, keep func(*action) bool) (reply, error) {
	id := func(a *action) int64 { return a.view.ID }
	facts := func(a *action) map[string]string {
		return map[string]string{"id": strconv.FormatInt(a.view.ID, 10), "status": a.view.Status, "command": a.command}
	}
	wanted := func(a *action) bool { return keep(a) && r.wants(facts(a)) }
	c.poll(where(c.actions, wanted)...)
	actions := where(c.actions, wanted)
	if err := sortBy(r, "id command status started finished", actions, id, facts); err != nil {
		return nil, err
	}
	return page(r, "actions", actions, showAction)
}
