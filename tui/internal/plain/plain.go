// Package plain writes plans, progress, health and receipts as lines of text
// or as JSON, for pipes, logs and the scrollback.
package plain

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// Printer writes to one stream. It strips control characters from all text,
// since much of it comes from servers.
type Printer struct {
	W io.Writer
	// Width is where sentences wrap. Zero leaves them whole, so that a log can be searched.
	Width int
}

// Linef writes a line as it is.
func (p Printer) Linef(format string, args ...any) {
	// A run must not stop for a closed stream. Its owner sees the error.
	_, _ = io.WriteString(p.W, strings.TrimRight(clean(fmt.Sprintf(format, args...)), " ")+"\n")
}

// hang writes text after a prefix, and indents its further lines to match.
// Text that has lines of its own may hold commands, so it is never wrapped.
func (p Printer) hang(prefix, text string) {
	indent := ansi.StringWidth(prefix)
	lines := strings.Split(strings.TrimRight(clean(text), "\n"), "\n")
	if len(lines) == 1 && p.Width > indent {
		lines = fill(strings.Split(lines[0], " "), " ", p.Width-indent)
	}
	for _, line := range lines {
		p.Linef("%s%s", prefix, line)
		prefix = strings.Repeat(" ", indent)
	}
}

// fill joins words into lines of at most width cells, never splitting a word.
func fill(words []string, separator string, width int) []string {
	var lines []string
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && ansi.StringWidth(lines[last]+separator+word) <= width {
			lines[last] += separator + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// Table writes rows in aligned columns. The last column wraps.
func (p Printer) Table(indent string, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], ansi.StringWidth(clean(cell)))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row[:len(row)-1] {
			line += pad(cell, widths[i]+2)
		}
		p.hang(line, row[len(row)-1])
	}
}

// Problems writes each problem with its place and its fix.
func (p Printer) Problems(problems spec.Problems) {
	for _, problem := range problems {
		p.hang(string(problem.Severity)+": ", problem.String())
		if problem.Hint != "" {
			p.hang(" hint: ", problem.Hint)
		}
	}
}

// clean removes whatever could move the cursor or reorder text, except line ends.
func clean(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return r
		case r == '\t':
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(s, "?")))
}

func pad(s string, width int) string {
	s = strings.ReplaceAll(clean(s), "\n", " ")
	return s + strings.Repeat(" ", max(width-ansi.StringWidth(s), 0))
}

// Size describes a cluster by the roles of its nodes, as in "3 control planes, 2 workers".
func Size(roles []spec.Role) string {
	workers := 0
	for _, role := range roles {
		if role == spec.Worker {
			workers++
		}
	}
	size := theme.Count(len(roles)-workers, "control plane")
	if workers > 0 {
		size += ", " + theme.Count(workers, "worker")
	}
	return size
}

func duration(d time.Duration) string { return theme.Elapsed(d.Round(time.Second)) }

func symbol(state status.State) string {
	switch state {
	case status.OK:
		return "✓"
	case status.Failed:
		return "✗"
	case status.Warning:
		return "!"
	case status.Skipped:
		return "-"
	case status.Waiting:
		return "…"
	}
	return "○"
}
