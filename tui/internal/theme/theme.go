// Package theme is what all screens share: styles, symbols, panes, key help and
// the frame around them.
package theme

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/text"
)

// Tick is how often a busy screen is drawn again.
const Tick = 100 * time.Millisecond

// Theme uses the terminal's own 16 colours and background, so it suits light
// and dark terminals without asking which this is.
type Theme struct {
	Plain, Bold, Dim, Accent, Heading, Good, Warn, Bad, Literal, Inverse lipgloss.Style
	// Now is the clock behind spinners and elapsed times.
	Now func() time.Time
	// Simulated labels every screen as part of the demo.
	Simulated bool

	ascii *strings.Replacer
}

// New reads NO_COLOR, TALWIZ_ASCII and the locale from the environment.
func New(getenv func(string) string) *Theme {
	// NO_COLOR keeps bold and reverse video, without which there is no cursor.
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI)
	plain := renderer.NewStyle()
	colour := func(code string) lipgloss.Style {
		if getenv("NO_COLOR") != "" {
			return plain
		}
		return plain.Foreground(lipgloss.Color(code))
	}
	t := &Theme{
		Plain: plain, Bold: plain.Bold(true), Dim: plain.Faint(true), Inverse: plain.Reverse(true),
		Accent: colour("6"), Heading: colour("6").Bold(true),
		Good: colour("2"), Warn: colour("3"), Bad: colour("1"), Literal: colour("5"),
		Now: time.Now,
	}
	if getenv("TALWIZ_ASCII") != "" || !usesUTF8(getenv) {
		t.ascii = asciiSymbols()
	}
	return t
}

// usesUTF8 assumes yes when no locale is set, as in containers and on Windows.
func usesUTF8(getenv func(string) string) bool {
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG"), "utf8"))
	return strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8")
}

const spinner = "⠋⠙⠹⠸⠼⠴⠦⠧"

// asciiSymbols swaps each symbol for one character, so layouts stay as measured.
func asciiSymbols() *strings.Replacer {
	from := []rune("✓✗●○·…■□─│┃╭╮╰╯↑↓←→▸▾›•×–▁▂▃▄▅▆▇█" + spinner)
	to := []rune(`+x*o-~#.-||++++^v<>>v>*x-__..::##` + `|/-\|/-\`)
	var pairs []string
	for i := range from {
		pairs = append(pairs, string(from[i]), string(to[i]))
	}
	return strings.NewReplacer(pairs...)
}

// Spinner returns the spinner's present frame.
func (t *Theme) Spinner() string {
	frames := []rune(spinner)
	return t.Accent.Render(string(frames[uint64(t.Now().UnixMilli()/Tick.Milliseconds())%uint64(len(frames))]))
}

// Mark returns a state's symbol, one cell wide.
func (t *Theme) Mark(state status.State) string {
	switch state {
	case status.OK:
		return t.Good.Render("✓")
	case status.Failed:
		return t.Bad.Render("✗")
	case status.Warning:
		return t.Warn.Render("!")
	case status.Waiting:
		return t.Spinner()
	case status.Skipped:
		return t.Dim.Render("–")
	}
	return t.Dim.Render("○")
}

// Bar draws done of total cells filled.
func (t *Theme) Bar(style lipgloss.Style, done, total int) string {
	done = max(0, min(done, total))
	return style.Render(strings.Repeat("■", done)) + t.Dim.Render(strings.Repeat("□", total-done))
}

// Problem draws a message under its state's symbol, then the fix if there is one.
func (t *Theme) Problem(state status.State, message, hint string, width int) []string {
	lines := text.Hang(t.Mark(state)+" ", text.Wrap(message, width-2))
	if hint == "" {
		return lines
	}
	// What follows a line that ends in a colon is commands to copy.
	words, commands, found := strings.Cut(hint, ":\n")
	if found {
		words += ":"
	}
	lines = append(lines, text.Hang("  "+t.Accent.Render("hint:")+" ", text.Wrap(words, width-8))...)
	return append(lines, text.Hang("  ", Paint(t.Literal, text.WrapShell(commands, width-2)))...)
}

// Error draws an error with its hint, or each of a list of problems with its own.
func (t *Theme) Error(err error, width int) []string {
	problems, ok := errors.AsType[spec.Problems](err)
	if !ok {
		return t.Problem(status.Failed, err.Error(), Hint(err), width)
	}
	var lines []string
	for _, p := range problems {
		state := status.Failed
		if p.Severity == spec.Warning {
			state = status.Warning
		}
		lines = append(lines, t.Problem(state, p.String(), p.Hint, width)...)
	}
	return lines
}

// Paint styles each line.
func Paint(style lipgloss.Style, lines []string) []string {
	painted := make([]string, len(lines))
	for i, line := range lines {
		painted[i] = style.Render(line)
	}
	return painted
}

// Hint returns the fix that an error carries, or "".
func Hint(err error) string {
	var h interface{ Hint() string }
	if errors.As(err, &h) {
		return h.Hint()
	}
	return ""
}
