// Package hetzner is the driver for Hetzner Cloud. It needs only an API token.
package hetzner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

const (
	tokenVariable   = "HCLOUD_TOKEN"
	cloudController = "hcloud-ccm"
)

// The kinds of resource, beside machines.
const (
	kindKey      = "ssh-key"
	kindNetwork  = "network"
	kindGroup    = "placement-group"
	kindFirewall = "firewall"
	kindFloating = "floating-ip"
	kindBalancer = "load-balancer"
	kindVolume   = "volume"
	kindSnapshot = "snapshot"
	kindBuilder  = "builder"
)

// The usual deadlines.
const (
	retryDeadline    = 5 * time.Minute // for a lock to clear, or the API to come back
	knockDeadline    = 5 * time.Second
	lagDeadline      = 15 * time.Second // for Hetzner to catch up with a change
	actionDeadline   = 20 * time.Minute
	shutdownDeadline = 3 * time.Minute
	sshDeadline      = 4 * time.Minute
	writeDeadline    = 30 * time.Minute // the factory builds an image when it is first asked for
)

// Kind describes Hetzner Cloud.
func Kind() platform.Kind {
	return platform.Kind{
		Name:           spec.OnHetzner,
		Title:          "Hetzner Cloud",
		Summary:        "rented servers, with the monthly cost shown first",
		Credentials:    []platform.Credential{{Variable: tokenVariable, Title: "API token", Secret: true, InCluster: true}},
		Setup:          "# Hetzner Console > your project > Security > API tokens\n# Generate one with the permission Read & Write.",
		TalosPlatform:  "hcloud",
		OwnNetwork:     true,
		Defaults:       defaults,
		PublicEndpoint: publicEndpoint,
		Traits:         traits,
		Connect:        connect,
	}
}

func defaults(c *spec.Cluster) {
	h, k := &c.Hetzner, &c.Kubernetes
	h.NetworkRange, k.PodSubnet, k.ServiceSubnet = c.HetznerRanges()
	c.Network.Gateway = h.NetworkRange.Addr().Next() // so that it is never allocated
	h.Access, h.Allow = cmp.Or(h.Access, spec.PublicIP), allowed(*h)
	if !slices.ContainsFunc(c.Addons, func(a spec.Addon) bool { return a.Name == cloudController }) {
		c.Addons = append([]spec.Addon{{Name: cloudController}}, c.Addons...)
	}
}

type driver struct {
	api  *hcloud.Client
	env  platform.Env
	spec spec.Cluster

	actions actions
	// attaching is held while a network changes, since Hetzner refuses a second change meanwhile.
	attaching turn

	// These are each asked for once in a run.
	prices   memo[hcloud.Pricing]
	catalog  memo[catalog]
	operator memo[lookup]
	shared   memo[*project]

	mu sync.Mutex
	// observed is what Observe last saw, for Design.
	observed *view
}

func connect(c spec.Cluster, env platform.Env) (platform.Driver, error) {
	api, err := newClient(env.Credential(tokenVariable), env.Dialer)
	if err != nil {
		return nil, err
	}
	if env.Deadline == nil {
		env.Deadline = func(usual time.Duration) time.Duration { return usual }
	}
	return &driver{api: api, env: env, spec: c, attaching: newTurn(), actions: actions{polling: newTurn(), latest: map[int64]*hcloud.Action{}}}, nil
}

// Ensure implements platform.Driver.
func (d *driver) Ensure(ctx context.Context, c *platform.Cluster, req platform.Request, say task.Say) (platform.Resource, error) {
	want := req.Resource
	var err error
	switch want.Kind {
	case plan.KindMachine:
		want, err = d.ensureMachine(ctx, c, req, say)
	case kindSnapshot:
		err = d.ensureSnapshot(ctx, c, want.Name, say)
	case kindKey:
		err = d.persist(ctx, say, func() error { return d.ensureKey(ctx, c) })
	case kindNetwork:
		err = d.persist(ctx, say, func() error { return d.ensureNetwork(ctx, c) })
	case kindGroup:
		err = d.persist(ctx, say, func() error { return d.ensureGroup(ctx, c, want.Name) })
	case kindFirewall:
		err = d.persist(ctx, say, func() error { return d.ensureFirewall(ctx, c, want) })
	case kindFloating:
		err = d.persist(ctx, say, func() (err error) { want.Address, err = d.ensureFloating(ctx, c); return err })
	case kindBalancer:
		err = d.persist(ctx, say, func() (err error) { want.Address, err = d.ensureBalancer(ctx, c); return err })
	default:
		return want, fmt.Errorf("%s is not a Hetzner resource", want.Key())
	}
	if err != nil {
		return want, failure("set up "+req.Resource.Kind+" "+req.Resource.Name, err)
	}
	return want, nil
}

// failure names the work that failed, and adds the fix if there is none yet.
func failure(what string, err error) error {
	if err == nil {
		return nil
	}
	if fix := cmp.Or(hint.Of(err), fixFor(err)); fix != "" {
		return hint.Errorf(fix, "%s: %w", what, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// turn lets one goroutine work at a time.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context, work func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// memo keeps the first answer that is no error.
type memo[T any] struct {
	mu    sync.Mutex
	known bool
	value T
}

func (m *memo[T]) get(ask func() (T, error)) (value T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.known {
		m.value, err = ask()
		m.known = err == nil
	}
	return m.value, err
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known = false
}
