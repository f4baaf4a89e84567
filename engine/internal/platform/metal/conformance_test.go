package metal_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/platform/metal"
	"github.com/talwiz/talwiz/engine/internal/platform/platformtest"
	"github.com/talwiz/talwiz/engine/internal/redact"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// configuring is the driver with the one part of the engine that it cannot do
// without: a bare machine is marked as a cluster's by its config, and each owner has a CA of its own.
type configuring struct {
	platform.Driver
	t       *testing.T
	env     platform.Env
	secrets func(owner string) *workspace.Secrets
}

func (d *configuring) as(c *platform.Cluster) {
	*d.env.Talos = *clientOf(d.t, d.env.Dialer, d.secrets(c.Owner))
}

func (d *configuring) Observe(ctx context.Context, c *platform.Cluster) ([]platform.Resource, error) {
	d.as(c)
	return d.Driver.Observe(ctx, c)
}

func (d *configuring) Ensure(ctx context.Context, c *platform.Cluster, req platform.Request, say task.Say) (platform.Resource, error) {
	r, err := d.Driver.Ensure(ctx, c, req, say)
	if err != nil || !r.Machine.Waiting.IsValid() {
		return r, err
	}
	resolved := *c
	resolved.Spec.Talos.Contract = "v1.12"
	k := &resolved.Spec.Kubernetes
	k.Endpoint, k.Domain, k.ScheduleOnControlPlanes = spec.EndpointAt("192.0.2.10"), "cluster.local", new(true)
	k.PodSubnet, k.ServiceSubnet, k.CNI = spec.DefaultPodSubnet(), spec.DefaultServiceSubnet(), spec.Flannel
	resolved.Nodes = []platform.Node{*c.Node(r.Name)}
	configs, problems := render.All(render.Input{Cluster: &resolved, Traits: metal.Kind().Traits, Bundle: d.secrets(c.Owner).Talos, Scrubber: &redact.Scrubber{}})
	if problems.Failed() {
		return r, problems
	}
	return r, task.Poll(ctx, time.Minute, say, func(ctx context.Context) error {
		if d.env.Talos.Call(ctx, r.Machine.Address, 0, func(context.Context, *talos.Node) error { return nil }) == nil {
			return nil
		}
		return errors.Join(errors.New("installing"), d.env.Talos.Visit(context.WithoutCancel(ctx), r.Machine.Waiting, time.Minute, func(ctx context.Context, n *talos.Node) error {
			return n.Apply(ctx, configs[0].YAML, talos.FirstConfig)
		}))
	})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	ours, err1 := workspace.NewSecrets()
	theirs, err2 := workspace.NewSecrets()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	const owner = "0123456789ab"
	secrets := func(name string) *workspace.Secrets {
		if name == owner {
			return ours
		}
		return theirs
	}
	kind := metal.Kind()
	kind.Connect = func(c spec.Cluster, env platform.Env) (platform.Driver, error) {
		env.Talos = clientOf(t, env.Dialer, ours)
		driver, err := metal.Kind().Connect(c, env)
		return &configuring{driver, t, env, secrets}, err
	}
	platformtest.Suite{Kind: kind, Spec: enginetest.Spec("metal")}.Run(t)
}
