package dashboard

import (
	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// command is one key of the overview.
type command struct {
	key key.Binding
	run func() tea.Cmd
	// quiet keeps it out of the bar. The help lists it.
	quiet bool
}

// commands is the one table behind the key bar, the help and the keys
// themselves. The bar drops its last entries first.
func (d *Dashboard) commands() []command {
	_, onNode := d.current()
	onNode = onNode && d.report == nil
	urgent := d.folder.wantsApply()
	when := func(works bool, b key.Binding) key.Binding {
		b.SetEnabled(works)
		return b
	}
	apply, does := Apply, "preview changes"
	switch {
	case !d.folder.read:
	case d.folder.phase == engine.Destroying:
		apply, does = Destroy, "resume destroying"
	case d.folder.phase == engine.Unfinished:
		does = "resume"
	case d.folder.phase == engine.NotBuilt:
		does = "build"
	}
	return []command{
		{key: theme.Key("p", does), run: d.leave(apply), quiet: !urgent},
		{key: theme.Key("ctrl+r", "ask again"), run: d.Start, quiet: d.watchErr == nil},
		{key: when(onNode, theme.Key("enter", "log", "enter", "l")), run: d.openNode},
		{key: theme.Key("a", "add"), run: d.leave(Add)},
		{key: when(onNode, theme.Key("s", "size")), run: d.leave(Resize), quiet: urgent},
		{key: when(onNode, theme.Key("r", "replace")), run: d.leave(Replace), quiet: urgent},
		{key: when(onNode, theme.Key("d", "remove", "d", "delete")), run: d.leave(Remove), quiet: urgent},
		{key: theme.Key("u", "upgrade"), run: d.leave(Upgrade), quiet: urgent || !d.cluster.Healthy},
		{key: when(d.report == nil, theme.Key("h", "health")), run: d.openReport, quiet: d.cluster.Healthy},
		{key: theme.Key("q", "quit"), run: d.leave(Quit)},
	}
}

// leave reads the spec afresh, so that an edit made meanwhile is never overwritten.
func (d *Dashboard) leave(action Action) func() tea.Cmd {
	return func() tea.Cmd {
		r := Request{Action: action}
		if action != Quit {
			if r.Spec, d.refusal = d.o.Engine.Spec(); d.refusal != nil {
				return nil
			}
		}
		if n, _ := d.current(); action == Remove || action == Replace || action == Resize {
			if r.Node, d.refusal = r.Spec.Cluster.Member(n.Name); d.refusal != nil {
				return nil
			}
		}
		d.Stop()
		return d.o.Leave(r)
	}
}

// Chrome implements theme.Screen.
func (d *Dashboard) Chrome() theme.Chrome {
	c := theme.Chrome{Title: d.title(), Status: d.verdict(), Busy: d.asking()}
	switch {
	case d.node != nil:
		c.Title += " · " + d.node.name
		c.Keys, c.More = d.node.keys()
		c.Typing = d.node.pager.Typing()
		return c
	case d.report != nil:
		c.Keys, c.More = d.report.Keys()
		if c.Typing = d.report.Typing(); d.report.Searching() {
			return c
		}
		c.Keys = append(c.Keys, theme.Key("esc", "back"))
	case d.filter.Typing:
		c.Keys, c.Typing = []key.Binding{theme.Key("enter", "keep filter"), theme.Key("esc", "clear filter")}, true
		return c
	default:
		c.More = []key.Binding{theme.Key("↑↓ j k", "choose a node"), theme.Key("g G", "first, last node"), theme.Key("/", "filter by name, pool, host or state")}
		if d.filter.Text != "" {
			c.Keys = []key.Binding{theme.Key("esc", "clear filter")}
		}
	}
	for _, command := range d.commands() {
		if command.quiet {
			c.More = append(c.More, command.key)
		} else {
			c.Keys = append(c.Keys, command.key)
		}
	}
	return c
}
