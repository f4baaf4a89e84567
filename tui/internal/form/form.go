package form

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/tui/internal/theme"
)

// Result says what a key did to a form.
type Result int

// The results.
const (
	Editing Result = iota
	Done           // every answer passed its check
	Back           // the user left backwards
)

// Form draws a page: the question in focus in full, the others a line each.
// It is synchronous, and can be used again after Done or Back.
type Form struct {
	theme   *theme.Theme
	build   func() Page
	page    Page
	focus   int
	field   *field
	filter  theme.Filter
	width   int
	problem error
	warning string
	// scroll is how far an error that is taller than the screen has been read.
	scroll int
	paste  pasteGuard
}

// New starts a form at its first question.
func New(t *theme.Theme, build func() Page) *Form {
	f := &Form{theme: t, build: build, width: theme.MinWidth}
	f.focusOn(0)
	return f
}

// Refuse shows an error from a slow check, at the question with that title or
// else at the one in focus.
func (f *Form) Refuse(title string, err error) {
	f.page = f.build()
	if i := slices.IndexFunc(f.page.Questions, func(q Question) bool { return q.Title == title }); i >= 0 {
		f.focus = i
	}
	f.focusOn(f.focus)
	f.problem, f.paste = err, pasteGuard{}
}

func (f *Form) focusOn(i int) {
	f.page = f.build()
	f.focus = max(min(i, len(f.page.Questions)-1), 0)
	f.filter, f.problem, f.scroll = theme.Filter{}, nil, 0
	f.warning = f.question().stale()
	f.resetField()
}

func (f *Form) resetField() {
	f.field = newField(f.theme, f.question(), f.filter.Text, f.width-gutter-1)
}

// question returns the one in focus. A page without any only waits for enter.
func (f *Form) question() Question {
	if f.focus >= len(f.page.Questions) {
		return Question{Value: new(string), Options: []Option{{Label: "Continue"}}}
	}
	return f.page.Questions[f.focus]
}

func (f *Form) isList() bool { return f.question().Values != nil || len(f.question().Options) > 0 }

// Typing reports whether printable keys are text.
func (f *Form) Typing() bool { return !f.isList() || f.filter.Typing }

// HasCode reports whether the page shows lines to be copied.
func (f *Form) HasCode() bool { return f.page.Code != "" }

// Update handles a key.
func (f *Form) Update(msg tea.KeyMsg) Result {
	if f.refusesPaste(msg) {
		return Editing
	}
	if before := f.filter.Text; f.isList() && f.filter.Update(msg) {
		if f.filter.Text != before {
			f.resetField()
			f.field.store(f.question())
		}
		return Editing
	}
	switch k := msg.String(); {
	case k == "pgdown" && f.problem != nil:
		f.scroll += pageRows
	case k == "pgup" && f.problem != nil:
		f.scroll = max(f.scroll-pageRows, 0)
	case k == "esc", k == "shift+tab" && f.focus == 0:
		return Back
	case k == "shift+tab", k == "up" && !f.isList():
		f.focusOn(f.focus - 1)
	case k == "enter", k == "ctrl+j", k == "tab":
		return f.next()
	case k == "down" && !f.isList():
		if f.focus < len(f.page.Questions)-1 {
			return f.next()
		}
	default:
		f.problem = nil
		f.field.update(f.question(), msg)
		f.page = f.build()
	}
	return Editing
}

func (f *Form) next() Result {
	if f.problem = f.question().check(); f.problem != nil {
		return Editing
	}
	if f.page = f.build(); f.focus < len(f.page.Questions)-1 {
		f.focusOn(f.focus + 1)
		return Editing
	}
	// A later answer may have made an earlier one invalid.
	for i, q := range f.page.Questions {
		if err := q.check(); err != nil {
			f.focusOn(i)
			f.problem = err
			return Editing
		}
	}
	return Done
}

// Keys lists the keys that work now: those for the bar, and those only for the help.
func (f *Form) Keys() (bar, more []key.Binding) {
	next, back := theme.Key("enter", "next"), theme.Key("esc", "back")
	more = []key.Binding{theme.Key("tab shift+tab", "next, previous question")}
	switch q := f.question(); {
	case f.filter.Typing:
		return []key.Binding{theme.Key("enter", "keep filter"), theme.Key("esc", "clear filter")}, nil
	case !f.isList():
		return []key.Binding{next, back, theme.Key("ctrl+u", "clear")}, more
	case q.Values != nil:
		bar = []key.Binding{theme.Key("space", "tick"), next, back}
	default:
		bar = []key.Binding{theme.Key("↑↓", "choose"), next, back}
	}
	if filter := theme.Key("/", "filter"); len(f.question().Options) > 8 {
		bar = append(bar, filter)
	} else {
		more = append(more, filter)
	}
	return bar, append(more, theme.Key("g G", "first, last choice"))
}
