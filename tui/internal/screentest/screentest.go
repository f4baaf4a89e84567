// Package screentest drives screens in tests and compares them with golden
// files, which go test -update rewrites.
package screentest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/exp/golden"

	"github.com/talwiz/talwiz/tui/internal/job"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// Now is the time on the clock of Theme.
func Now() time.Time { return time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC) }

// Theme returns the usual theme with a stopped clock.
func Theme() *theme.Theme {
	t := theme.New(func(string) string { return "" })
	t.Now = Now
	return t
}

// Key returns the key of that name, such as "enter", or else the name as typed text.
func Key(name string) tea.KeyMsg {
	if name == "space" {
		return tea.KeyMsg{Type: tea.KeySpace, Runes: []rune(" ")}
	}
	for k := tea.KeyF20; k <= tea.KeyBackspace; k++ {
		if k != tea.KeyRunes && k.String() == name {
			return tea.KeyMsg{Type: k}
		}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}

// Press sends keys, drawing before each and finishing the jobs that each starts.
func Press(s theme.Screen, keys ...string) {
	for _, name := range keys {
		s.View(theme.MinWidth, theme.MinHeight-2)
		Settle(s.Update(Key(name)))
	}
}

// Settle runs a command and the jobs that follow from it.
func Settle(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	switch msg := cmd().(type) {
	case job.Finish:
		Settle(msg())
	case job.Panic:
		panic(msg.Err)
	case tea.BatchMsg:
		for _, cmd := range msg {
			Settle(cmd)
		}
	}
}

// Text returns what a screen shows at 80x24, without styles.
func Text(th *theme.Theme, s theme.Screen) string {
	return ansi.Strip(th.Frame(s, theme.MinWidth, theme.MinHeight, false))
}

// Shows fails the test unless the screen shows each text at 80x24.
func Shows(t *testing.T, th *theme.Theme, s theme.Screen, texts ...string) {
	t.Helper()
	for _, want := range texts {
		if got := Text(th, s); !strings.Contains(got, want) {
			t.Fatalf("the screen does not show %q:\n%s", want, got)
		}
	}
}

// Golden compares a screen at 80x24 and 120x40 with testdata/<test>/<name>.golden,
// and checks that it fits without the frame having to cut lines off.
func Golden(t *testing.T, name string, th *theme.Theme, s theme.Screen) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		var out strings.Builder
		for _, size := range [][2]int{{80, 24}, {120, 40}} {
			width, height := size[0], size[1]
			if n := len(s.View(width, height-2)); n > height-2 {
				t.Errorf("at %dx%d the screen draws %d lines, and has room for %d", width, height, n, height-2)
			}
			fmt.Fprintf(&out, "=== %dx%d\n", width, height)
			for line := range strings.SplitSeq(ansi.Strip(th.Frame(s, width, height, false)), "\n") {
				if w := ansi.StringWidth(line); w != width {
					t.Errorf("at %dx%d this line is %d wide: %q", width, height, w, line)
				}
				out.WriteString(strings.TrimRight(line, " ") + "\n")
			}
		}
		golden.RequireEqual(t, []byte(out.String()))
	})
}
