package day2

import (
	"context"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/job"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// claimScreen shows a claim's pages in turn.
type claimScreen struct {
	*claim
	at    int
	shown form.Screen
	// abandon stops the work after a page, and is nil when there is none.
	abandon func()
}

func newClaimScreen(o Options, want AddRequest) theme.Screen {
	c, err := newClaim(o, want)
	s := &claimScreen{claim: c}
	if s.open(0); err != nil {
		s.shown.Form.Refuse("", first(err))
	}
	return s
}

func (s *claimScreen) open(i int) tea.Cmd {
	if i < 0 {
		return s.Back()
	}
	s.at, s.shown = i, form.Screen{
		Form: form.New(s.Theme, s.steps()[i].page), Title: s.Spec.Cluster.Name + " · add a machine",
		Done: s.onward, Back: func() tea.Cmd { return s.open(i - 1) },
	}
	return nil
}

func (s *claimScreen) onward() (cmd tea.Cmd) {
	step := s.steps()[s.at]
	if step.work == nil {
		change, err := s.change()
		if err != nil {
			s.shown.Form.Refuse("", first(err))
			return nil
		}
		return s.Done(change)
	}
	run := step.work()
	cmd, s.abandon = s.Jobs.Start(func(ctx context.Context) job.Finish {
		store := run(ctx)
		return func() tea.Cmd {
			s.abandon = nil
			if err := store(); err != nil {
				s.shown.Form.Refuse("", first(err))
				return nil
			}
			return s.open(s.at + 1)
		}
	})
	return cmd
}

// Update implements theme.Screen. Keys that arrive during a wait are dropped, so that none picks a machine unseen.
func (s *claimScreen) Update(msg tea.Msg) tea.Cmd {
	if s.abandon == nil {
		return s.shown.Update(msg)
	}
	if k, ok := msg.(tea.KeyMsg); ok && k.Type == tea.KeyEsc {
		s.abandon()
		s.abandon = nil
	}
	return nil
}

// View implements theme.Screen.
func (s *claimScreen) View(width, height int) []string {
	if s.abandon == nil {
		return s.shown.View(width, height)
	}
	return append(append([]string{""}, s.shown.Form.Answers(width, height-3)...), "", " "+s.Theme.Spinner()+" "+s.steps()[s.at].label+"…")
}

// Chrome implements theme.Screen.
func (s *claimScreen) Chrome() theme.Chrome {
	if s.abandon == nil {
		return s.shown.Chrome()
	}
	return theme.Chrome{Title: s.shown.Title, Busy: true, Keys: []key.Binding{theme.Key("esc", "cancel")}}
}
