package theme_test

import (
	"regexp"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// sampler is a screen that uses every symbol and style.
type sampler struct{ t *theme.Theme }

func (sampler) Update(tea.Msg) tea.Cmd { return nil }

func (sampler) Chrome() theme.Chrome { return theme.Chrome{Title: "a · b"} }

func (s sampler) View(width, _ int) []string {
	lines := []string{s.t.Bar(s.t.Good, 2, 4), strings.Repeat("long ", 50)}
	for _, state := range []status.State{status.OK, status.Failed, status.Warning, status.Waiting, status.Skipped, status.Pending} {
		lines = append(lines, s.t.Problem(state, "message", "", width)...)
	}
	return s.t.Pane(theme.Pane{Title: "pane", Width: width, Height: 12, Focused: true}, lines)
}

func frame(variable, value string, width, height int) string {
	t := theme.New(func(name string) string { return map[string]string{variable: value}[name] })
	return t.Frame(sampler{t}, width, height, false)
}

func TestNoColor(t *testing.T) {
	colour := regexp.MustCompile(`\x1b\[([0-9]+;)*[349][0-9][;m]`)
	if !colour.MatchString(frame("", "", 80, 24)) || colour.MatchString(frame("NO_COLOR", "1", 80, 24)) {
		t.Error("colour should be there without NO_COLOR, and only then")
	}
}

func TestASCII(t *testing.T) {
	other := regexp.MustCompile(`[^\x00-\x7f]`)
	for _, env := range [][2]string{{"LANG", "C"}, {"LC_ALL", "de_DE.ISO-8859-1"}, {"TALWIZ_ASCII", "1"}} {
		if found := other.FindAllString(frame(env[0], env[1], 80, 24), -1); found != nil {
			t.Errorf("with %v: %q", env, found)
		}
	}
	if !other.MatchString(frame("LANG", "en_GB.UTF-8", 80, 24)) {
		t.Error("a UTF-8 terminal got ASCII")
	}
}

func TestAFrameFillsAnyTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width, height := rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 60).Draw(t, "height")
		lines := strings.Split(frame("", "", width, height), "\n")
		for _, line := range lines {
			if len(lines) != height || ansi.StringWidth(line) != width {
				t.Fatalf("%d lines, one of them %q", len(lines), line)
			}
		}
	})
}
