package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/status"
)

// Status asks the cluster how it is. It needs no platform credential, but with
// one it also says which machines run.
func (e *Engine) Status(ctx context.Context) (status.Cluster, error) {
	c, err := e.openBuilt()
	if err != nil {
		return status.Cluster{}, err
	}
	return c.sampler().Snapshot(ctx, c.observedTarget(ctx)), ctx.Err()
}

// Watch reports a snapshot that knows only the spec, and then a new one as
// answers arrive, until ctx ends.
func (e *Engine) Watch(ctx context.Context, report func(status.Cluster)) error {
	c, err := e.openBuilt()
	if err != nil {
		return err
	}
	var latest atomic.Pointer[health.Target]
	latest.Store(new(c.target()))
	latest.Load().Certificates = c.certificates()
	// A platform's API may be rationed, so it is asked often only while there is trouble to explain.
	var troubled atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for asked := (time.Time{}); ctx.Err() == nil; _ = task.Sleep(ctx, 5*time.Second) {
			if age := time.Since(asked); age > 5*time.Minute || (troubled.Load() && age > 30*time.Second) {
				asked = time.Now()
				latest.Store(new(c.observedTarget(ctx)))
			}
		}
	})
	every := 2*time.Second + time.Duration(len(c.want.Nodes))*250*time.Millisecond
	c.sampler().Watch(ctx, func() health.Target { return *latest.Load() }, every, func(snapshot status.Cluster) {
		troubled.Store(slices.ContainsFunc(snapshot.Nodes, func(n status.Node) bool {
			return !n.Reachable || n.Power == health.Stopped || n.Power == health.Missing
		}))
		report(snapshot)
	})
	wg.Wait()
	return nil
}

// observedTarget adds what the platform knows of each machine, if it can be asked.
func (c *cluster) observedTarget(ctx context.Context) health.Target {
	t := c.target()
	t.Certificates = c.certificates()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	driver, err := c.connect(c.kind, c.want.Spec, c.secrets, c.talos)
	if err != nil {
		return t
	}
	resources, err := driver.Observe(ctx, c.want)
	if err != nil {
		return t
	}
	if r := blocker(resources); r != nil {
		t.Blocked = r.Blocks
	}
	machines := map[string]platform.Resource{}
	for _, r := range resources {
		if r.Kind == plan.KindMachine {
			machines[r.Name] = r
		}
	}
	for i := range t.Members {
		m := &t.Members[i]
		r, exists := machines[m.Name]
		m.Host, m.Reach = cmp.Or(r.Machine.Host, m.Host), cmp.Or(r.Machine.Address, m.Reach)
		switch {
		case !exists:
			m.Power = health.Missing
		case r.Unreachable:
		case r.Machine.Running:
			m.Power = health.Running
		default:
			m.Power = health.Stopped
		}
	}
	return t
}
