package form

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/talwiz/talwiz/tui/internal/theme"
)

// ErrNoInput means that the input ended before the questions did.
var ErrNoInput = errors.New("the input ended before every question was answered")

// Prompter asks pages as plain lines, with no redrawing, for screen readers and
// dumb terminals. An empty reply keeps the default, "-" clears it, and "<" goes back.
type Prompter struct {
	// Stop, once closed, makes Ask return context.Canceled.
	Stop <-chan struct{}

	in     io.Reader
	reader *bufio.Reader
	out    io.Writer
}

// NewPrompter returns a prompter. Use one for a whole session: it reads ahead.
func NewPrompter(in io.Reader, out io.Writer) *Prompter {
	return &Prompter{in: in, reader: bufio.NewReader(in), out: out}
}

// Say prints text, unless it is empty.
func (p *Prompter) Say(text string) {
	for line := range strings.Lines(text) {
		_, _ = fmt.Fprintln(p.out, theme.Clean(strings.TrimRight(line, "\n")))
	}
}

// Refuse prints an error and its fix.
func (p *Prompter) Refuse(err error) {
	p.Say("error: " + err.Error())
	if hint := theme.Hint(err); hint != "" {
		p.Say("hint: " + hint)
	}
}

// Ask asks a page's questions until each has an answer that passes its check.
func (p *Prompter) Ask(build func() Page) (Result, error) {
	page := build()
	if page.Title != "" {
		p.Say("\n" + page.Title)
	}
	p.Say(page.Intro)
	if page.Code != "" {
		p.Say(page.CodeTitle + "\n" + page.Code)
	}
	for i := 0; i < len(page.Questions); page = build() {
		q := page.Questions[i]
		reply, err := p.prompt(q)
		if err != nil {
			return Editing, err
		}
		if reply == "<" {
			if i--; i < 0 {
				return Back, nil
			}
			continue
		}
		if err = q.take(reply); err == nil {
			err = q.check()
		}
		if err != nil {
			p.Refuse(err)
			continue
		}
		i++
	}
	return Done, nil
}

func (p *Prompter) prompt(q Question) (string, error) {
	table := q.table(func(cell ...string) string { return cell[0] })
	if len(q.Options) > 0 { // a list is heard before its prompt, so it needs its own title
		p.Say("\n" + q.Title)
	}
	p.Say(q.stale())
	p.Say(q.Help)
	if q.Header != "" {
		p.Say("     " + table[0])
	}
	for i, row := range table[1:] {
		p.Say(fmt.Sprintf("%3d. %s", i+1, row))
	}
	p.Say(q.Note)
	title, answer := theme.Clean(q.Title), q.answer()
	if q.Values != nil {
		title += " (numbers, or - for none)"
	}
	if answer == "" {
		answer = q.Placeholder
	}
	if answer != "" {
		title += " [" + answer + "]"
	}
	_, _ = fmt.Fprint(p.out, title+": ")
	return p.read(q.Secret)
}

// read waits for a line. A read from a terminal cannot be cancelled, so after
// Stop it is left to end with the process.
func (p *Prompter) read(secret bool) (string, error) {
	read, restore := func() (string, error) { return p.reader.ReadString('\n') }, func() {}
	if file, ok := p.in.(*os.File); ok && secret && p.reader.Buffered() == 0 {
		fd := int(file.Fd())
		if state, err := term.GetState(fd); err == nil {
			defer p.Say("\n")
			restore = func() { _ = term.Restore(fd, state) }
			read = func() (string, error) {
				line, err := term.ReadPassword(fd)
				return string(line), err
			}
		}
	}
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case <-p.Stop:
		restore()
		p.Say("\n")
		return "", context.Canceled
	case err := <-done:
		if errors.Is(err, io.EOF) {
			if err = nil; line == "" {
				err = ErrNoInput
			}
		}
		return strings.TrimSpace(theme.Clean(line)), err
	}
}

// take stores a typed reply. Options are named by value, label or number.
func (q Question) take(reply string) error {
	if reply == "" {
		return nil
	}
	if q.Values == nil && len(q.Options) == 0 {
		if reply == "-" {
			reply = ""
		}
		q.set(reply)
		return nil
	}
	words := []string{reply} // a name may hold spaces
	if q.named(reply) < 0 {
		words = strings.Fields(strings.ReplaceAll(reply, ",", " "))
	}
	var chosen []int
	for _, word := range words {
		i := q.named(word)
		if n, err := strconv.Atoi(word); i < 0 && err == nil && n >= 1 && n <= len(q.Options) {
			i = n - 1
		}
		if i < 0 && (word != "-" || q.Values == nil) {
			return Refusal{fmt.Sprintf("%q is not one of the choices", word), fmt.Sprintf("give a number from 1 to %d", len(q.Options))}
		}
		chosen = append(chosen, i)
	}
	switch {
	case q.Values != nil:
		q.setAll(func(i int) bool { return slices.Contains(chosen, i) })
	case len(chosen) != 1:
		return errors.New("choose one")
	default:
		q.set(q.Options[chosen[0]].Value)
	}
	return nil
}

// named finds the option that a person means by a word, or returns -1.
func (q Question) named(word string) int {
	if i := q.index(word); i >= 0 {
		return i
	}
	return slices.IndexFunc(q.Options, func(o Option) bool {
		return strings.EqualFold(o.Value, word) || strings.EqualFold(strings.TrimSpace(o.label()), word)
	})
}
