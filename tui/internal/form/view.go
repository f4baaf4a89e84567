package form

import (
	"cmp"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/text"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// gutter is the room left of the questions, where a bar marks the focus.
const gutter = 3

// View draws the page in at most height lines. When room is short the code
// gives way, then the intro, then the other questions, so that an error can always be read.
func (f *Form) View(width, height int) []string {
	if width != f.width {
		f.width = width
		f.resetField()
	}
	t, margin := f.theme, strings.Repeat(" ", gutter)
	head := []string{margin + t.Bold.Render(text.Clean(f.page.Title))}
	if f.page.Intro != "" {
		head = append(head, text.Hang(margin, text.Wrap(f.page.Intro, width-gutter-1))...)
	}
	head = append(head, "")

	others := f.summaries(f.focus)
	before, after := others[:min(f.focus, len(others))], others[min(f.focus+1, len(others)):]
	if len(before) > 0 {
		before = append(slices.Clone(before), "")
	}
	if len(after) > 0 {
		after = append([]string{""}, after...)
	}
	focused := f.focused(height - len(head) - len(before) - len(after))
	if f.scroll = max(min(f.scroll, len(focused)-height), 0); len(focused) > height && height > 0 {
		shown := focused[f.scroll : f.scroll+height]
		if f.scroll+height < len(focused) {
			shown[height-1] = margin + t.Accent.Render("pgdn") + t.Dim.Render(" shows the rest")
		}
		return shown
	}
	if len(head)+len(before)+len(focused) > height {
		head = []string{head[0], ""}
	}
	lines := slices.Concat(head, before, focused)
	lines = append(lines[min(max(len(lines)-height, 0), len(head)+len(before)):], after...)
	return append(lines[:min(len(lines), height)], f.code(width, height-len(lines))...)
}

// code draws the page's shell lines whole or not at all, since a part of them would mislead.
func (f *Form) code(width, height int) []string {
	if f.page.Code == "" {
		return nil
	}
	lines := append([]string{"", f.theme.Dim.Render(f.page.CodeTitle)}, theme.Paint(f.theme.Literal, text.WrapShell(f.page.Code, width-gutter))...)
	if len(lines) > height+1 {
		return nil
	}
	return text.Hang(strings.Repeat(" ", gutter), lines[max(len(lines)-height, 0):])
}

// Answers draws the page with every question answered, for while the answers are acted on.
func (f *Form) Answers(width, height int) []string {
	lines := append([]string{strings.Repeat(" ", gutter) + f.theme.Bold.Render(text.Clean(f.page.Title)), ""}, f.summaries(len(f.page.Questions))...)
	return theme.Block(lines, width, min(len(lines), height))
}

// summaries gives each question one line, and ticks the first answered of them.
func (f *Form) summaries(answered int) []string {
	var rows [][]string
	for i, q := range f.page.Questions {
		mark, answer := " ", q.answer()
		if answer == "" {
			answer = f.theme.Dim.Render(cmp.Or(q.Placeholder, "none"))
		}
		if i < answered {
			mark = f.theme.Mark(status.OK)
		}
		rows = append(rows, []string{" " + mark + " " + f.theme.Dim.Render(text.Clean(q.Title)), answer})
	}
	return text.Columns(rows, 32)
}

// focused draws the question in focus. A long list shrinks towards height.
func (f *Form) focused(height int) []string {
	t, q, width := f.theme, f.question(), f.width-gutter-1
	var above, below []string
	if q.Help != "" {
		above = theme.Paint(t.Dim, text.Wrap(q.Help, width))
	}
	if q.Header != "" {
		above = append(above, strings.Repeat(" ", optionIndent(q))+t.Dim.Render(q.table(t.Dim.Render)[0]))
	}
	switch {
	case f.problem != nil:
		below = t.Error(f.problem, width)
	case f.warning != "":
		below = t.Problem(status.Warning, f.warning, "", width)
	case q.Note != "":
		for line := range strings.Lines(q.Note) {
			if warning, ok := strings.CutPrefix(line, "! "); ok {
				below = append(below, t.Problem(status.Warning, warning, "", width)...)
			} else {
				below = append(below, text.Hang("  ", theme.Paint(t.Dim, text.Wrap(line, width-2)))...)
			}
		}
	}
	if detail := f.field.detail(q, width-2); detail != nil && below == nil {
		below = append([]string{""}, text.Hang("  ", detail)...)
	}
	input, position := f.field.lines(max(height-1-len(above)-len(below), 4))
	if f.filter.Typing || f.filter.Text != "" {
		position = strings.TrimSpace("/" + f.filter.Text + "  " + position)
	}
	lines := slices.Concat([]string{t.Heading.Render(text.Clean(q.Title)) + "  " + t.Dim.Render(position)}, above, input, below)
	if q.Title == "" {
		lines = lines[1:]
	}
	for i, line := range lines {
		lines[i] = " " + t.Accent.Render("┃") + " " + line
	}
	return lines
}
