package form

import (
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// pasteGap is the longest pause between two keys of one paste. No hand is that quick.
const pasteGap = 40 * time.Millisecond

// pasteGuard follows a paste that the terminal does not mark. Its line ends
// arrive as enter, so its further lines would answer the next questions.
type pasteGuard struct {
	// secret is the question that enter has just left.
	secret int
	// until is how long a key still belongs to the paste.
	until    time.Time
	dropping bool
}

// refusesPaste keeps a secret's field from taking part of a paste, and reports whether it used up the key.
func (f *Form) refusesPaste(msg tea.KeyMsg) bool {
	g, now := &f.paste, time.Now()
	following := now.Before(g.until)
	switch {
	case following && g.dropping:
		g.until = now.Add(afterOneLine)
		return true
	case following && msg.Type == tea.KeyRunes && !msg.Paste:
		f.focus = g.secret
		f.question().set("")
		f.focusOn(g.secret)
		f.problem = errLines
		g.until, g.dropping = now.Add(afterOneLine), true
		return true
	case following && msg.Type < 0 && msg.Type != tea.KeyRunes && msg.Type != tea.KeySpace: // no paste holds an arrow or a function key
		*g = pasteGuard{}
	case !f.question().Secret:
	case msg.Paste:
		f.problem = checkOneLine(string(msg.Runes))
		return f.problem != nil
	case msg.Type == tea.KeyEnter || msg.Type == tea.KeyCtrlJ:
		if *f.question().Value != "" {
			*g = pasteGuard{secret: f.focus, until: now.Add(pasteGap)}
		}
	}
	return false
}
