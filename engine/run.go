package engine

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/status"
)

// run carries out one plan.
type run struct {
	*planner
	graph task.Graph
	// initial says that etcd has yet to be bootstrapped.
	initial bool

	// writing guards the state file, which holds the first written of the edits.
	writing sync.Mutex
	written int

	// mu guards the state and what follows.
	mu      sync.Mutex
	edits   int
	result  Result
	current *kube.Client
	// final holds the configs once the platform has assigned the addresses that they name.
	final map[string]*render.Config
	// machines holds what the platform last said of each.
	machines map[string]platform.Machine
}

// now describes a node as the state has it at this moment.
func (r *run) now(name string) (health.Member, workspace.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.member(name), r.state.Nodes[name]
}

// save changes the state, and returns once that is on disk. Changes that come
// during one write share the next, so many nodes do not mean many writes.
func (r *run) save(change func(*workspace.State)) error {
	r.mu.Lock()
	change(&r.state)
	r.edits++
	mine := r.edits
	r.mu.Unlock()

	r.writing.Lock()
	defer r.writing.Unlock()
	if r.written >= mine {
		return nil
	}
	r.mu.Lock()
	state, edits := r.state.Clone(), r.edits
	r.mu.Unlock()
	if err := r.folder.SaveState(state); err != nil {
		return err
	}
	r.written = edits
	return nil
}

func (r *run) record(name string, change func(*workspace.Node)) error {
	return r.save(func(*workspace.State) { r.edit(name, change) })
}

func (r *run) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Notes = append(r.result.Notes, fmt.Sprintf(format, args...))
}

// aim is the target as it stands. It excuses the nodes that were unwell before the run and have no part in it.
func (r *run) aim() health.Target {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.target()
	for i, m := range t.Members {
		w := r.works[i]
		unwell := w.live.Up(m) != nil || (r.nodes != nil && !r.nodes[m.Name].Ready)
		t.Members[i].Excused = unwell && !w.build && !w.wake && !w.updates() && !w.upgrade
	}
	return t
}

// reporter hides secrets, writes the log, and passes events on one at a time.
func (r *run) reporter(log io.Writer, report func(status.Event)) func(status.Event) {
	var mu sync.Mutex
	return func(event status.Event) {
		mu.Lock()
		defer mu.Unlock()
		if event.Message = r.scrub.Text(event.Message); event.Kind == status.StepEvent {
			_, _ = fmt.Fprintf(log, "%s %-12s %-12s %-8s %s\n", event.Time.UTC().Format(time.RFC3339), event.Node, event.Step, event.State, strconv.Quote(event.Message))
		}
		if report != nil {
			report(event)
		}
	}
}

// watch feeds the health pane. No step waits for it.
func (r *run) watch(ctx context.Context, report func(status.Event)) {
	var shown []status.Check
	building := func() health.Target {
		t := r.aim()
		t.Building = true
		return t
	}
	every := time.Second + time.Duration(len(r.works))*50*time.Millisecond
	r.sampler().Watch(ctx, building, every, func(snapshot status.Cluster) {
		if !slices.Equal(shown, snapshot.Checks) {
			shown = snapshot.Checks
			report(status.Event{Time: snapshot.At, Kind: status.HealthEvent, Health: &snapshot})
		}
	})
}
