package progress

import (
	"slices"
	"sync"
	"time"

	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/status"
)

// logLimit bounds a row's log; the run's file has all of it.
const logLimit = 500

// row is a node, or the work on the whole cluster.
type row struct {
	plan.Node
	// hasWork says that the run has spoken of the row.
	hasWork     bool
	done, total int
	// open holds the latest news of each step that has not ended, the newest last.
	open   []entry
	failed *entry
	// began is when its first step started, and last is its latest news.
	began time.Time
	last  entry
	log   []entry
}

type entry struct {
	at            time.Time
	step, message string
	state         status.State
	// since is when the step began.
	since time.Time
}

// board folds a run's events, on the run's goroutine, so that drawing never holds the run up.
type board struct {
	sync.Mutex
	rows   []*row
	byName map[string]*row
	health *status.Cluster
}

func newBoard(nodes []plan.Node) *board {
	b := &board{byName: map[string]*row{}}
	for _, n := range append([]plan.Node{{}}, nodes...) {
		b.row(n)
	}
	return b
}

func (b *board) row(n plan.Node) *row {
	if b.byName[n.Name] == nil {
		b.byName[n.Name] = &row{Node: n}
		b.rows = append(b.rows, b.byName[n.Name])
	}
	return b.byName[n.Name]
}

func (b *board) report(e status.Event) {
	b.Lock()
	defer b.Unlock()
	if e.Kind == status.StepEvent {
		b.row(plan.Node{Name: e.Node}).see(e)
	}
	if e.Health != nil {
		b.health = e.Health
		for _, n := range e.Health.Nodes { // an address from DHCP is known only now
			if r := b.byName[n.Name]; r != nil && n.Address != "" {
				r.Address = n.Address
			}
		}
	}
}

func (r *row) see(e status.Event) {
	news := entry{at: e.Time, step: e.Step, message: e.Message, state: e.State, since: e.Time}
	r.hasWork, r.done, r.total = true, e.Done, e.Total
	if i := slices.IndexFunc(r.open, func(o entry) bool { return o.step == e.Step }); i >= 0 {
		if was := r.open[i]; was.message == e.Message && was.state == e.State {
			return
		}
		news.since = r.open[i].since
		r.open = slices.Delete(r.open, i, i+1)
	}
	switch r.last = news; e.State {
	case status.Pending:
		return
	case status.Waiting:
		r.open = append(r.open, news)
	case status.Failed:
		r.failed = &news
	}
	if r.began.IsZero() {
		r.began = e.Time
	}
	// News that adds only its state, or the first words, to the line before takes that line's place.
	if n := len(r.log); n > 0 {
		if was := r.log[n-1]; was.step == e.Step && was.state == status.Waiting && (was.message == "" || was.message == e.Message) {
			r.log = r.log[:n-1]
		}
	}
	r.log = append(r.log[max(len(r.log)-logLimit+1, 0):], news)
}

// now returns the news that best says how the row stands.
func (r *row) now() entry {
	switch {
	case r.failed != nil:
		return *r.failed
	case len(r.open) > 0:
		return r.open[len(r.open)-1]
	}
	return r.last
}

func (r *row) finished() bool {
	return r.failed == nil && len(r.open) == 0 && r.last.state != status.Pending && r.done >= r.total
}
