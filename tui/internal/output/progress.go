package output

import (
	"cmp"
	"fmt"
	"time"

	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/text"
)

// Progress returns a reporter that writes one line for each change of state,
// timed from the first event.
func (p Printer) Progress(nodes []plan.Node) func(status.Event) {
	width := len("cluster")
	for _, n := range nodes {
		width = max(width, len(n.Name))
	}
	var start time.Time
	type news struct {
		state  status.State
		detail string
	}
	last := map[[2]string]news{}
	write := func(at time.Time, who, step string, state status.State, detail string) {
		key := [2]string{who, step}
		before := last[key]
		if state == status.Pending || state == status.Waiting && detail == "" || before == (news{state, detail}) {
			return
		}
		last[key] = news{state, detail}
		// A step ends with its last reason for waiting, which has been printed and is over.
		if detail != "" && detail != step && (detail != before.detail || who == "health") {
			step += ": " + detail
		}
		seconds := int(at.Sub(start).Seconds())
		p.hang(fmt.Sprintf("%02d:%02d %s %s ", seconds/60, seconds%60, text.Fit(text.Clean(who), max(width, len(who))), symbol(state)), step)
	}
	return func(e status.Event) {
		if start.IsZero() {
			start = e.Time
		}
		if e.Health == nil {
			write(e.Time, cmp.Or(e.Node, "cluster"), e.Step, e.State, e.Message)
			return
		}
		for _, c := range e.Health.Checks {
			write(e.Time, "health", c.Name, c.State, c.Detail)
		}
	}
}
