// Package text makes words from anywhere safe to print, and lays them out in a terminal's cells.
package text

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// CleanLines makes text from elsewhere safe to print: no escape sequences,
// direction overrides, or control characters other than line ends.
func CleanLines(s string) string {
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

// Clean is CleanLines for text that must stay on one line.
func Clean(s string) string { return strings.ReplaceAll(CleanLines(s), "\n", " ") }

// Fill joins words into lines of at most width cells, never splitting a word.
func Fill(words []string, separator string, width int) []string {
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

// Wrap cleans unstyled text and breaks it into lines of at most width cells.
// It keeps each line's indentation.
func Wrap(s string, width int) []string {
	var lines []string
	for line := range strings.SplitSeq(strings.TrimRight(s, "\n"), "\n") {
		line = Clean(line)
		text := strings.TrimLeft(line, " ")
		indent := strings.Repeat(" ", max(min(len(line)-len(text), width/2), 0))
		lines = append(lines, Hang(indent, wrapWords(text, max(width-len(indent), 2)))...)
	}
	return lines
}

// wrapWords breaks only at spaces where it can, unlike ansi.Wrap, which would
// split names such as worker-1 at the hyphen.
func wrapWords(text string, width int) []string {
	var lines []string
	for ansi.StringWidth(text) > width {
		head := ansi.Truncate(text, width, "")
		if space := strings.LastIndex(head, " "); space > 0 && text[len(head)] != ' ' {
			head = head[:space]
		}
		if head == "" {
			break
		}
		lines, text = append(lines, head), strings.TrimLeft(text[len(head):], " ")
	}
	return append(lines, text)
}

// Hang puts a prefix before the first line and indents the others to match.
func Hang(prefix string, lines []string) []string {
	hung := make([]string, len(lines))
	for i, line := range lines {
		hung[i] = prefix + line
		if i == 0 {
			prefix = strings.Repeat(" ", ansi.StringWidth(prefix))
		}
	}
	return hung
}

// Cut shortens a line to at most width cells.
func Cut(s string, width int) string { return ansi.Truncate(s, max(width, 0), "…") }

// Shorten cuts an unstyled name in the middle, since names often differ only at the end.
func Shorten(name string, width int) string {
	over, tail := ansi.StringWidth(name)-width, width/3
	if over <= 0 {
		return name
	}
	return Cut(name, width-tail) + ansi.TruncateLeft(name, over+width-tail, "")
}

// Fit cuts or pads a line to exactly width cells.
func Fit(s string, width int) string {
	w := ansi.StringWidth(s)
	if w > width {
		s = Cut(s, width)
		w = ansi.StringWidth(s)
	}
	return s + strings.Repeat(" ", max(width-w, 0))
}

// Spread puts left and right at the two ends of a line. Left gives way.
func Spread(left, right string, width int) string {
	if right == "" {
		return Fit(left, width)
	}
	return Fit(left, width-ansi.StringWidth(right)-1) + " " + right
}

// Columns aligns rows of cells two spaces apart. No column but the last grows
// past limit, and an empty one takes no room.
func Columns(rows [][]string, limit int) []string {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(ansi.StringWidth(cell), limit))
		}
	}
	lines := make([]string, len(rows))
	for r, row := range rows {
		for i, cell := range row {
			if i == len(row)-1 {
				lines[r] += cell
			} else if widths[i] > 0 {
				lines[r] += Fit(cell, widths[i]) + "  "
			}
		}
	}
	return lines
}

// Elapsed writes a duration as "9s", "1m 12s", "3h 05m" or "4d 02h".
func Elapsed(d time.Duration) string {
	switch s := max(int(d.Seconds()), 0); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm %02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh %02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd %02dh", s/86400, s/3600%24)
	}
}

// Count writes "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
