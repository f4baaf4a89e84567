package theme

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/talwiz/talwiz/tui/internal/text"
)

// The smallest terminal that screens are laid out for, and the width from which
// they add a side panel.
const (
	MinWidth  = 80
	MinHeight = 24
	Wide      = 110
)

// Screen is one full-window view. It leaves by calling a function that it was
// given, so the next screen is in place before the next key arrives.
type Screen interface {
	// Update gets keys while the screen is on top, and other messages always.
	Update(tea.Msg) tea.Cmd
	// View draws the room between the header and the key bar.
	View(width, height int) []string
	Chrome() Chrome
}

// Chrome is what a screen wants in the frame around it.
type Chrome struct {
	// Title is plain text on the header's left; Status may be styled and goes on its right.
	Title, Status string
	// Keys go in the bottom bar, most needed first. More appear only in the help,
	// where one stands in for the same key of the bar, so it can say more.
	Keys, More []key.Binding
	// Typing says that printable keys are text.
	Typing bool
	// Busy asks to be drawn again every Tick.
	Busy bool
}

// Key makes a binding. With no keys, the label is the key.
func Key(label, does string, keys ...string) key.Binding {
	if len(keys) == 0 {
		keys = []string{label}
	}
	return key.NewBinding(key.WithKeys(keys...), key.WithHelp(label, does))
}

// Frame draws a screen, or its help, to exactly fill the terminal.
func (t *Theme) Frame(s Screen, width, height int, help bool) string {
	var lines []string
	if width < MinWidth || height < MinHeight {
		lines = text.Wrap(fmt.Sprintf("talwiz needs %dx%d; this terminal is %dx%d.\nEnlarge it to go on. Nothing is lost, and running work continues.",
			MinWidth, MinHeight, width, height), width)
	} else {
		body := Block(s.View(width, height-2), width, height-2)
		c := s.Chrome()
		bar := t.keyBar(c, width)
		if help {
			body, bar = t.overlay(body, c, width), " "+t.keyText(Key("any key", "close help"))
		}
		lines = slices.Concat([]string{t.header(c, width)}, body, []string{bar})
	}
	frame := strings.Join(Block(lines, width, height), "\n")
	if t.ascii != nil {
		return t.ascii.Replace(frame)
	}
	return frame
}

func (t *Theme) header(c Chrome, width int) string {
	left := t.Heading.Reverse(true).Render(" talwiz ") + " "
	if t.Simulated {
		left += t.Warn.Render("[simulated]") + " "
	}
	return text.Spread(left+t.Bold.Render(text.Clean(c.Title)), c.Status, width-1)
}

func (t *Theme) keyText(b key.Binding) string {
	return t.Accent.Render(b.Help().Key) + " " + t.Dim.Render(b.Help().Desc)
}

// keyBar drops the last keys that do not fit, but never the one for help.
func (t *Theme) keyBar(c Chrome, width int) string {
	help := t.keyText(Key("?", "help"))
	if c.Typing {
		help = t.keyText(Key("f1", "help"))
	}
	bar := " "
	for _, b := range c.Keys {
		if next := bar + t.keyText(b) + t.Dim.Render(" · "); b.Enabled() && ansi.StringWidth(next+help) <= width {
			bar = next
		}
	}
	return bar + help
}

// overlay lays the list of keys over the middle of a dimmed screen.
func (t *Theme) overlay(body []string, c Chrome, width int) []string {
	var rows [][]string
	onlyInBar := slices.DeleteFunc(slices.Clone(c.Keys), func(b key.Binding) bool {
		return slices.ContainsFunc(c.More, func(more key.Binding) bool { return more.Help().Key == b.Help().Key })
	})
	for _, b := range slices.Concat(onlyInBar, c.More, []key.Binding{Key("ctrl+z", "suspend")}) {
		if b.Enabled() {
			rows = append(rows, []string{t.Accent.Render(b.Help().Key), b.Help().Desc})
		}
	}
	const boxWidth = 56
	box := t.Pane(Pane{Title: "Keys", Width: boxWidth, Height: min(len(rows)+2, len(body)), Focused: true}, text.Columns(rows, 16))
	top, left := (len(body)-len(box))/2, (width-boxWidth)/2
	lines := make([]string, len(body))
	for i, line := range body {
		line = ansi.Strip(line)
		lines[i] = t.Dim.Render(line)
		if i >= top && i < top+len(box) {
			before := text.Fit(ansi.Truncate(line, left-1, ""), left)
			after := ansi.TruncateLeft(line, left+boxWidth+1, "")
			lines[i] = t.Dim.Render(before) + box[i-top] + " " + t.Dim.Render(after)
		}
	}
	return lines
}
