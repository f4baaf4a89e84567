package form

import (
	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/tui/internal/theme"
)

// Screen shows one form as a whole screen.
type Screen struct {
	Form       *Form
	Title      string
	Done, Back func() tea.Cmd
}

// Update implements theme.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	if msg, ok := msg.(tea.KeyMsg); ok {
		switch s.Form.Update(msg) {
		case Done:
			return s.Done()
		case Back:
			return s.Back()
		}
	}
	return nil
}

// View implements theme.Screen.
func (s *Screen) View(width, height int) []string {
	return append([]string{""}, s.Form.View(min(width, theme.Wide), height-2)...)
}

// Chrome implements theme.Screen.
func (s *Screen) Chrome() theme.Chrome {
	keys, more := s.Form.Keys()
	return theme.Chrome{Title: s.Title, Keys: keys, More: append(more, theme.Key("ctrl+c", "quit")), Typing: s.Form.Typing()}
}
