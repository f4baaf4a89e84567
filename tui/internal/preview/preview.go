// Package preview shows a plan before anything is changed, and asks for the go-ahead.
package preview

import (
	"context"
	"time"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/tui/internal/job"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// Planned is a plan, with what can be done with it.
type Planned struct {
	Plan    *plan.Plan
	Explain func(node string) (plan.Config, error)
	// Apply is called once the user has agreed.
	Apply func() tea.Cmd
}

// Options sets a preview up.
type Options struct {
	Theme *theme.Theme
	Jobs  *job.Group
	Title string
	// Plan runs off the event loop.
	Plan func(context.Context) (Planned, error)
	// Back and Save are offered if they are set. Save is for a spec that is in no file yet.
	Back, Quit func() tea.Cmd
	Save       func() (tea.Cmd, error)
}

type tab int

const (
	changesTab tab = iota
	patchesTab
	configTab
	checksTab
	tabs
)

// Preview is a theme.Screen.
type Preview struct {
	o Options

	// stop abandons the planning, and is nil unless that runs.
	stop    func()
	since   time.Time
	planned Planned
	err     error

	tab    tab
	pagers [tabs]theme.Pager
	// detailed shows every setting of each change.
	detailed bool
	// node is the one whose patches and config are shown; onText says that arrows scroll them.
	node    int
	onText  bool
	configs map[string]*explained
	drawn   drawn

	confirm *confirmation
	// refusal is why the last key did nothing.
	refusal error
}

// New starts planning. Run the command that it returns.
func New(o Options) (*Preview, tea.Cmd) {
	p := &Preview{o: o}
	return p, p.replan()
}

// replan drops the plan in view and makes a new one.
func (p *Preview) replan() (cmd tea.Cmd) {
	*p = Preview{o: p.o, since: p.o.Theme.Now(), configs: map[string]*explained{}}
	cmd, p.stop = p.o.Jobs.Start(func(ctx context.Context) job.Finish {
		planned, err := p.o.Plan(ctx)
		return func() tea.Cmd {
			if p.stop, p.planned, p.err = nil, planned, err; err == nil && planned.Plan.Problems.Failed() {
				p.tab = checksTab
			}
			return nil
		}
	})
	return cmd
}

// Err says why there is no plan that could be applied, or is nil.
func (p *Preview) Err() error {
	if p.ready() && p.planned.Plan.Problems.Failed() {
		return RefusedError{p.planned.Plan.Problems}
	}
	return p.err
}

func (p *Preview) ready() bool { return p.stop == nil && p.err == nil }

func (p *Preview) perNode() bool {
	return p.ready() && (p.tab == patchesTab || p.tab == configTab) && len(p.nodes()) > 0
}

// Update implements theme.Screen.
func (p *Preview) Update(msg tea.Msg) tea.Cmd {
	k, ok := msg.(tea.KeyMsg)
	if !ok {
		return nil
	}
	p.refusal = nil
	if p.confirm != nil {
		return p.updateConfirmation(k)
	}
	pager := &p.pagers[p.tab]
	if p.perNode() && !pager.Typing() && p.moveAmongNodes(k.String()) {
		return p.explain()
	}
	if k.String() == "/" && p.tab == changesTab {
		p.detailed, p.drawn = true, drawn{} // so that a search misses nothing
	}
	if pager.Update(k) || pager.Typing() {
		return nil
	}
	switch name := k.String(); {
	case name == "esc" && p.o.Back != nil:
		if p.stop != nil {
			p.stop()
		}
		return p.o.Back()
	case name == "q":
		return p.o.Quit()
	case name == "s" && p.o.Save != nil:
		cmd, err := p.o.Save()
		p.refusal = err
		return cmd
	case name == "r" && p.stop == nil:
		return p.replan()
	case !p.ready():
	case name == "a":
		return p.apply()
	case name == "enter" && p.tab == changesTab:
		p.detailed, p.drawn = !p.detailed, drawn{}
	case name == "tab", name == "right", name == "l":
		p.tab = (p.tab + 1) % tabs
	case name == "shift+tab", name == "left", name == "h":
		p.tab = (p.tab + tabs - 1) % tabs
	case len(name) == 1 && name >= "1" && name <= "4":
		p.tab = tab(name[0] - '1')
	}
	return p.explain()
}

// moveAmongNodes reports whether the key chose a node, or moved between the list and the text.
func (p *Preview) moveAmongNodes(name string) bool {
	before := p.node
	switch name {
	case "enter":
		p.onText = !p.onText
	case "right", "l", "left", "h":
		toText := name == "right" || name == "l"
		if p.onText == toText {
			return false
		}
		p.onText = toText
	case "[":
		p.node = max(p.node-1, 0)
	case "]":
		p.node = min(p.node+1, len(p.nodes())-1)
	case "up", "k", "down", "j", "g", "G", "home", "end":
		if p.onText {
			return false
		}
		p.node = theme.Move(name, p.node, len(p.nodes()), 1)
	default:
		return false
	}
	if p.node != before {
		p.pagers[patchesTab].ScrollTo(0)
	}
	return true
}

func (p *Preview) apply() tea.Cmd {
	switch pl := p.planned.Plan; {
	case pl.Problems.Failed():
		p.tab, p.refusal = checksTab, errChecksFailed
	case pl.Confirmation() != "":
		p.confirm = newConfirmation(p.o.Theme, pl)
	default:
		return p.planned.Apply()
	}
	return nil
}

// Chrome implements theme.Screen.
func (p *Preview) Chrome() theme.Chrome {
	c := theme.Chrome{Title: p.o.Title, Busy: p.stop != nil}
	if p.ready() {
		c.Status = p.counts()
	}
	if p.confirm != nil {
		c.Keys, c.Typing = []key.Binding{theme.Key("enter", "go ahead"), theme.Key("esc", "cancel"), theme.Key("↑↓", "scroll")}, true
		return c
	}
	pager := &p.pagers[p.tab]
	search, more := pager.Keys()
	if c.Typing = pager.Typing(); c.Typing {
		c.Keys = search
		return c
	}
	offer := func(works bool, label, does string) {
		if works {
			c.Keys = append(c.Keys, theme.Key(label, does))
		}
	}
	offer(p.ready() && p.Err() == nil, "a", "apply")
	offer(p.Err() != nil, "r", "check again")
	if pager.Searching() {
		c.Keys, search = append(c.Keys, search...), nil
	}
	offer(p.ready(), "tab", "next view")
	offer(p.ready() && p.tab == changesTab, "enter", "details")
	offer(p.perNode() && !p.onText, "enter", "scroll")
	offer(p.perNode() && p.onText, "enter", "choose node")
	offer(p.o.Back != nil && !pager.Searching(), "esc", "back")
	offer(p.o.Save != nil, "s", "save and quit")
	offer(p.o.Save == nil, "q", "quit")
	if p.ready() {
		c.Keys = append(c.Keys, search...)
		c.More = append(more, theme.Key("1 2 3 4", "go to a view"), theme.Key("[ ]", "previous, next node"))
		if p.Err() == nil {
			c.More = append(c.More, theme.Key("r", "plan again"))
		}
	}
	return c
}
