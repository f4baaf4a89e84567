// Package platformtest holds the conformance suite that every driver passes, and
// a rig that runs the real planner and the platform's part of its programs.
package platformtest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/talwiz/talwiz/engine/internal/cluster"
	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/lab/loopback"
	"github.com/talwiz/talwiz/engine/spec"
)

const longestWait = 2 * time.Minute

// Rig is one cluster in a lab. Its fields may be changed between runs, and a
// copy with another Owner is another cluster in the same lab.
type Rig struct {
	T     testing.TB
	Lab   *lab.Lab
	Kind  platform.Kind
	Env   platform.Env
	Spec  spec.Cluster
	Owner string
	// State follows each run.
	State workspace.State
	// Purge makes a destroy delete what is Cached or Kept too.
	Purge bool
	// Installed says that Talos runs from the disk of every machine that exists.
	Installed bool
	// Replace names the nodes whose machines are to be deleted and made anew.
	Replace []string

	folder *cluster.Env
}

// Start starts a lab for a cluster.yaml. The test fails if it ends with a violation.
func Start(t testing.TB, kind platform.Kind, options lab.Options, clusterYAML string) *Rig {
	t.Helper()
	file, err := spec.Parse([]byte(clusterYAML))
	if err == nil {
		err = file.Validate().Err()
	}
	if err != nil {
		t.Fatalf("the test's spec is wrong:\n%v", err)
	}
	l, err := lab.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, violation := range l.Report().Violations {
			t.Errorf("violation: %s", violation)
		}
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	dialer := dial.New(l.Getenv, loopback.Dial)
	return &Rig{
		T: t, Lab: l, Kind: kind, Spec: file.Cluster, Owner: "0123456789ab",
		folder: cluster.NewEnv(cluster.Options{Dir: t.TempDir(), Getenv: l.Getenv, Dial: loopback.Dial}, kind),
		Env: platform.Env{
			Dialer: dialer, Credential: l.Getenv, Talos: talos.New(dialer, nil, tls.Certificate{}),
			Deadline: func(usual time.Duration) time.Duration { return min(usual, longestWait) },
		},
	}
}

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// Fault injects faults written as NAME or NAME=ARG.
func (r *Rig) Fault(faults ...string) {
	r.T.Helper()
	for _, fault := range faults {
		name, arg, _ := strings.Cut(fault, "=")
		r.Must(r.Lab.Fault(name, arg))
	}
}

// Cluster gives the spec with its defaults, as Observe is given it.
func (r *Rig) Cluster() *platform.Cluster { return r.open().Want }

// secrets stand in for a cluster's, as no node gets a config here.
var secrets = sync.OnceValues(workspace.ThrowawaySecrets)

func (r *Rig) open() *cluster.Cluster {
	s, err := secrets()
	r.Must(err)
	c := r.folder.Offline(&spec.File{Cluster: r.Spec}, s, r.State)
	c.Want.Owner = r.Owner
	return c
}

// Plan plans with a new driver, and ends the test on an error. Problems are no error.
func (r *Rig) Plan() *Run {
	r.T.Helper()
	run, err := r.TryPlan(r.T.Context())
	r.Must(err)
	return run
}

// Converge plans and applies, and fails the test unless the next plan, which it returns, is empty.
func (r *Rig) Converge() *Run {
	r.T.Helper()
	r.Must(r.Plan().Apply(r.T.Context()))
	return r.Settled()
}

// Settled plans, and fails the test unless the plan is empty.
func (r *Rig) Settled() *Run {
	r.T.Helper()
	run := r.Plan()
	if len(run.Changes) > 0 || run.Findings.Problems.Failed() {
		r.T.Fatalf("the plan is not empty: %+v\n%v", run.Changes, run.Findings.Problems)
	}
	return run
}

// Booted waits until the Talos API of every node takes connections.
func (r *Rig) Booted() {
	r.T.Helper()
	r.Must(task.Poll(r.T.Context(), longestWait, task.Quiet, func(ctx context.Context) error {
		for _, m := range r.Lab.Report().Machines {
			if strings.HasPrefix(m.State, "stuck") {
				return task.Permanent(fmt.Errorf("%s is %s", m.Name, m.State))
			}
		}
		run := r.Plan()
		for _, n := range run.Cluster.Nodes {
			m := run.Machine(n.Name).Machine
			address := cmp.Or(m.Waiting, m.Address)
			if !address.IsValid() {
				return errors.New(n.Name + " has no address")
			}
			conn, err := r.Env.Dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(address, 50000).String())
			if err != nil {
				return fmt.Errorf("%s: %w", n.Name, err)
			}
			_ = conn.Close()
		}
		return nil
	}))
}
