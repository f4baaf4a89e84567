package dashboard

import (
	"context"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/tui/internal/job"
)

// pace is the least time between two frames that one source causes.
const pace = 200 * time.Millisecond

// feed carries what a long-running source finds to the event loop. News is
// folded into one value, so a burst costs one frame and silence costs none.
type feed[T any] struct {
	mu    sync.Mutex
	value T
	news  chan struct{}
}

func (f *feed[T]) change(fold func(*T)) {
	f.mu.Lock()
	fold(&f.value)
	f.mu.Unlock()
	select {
	case f.news <- struct{}{}:
	default:
	}
}

// take returns what has gathered, and starts afresh.
func (f *feed[T]) take() (value T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	value, f.value = f.value, value
	return value
}

// follow runs source until stop, and calls show on the event loop with what has
// gathered since the last call. With a heartbeat, show is also called after that
// much silence, with the zero value.
func follow[T any](jobs *job.Group, heartbeat time.Duration, source func(context.Context, *feed[T]), show func(T)) (cmd tea.Cmd, stop func()) {
	f := &feed[T]{news: make(chan struct{}, 1)}
	run, stopSource := jobs.Start(func(ctx context.Context) job.Finish {
		source(ctx, f)
		return nil
	})
	var stopWaiting func()
	var wait func(pause time.Duration) tea.Cmd
	wait = func(pause time.Duration) (cmd tea.Cmd) {
		cmd, stopWaiting = jobs.Start(func(ctx context.Context) job.Finish {
			var beat <-chan time.Time
			if heartbeat > 0 {
				beat = time.After(heartbeat)
			}
			sleep(ctx, pause)
			select {
			case <-ctx.Done():
			case <-beat:
			case <-f.news:
			}
			return func() tea.Cmd {
				show(f.take())
				return wait(pace)
			}
		})
		return cmd
	}
	return tea.Batch(run, wait(0)), func() {
		stopSource()
		stopWaiting()
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
