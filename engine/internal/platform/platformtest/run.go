package platformtest

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
)

// Run is one plan, with the driver that made it.
type Run struct {
	Driver             platform.Driver
	Cluster            *platform.Cluster
	Observed, Designed []platform.Resource
	Changes            []plan.Change
	Findings           platform.Findings

	rig *Rig
}

// TryPlan connects, observes, designs, diffs and checks.
func (r *Rig) TryPlan(ctx context.Context) (run *Run, err error) {
	run = &Run{rig: r, Cluster: r.Cluster()}
	if run.Driver, err = r.Kind.Connect(run.Cluster.Spec, r.Env); err != nil {
		return nil, err
	}
	if run.Observed, err = run.Driver.Observe(ctx, run.Cluster); err != nil {
		return nil, err
	}
	clear(run.Cluster.Assigned)
	for _, have := range run.Observed {
		note(run.Cluster.Remembered, run.Cluster.Assigned, have)
		n := run.Cluster.Node(have.Name)
		if have.Kind != plan.KindMachine || n == nil {
			continue
		} else if run.replaces(have) {
			n.Facts = nil
			continue
		}
		n.Exists, n.Installed, n.Host = true, r.Installed, have.Machine.Host
		if !n.FixedID {
			n.VMID = have.Machine.ID
		}
	}
	if run.Designed, err = run.Driver.Design(ctx, run.Cluster); err != nil {
		return nil, err
	}
	run.diff()
	run.Findings, err = run.Driver.Check(ctx, run.Cluster, run.Changes)
	return run, err
}

// note records a resource as the state file would.
func note(nodes map[string]workspace.Node, assigned map[string]netip.Addr, r platform.Resource) {
	if r.Address.IsValid() {
		assigned[r.Key()] = r.Address
	}
	if r.Kind != plan.KindMachine {
		return
	}
	record, m := nodes[r.Name], r.Machine
	record.Built, record.Role, record.Host, record.ID = true, cmp.Or(m.Role, record.Role), cmp.Or(m.Host, record.Host), cmp.Or(m.ID, record.ID)
	if m.Address.IsValid() && m.Address.String() != record.Address {
		record.Reach = m.Address.String()
	}
	nodes[r.Name] = record
}

// stays reports whether a resource outlives its cluster.
func stays(r platform.Resource) bool { return r.Cached || r.Kept != "" }

// delete removes a resource, and its record.
func (run *Run) delete(ctx context.Context, have platform.Resource) error {
	if err := run.Driver.Delete(ctx, run.Cluster, have, task.Quiet); err != nil {
		return err
	}
	delete(run.rig.Assigned, have.Key())
	if have.Kind == plan.KindMachine {
		delete(run.rig.Nodes, have.Name)
	}
	return nil
}

// remember records a node as the engine does before it changes anything.
func (r *Rig) remember(n platform.Node) {
	record := r.Nodes[n.Name]
	record.Role, record.Host, record.ID, record.Facts = n.Role, n.Host, n.VMID, n.Facts
	if n.Address.IP.IsValid() {
		record.Address = n.Address.IP.String()
	}
	r.Nodes[n.Name], r.Pins[n.Name] = record, n.VMID
}

func (run *Run) replaces(r platform.Resource) bool {
	return r.Kind == plan.KindMachine && slices.Contains(run.rig.Replace, r.Name)
}

func find(resources []platform.Resource, key string) (platform.Resource, bool) {
	if i := slices.IndexFunc(resources, func(r platform.Resource) bool { return r.Key() == key }); i >= 0 {
		return resources[i], true
	}
	return platform.Resource{}, false
}

// Machine returns a node's machine as it was observed, or the zero Resource.
func (run *Run) Machine(node string) platform.Resource {
	r, _ := find(run.Observed, plan.KindMachine+"/"+node)
	return r
}

// diff lists the deletions, dependents first, and then the rest.
func (run *Run) diff() {
	for _, have := range slices.Backward(run.Observed) {
		if _, wanted := find(run.Designed, have.Key()); !stays(have) && (!wanted || run.replaces(have)) {
			run.Changes = append(run.Changes, plan.Change{Action: plan.Delete, Kind: have.Kind, Name: have.Name, Impact: plan.Wipe})
		}
	}
	for _, want := range run.Designed {
		change := plan.Change{Action: plan.Create, Kind: want.Kind, Name: want.Name, Impact: plan.None}
		if have, exists := find(run.Observed, want.Key()); exists && !run.replaces(have) {
			diffs := plan.Diff(have.Fields, want.Fields)
			if have.Unreachable || len(diffs) == 0 {
				continue
			}
			change.Action = plan.Update
			for _, d := range diffs {
				change.Fields, change.Impact = append(change.Fields, d.FieldChange), plan.Worse(change.Impact, d.Impact)
			}
		}
		run.Changes = append(run.Changes, change)
	}
}

// Apply saves the pins and makes the changes: deletions in turn, then the rest
// at once, each after those it needs.
func (run *Run) Apply(ctx context.Context) error {
	if err := run.Findings.Problems.Err(); err != nil {
		return err
	}
	images := factory.New(run.rig.Env.Dialer, run.Cluster.Spec.Talos.Factory)
	for _, n := range run.Cluster.Nodes {
		run.rig.remember(n)
		if n.Exists {
			continue
		}
		if err := images.Register(ctx, n.Image.Schematic); err != nil {
			return err
		}
	}
	run.rig.Replace = nil

	done := map[string]chan struct{}{}
	for _, change := range run.Changes {
		key := change.Kind + "/" + change.Name
		if change.Action == plan.Update && change.Impact == plan.Wipe {
			return fmt.Errorf("%s cannot be updated: %+v", key, change.Fields)
		} else if change.Action != plan.Delete {
			done[key] = make(chan struct{})
			continue
		}
		have, _ := find(run.Observed, key)
		if err := run.delete(ctx, have); err != nil {
			return err
		}
		if n := run.Cluster.Node(have.Name); n != nil && have.Kind == plan.KindMachine {
			run.rig.remember(*n)
		}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, change := range run.Changes {
		want, _ := find(run.Designed, change.Kind+"/"+change.Name)
		if change.Action == plan.Delete {
			continue
		}
		group.Go(func() error {
			for _, need := range want.Needs {
				if done[need] == nil {
					continue
				}
				select {
				case <-done[need]:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			n := run.Cluster.Node(want.Name)
			request := platform.Request{Resource: want, Installed: n != nil && n.Installed, Restart: change.Impact == plan.Reboot}
			made, err := run.Driver.Ensure(ctx, run.Cluster, request, task.Quiet)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			note(run.rig.Nodes, run.rig.Assigned, made)
			close(done[want.Key()])
			return nil
		})
	}
	return group.Wait()
}

// Destroy deletes what was observed: the machines, and then the rest, the last first.
func (run *Run) Destroy(ctx context.Context) error {
	for _, machines := range []bool{true, false} {
		for _, have := range slices.Backward(run.Observed) {
			if machines != (have.Kind == plan.KindMachine) || (!machines && stays(have) && !run.rig.Purge) {
				continue
			}
			if err := run.delete(ctx, have); err != nil {
				return err
			}
		}
	}
	return nil
}
