package theme

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/talwiz/talwiz/tui/internal/text"
)

// Pane is a bordered box. Its content has Width-4 columns and Height-2 rows.
type Pane struct {
	// Title goes in the top border, and Note in the bottom one.
	Title, Note   string
	Width, Height int
	Focused       bool
}

// Pane draws lines in a box, cutting what does not fit.
func (t *Theme) Pane(p Pane, lines []string) []string {
	border, title := t.Dim, t.Bold
	if p.Focused {
		border, title = t.Accent, t.Heading
	}
	label := func(s string) (string, string) {
		if s != "" {
			s = " " + text.Cut(s, p.Width-6) + " "
		}
		return s, strings.Repeat("─", max(p.Width-3-ansi.StringWidth(s), 0))
	}
	caption, rule := label(text.Clean(p.Title))
	box := []string{border.Render("╭─") + title.Render(caption) + border.Render(rule+"╮")}
	side := border.Render("│")
	for _, line := range Block(lines, p.Width-4, p.Height-2) {
		box = append(box, side+" "+line+" "+side)
	}
	caption, rule = label(p.Note)
	return append(box, border.Render("╰"+rule)+t.Dim.Render(caption)+border.Render("─╯"))
}

// Block cuts or pads lines to exactly width by height.
func Block(lines []string, width, height int) []string {
	block := make([]string, max(height, 0))
	for i := range block {
		if i < len(lines) {
			block[i] = lines[i]
		}
		block[i] = text.Fit(block[i], width)
	}
	return block
}

// Beside joins panes or blocks of one height from left to right.
func Beside(blocks ...[]string) []string {
	lines := make([]string, len(blocks[0]))
	for _, block := range blocks {
		for i := range min(len(lines), len(block)) {
			lines[i] += block[i]
		}
	}
	return lines
}

// Window picks the height rows of total to show so that the cursor stays near the middle.
func Window(total, cursor, height int) (from, to int) {
	from = max(min(cursor-height/2, total-height), 0)
	return from, min(from+max(height, 0), total)
}

// Position writes "3 of 50" for a list that scrolls, and nothing for one that fits.
func Position(total, cursor, height int) string {
	if total <= height {
		return ""
	}
	return fmt.Sprintf("%d of %d", cursor+1, total)
}

// Move returns where a key takes the cursor in a list of total rows.
func Move(key string, cursor, total, page int) int {
	switch key {
	case "up", "k":
		cursor--
	case "down", "j":
		cursor++
	case "pgup", "ctrl+u":
		cursor -= page
	case "pgdown", "ctrl+d", " ":
		cursor += page
	case "home", "g":
		cursor = 0
	case "end", "G":
		cursor = total
	}
	return max(min(cursor, total-1), 0)
}
