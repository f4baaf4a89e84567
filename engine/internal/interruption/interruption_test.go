//go:build sweep

// Package interruption_test stops runs at every changing call, on every platform.
package interruption_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/klog/v2"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

// The ways in which a changing call is interrupted.
const (
	before = "stop-before"
	after  = "stop-after"
	lost   = "lose-reply"
)

// saboteur interrupts each changing call the first time that it is made. The
// run is then started again, and gets one call further. So one operation meets
// every one of its interruption points, each in the state that the last left.
type saboteur struct {
	way string

	mu     sync.Mutex
	armed  bool
	seen   map[string]int
	cancel context.CancelFunc
	struck bool // in this run
	points int
}

func (s *saboteur) hook(ways ...string) func(lab.Call) error {
	return func(call lab.Call) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.armed || (s.way != ways[0] && s.way != ways[len(ways)-1]) {
			return nil
		}
		// What is begun afresh by each run, such as a snapshot's builder, has new
		// ids each time. So calls that differ only in those are struck only so often.
		key := keyOf(call)
		shape := "like " + ids.ReplaceAllString(key, "")
		if s.seen[key] > 0 || s.seen[shape] >= nodes {
			return nil
		}
		s.seen[key]++
		s.seen[shape]++
		s.struck = true
		if s.points++; s.way != lost {
			s.cancel()
		}
		return errors.New("interrupted")
	}
}

// through runs an operation again and again, until a run gets to its end.
func (s *saboteur) through(r *enginetest.Rig, f *spec.File, o engine.Request) {
	r.T.Helper()
	s.mu.Lock()
	s.seen = map[string]int{}
	s.mu.Unlock()
	for runs := 0; ; runs++ {
		r.Fault("rate-limit", "3600") // as if an hour had passed: hundreds of runs would use up Hetzner's
		ctx, cancel := context.WithCancel(r.T.Context())
		s.mu.Lock()
		s.armed, s.cancel, s.struck = true, cancel, false
		s.mu.Unlock()
		_, err := r.Try(ctx, f, o)
		cancel()
		s.mu.Lock()
		struck := s.struck
		s.armed = false
		s.mu.Unlock()
		if err == nil {
			return
		} else if !struck || runs > 300 {
			r.Must(fmt.Errorf("run %d: %w", runs, err))
		}
	}
}

func TestEveryInterruptionPoint(t *testing.T) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go logs each cancelled request
	var total atomic.Int64
	t.Cleanup(func() { t.Logf("%d interruption points in all", total.Load()) })
	for _, p := range platforms() {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			clean := life(t, p, &saboteur{})
			for _, way := range []string{before, after, lost} {
				t.Run(way, func(t *testing.T) {
					t.Parallel()
					s := &saboteur{way: way}
					if got := life(t, p, s); !slices.Equal(got, clean) {
						t.Errorf("after each operation the lab held %v resources, and %v when nothing was interrupted", got, clean)
					}
					if t.Logf("%d interruption points", s.points); s.points < 10 {
						t.Error("too few calls were seen")
					}
					total.Add(int64(s.points))
				})
			}
		})
	}
}

// life creates a cluster, adds a node, removes a control plane and destroys the
// rest. It returns how many resources the lab holds after each.
func life(t *testing.T, p platform, s *saboteur) (resources []int) {
	r := enginetest.New(t, p.spec, lab.Options{PVE: p.pve, Faults: p.faults, Before: s.hook(before), After: s.hook(after, lost)})
	for _, text := range p.without {
		r.Replace(text, "")
	}
	owner := func() string {
		secrets, err := r.Folder().Secrets()
		r.Must(err)
		return secrets.Owner()
	}
	first := owner()
	do := func(f *spec.File, o engine.Request) {
		s.through(r, f, o)
		if o.Op != engine.Destroy {
			r.Settled()
		}
		resources = append(resources, r.Lab.Report().Resources)
	}
	do(nil, engine.Request{})
	do(p.grow(r), engine.Request{})
	do(r.Without("cp-2"), engine.Request{})
	if p.change[0] != "" {
		r.Replace(p.change[0], p.change[1])
		do(nil, engine.Request{})
	}
	do(nil, engine.Request{Op: engine.Destroy})
	if report := r.Lab.Report(); len(report.Machines) > 0 || len(report.Violations) > 0 || owner() != first {
		t.Errorf("at the end: %+v", report)
	}
	if _, err := os.Stat(r.Path(workspace.Kubeconfig)); err == nil {
		t.Error("the kubeconfig is left")
	}
	return resources
}
