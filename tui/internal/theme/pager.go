package theme

import (
	"fmt"
	"regexp"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/talwiz/talwiz/tui/internal/text"
)

// Pager scrolls and searches lines in a pane. Its zero value is ready.
type Pager struct {
	// Follow keeps the last line in view, until the user scrolls up.
	Follow bool

	lines        []string
	offset, page int
	scrolled     bool
	search       Filter
	match        int  // which match is the current one
	seek         bool // the next draw brings it into view
}

// Typing reports whether a search is being typed.
func (p *Pager) Typing() bool { return p.search.Typing }

// Searching reports whether a search is being typed or shown.
func (p *Pager) Searching() bool { return p.search.Typing || p.search.Text != "" }

// ScrollTo puts a line at the top, for new content. A search carries over to it.
func (p *Pager) ScrollTo(line int) { p.offset, p.match, p.seek = line, 0, true }

// Update reports whether the key was the pager's.
func (p *Pager) Update(msg tea.KeyMsg) bool {
	if before := p.search.Text; p.search.Update(msg) {
		if p.search.Text != before {
			p.match, p.seek = 0, true
		}
		return true
	}
	switch k := msg.String(); {
	case k == "n" && p.Searching():
		p.match, p.seek = p.match+1, true
	case k == "N" && p.Searching():
		p.match, p.seek = p.match-1, true
	default:
		last := max(len(p.lines)-p.page, 0)
		offset := Move(k, p.offset, last+1, max(p.page-1, 1))
		if offset == p.offset {
			return false
		}
		p.offset, p.scrolled = offset, offset < last
	}
	return true
}

// Keys lists the pager's keys for the bar, and those only for the help.
func (p *Pager) Keys() (bar, more []key.Binding) {
	more = []key.Binding{Key("↑↓ j k", "scroll"), Key("pgup pgdn", "scroll a page"), Key("g G", "go to the top, the end")}
	switch {
	case p.search.Typing:
		return []key.Binding{Key("enter", "keep search"), Key("esc", "cancel")}, nil
	case p.Searching():
		return []key.Binding{Key("n N", "next, previous"), Key("esc", "clear search")}, more
	}
	return []key.Binding{Key("/", "search")}, more
}

// View draws the lines, which the caller has wrapped to the pane.
func (p *Pager) View(t *Theme, pane Pane, lines []string) []string {
	p.lines, p.page = lines, max(pane.Height-2, 1)
	pattern := regexp.MustCompile("(?i)" + regexp.QuoteMeta(p.search.Text))
	var matches []int
	for i := 0; p.search.Text != "" && i < len(lines); i++ {
		if pattern.MatchString(ansi.Strip(lines[i])) {
			matches = append(matches, i)
		}
	}
	if n := len(matches); n > 0 {
		p.match = (p.match%n + n) % n
		if line := matches[p.match]; p.seek && (line < p.offset || line >= p.offset+p.page) {
			p.offset, p.scrolled = line-p.page/3, true
		}
	}
	if p.Follow && !p.scrolled {
		p.offset = len(lines)
	}
	p.offset, p.seek = max(min(p.offset, len(lines)-p.page), 0), false
	shown := append([]string(nil), lines[p.offset:min(p.offset+p.page, len(lines))]...)
	for i, line := range matches {
		style := t.Inverse
		if i == p.match {
			style = t.Warn.Reverse(true).Bold(true)
		}
		if row := line - p.offset; row >= 0 && row < len(shown) {
			shown[row] = pattern.ReplaceAllStringFunc(ansi.Strip(shown[row]), func(s string) string { return style.Render(s) })
		}
	}
	switch {
	case len(matches) > 0:
		pane.Note = fmt.Sprintf("/%s · %d of %d", p.search.Text, p.match+1, len(matches))
	case p.search.Text != "":
		pane.Note = "/" + p.search.Text + " · no match"
	case p.search.Typing:
		pane.Note = "/ type to search"
	case len(lines) > p.page:
		pane.Note = fmt.Sprintf("%d–%d of %d", p.offset+1, p.offset+len(shown), len(lines))
	}
	return t.Pane(pane, shown)
}

// Filter is the text typed after a slash.
type Filter struct {
	Text   string
	Typing bool
}

// Update reports whether the key was the filter's. Arrows never are.
func (f *Filter) Update(msg tea.KeyMsg) bool {
	switch {
	case msg.Type == tea.KeyEsc && (f.Typing || f.Text != ""):
		*f = Filter{}
	case !f.Typing && msg.String() == "/":
		*f = Filter{Typing: true}
	case !f.Typing:
		return false
	case msg.Type == tea.KeyEnter:
		f.Typing = false
	case msg.Type == tea.KeyBackspace:
		runes := []rune(f.Text)
		f.Text = string(runes[:max(len(runes)-1, 0)])
	case msg.Type == tea.KeyRunes || msg.Type == tea.KeySpace:
		f.Text += text.Clean(string(msg.Runes))
	default:
		return false
	}
	return true
}
