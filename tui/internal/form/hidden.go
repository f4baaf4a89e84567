package form

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// MaxSecret is the most bytes that are read for one secret.
const MaxSecret = 4 << 20

// Not every terminal marks a paste, so a line end is enter only if nothing
// follows it for a while. A paste of many lines gets longer, for slow links.
const (
	afterOneLine   = 500 * time.Millisecond
	afterManyLines = 1500 * time.Millisecond
)

var (
	errTooLong = Refusal{fmt.Sprintf("the paste is larger than %d MiB", MaxSecret>>20), "copy only the secret, and paste again"}
	errControl = Refusal{"the value holds an arrow key or another control character", "give it again; only backspace and ctrl+u can edit it"}
	errLines   = Refusal{"the paste has several lines, and this takes one", "copy only the secret, and paste again"}
)

// Hidden asks for a secret at a terminal. It reads in raw mode, since line
// mode cuts a long line and leaves a paste's further lines for the shell.
// x/term's and Bubbles' own password fields keep only one line as well.
type Hidden struct {
	Terminal *os.File
	// Out gets the prompt.
	Out io.Writer
	// MarkPastes asks the terminal for bracketed paste, with an escape sequence to Out.
	MarkPastes bool
}

// Read returns all that was typed or pasted, with the line end that finished
// it. After ctrl+c the error is context.Canceled.
func (h Hidden) Read(ctx context.Context, prompt string) ([]byte, error) {
	fd := int(h.Terminal.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	after := "\n"
	if h.MarkPastes {
		prompt, after = ansi.SetModeBracketedPaste+prompt, ansi.ResetModeBracketedPaste+after
	}
	defer func() {
		_ = term.Restore(fd, before) // fails only if the terminal is gone
		_, _ = io.WriteString(h.Out, after)
	}()
	keys, err := cancelreader.NewReader(h.Terminal)
	if err != nil {
		return nil, err
	}
	defer func() { _ = keys.Close() }()
	_, _ = io.WriteString(h.Out, prompt)
	return readHidden(ctx, keys)
}

func readHidden(ctx context.Context, keys cancelreader.CancelReader) ([]byte, error) {
	stop := func() { keys.Cancel() }
	defer context.AfterFunc(ctx, stop)()
	quiet := time.AfterFunc(afterOneLine, stop)
	defer quiet.Stop()
	quiet.Stop()

	var e hiddenEditor
	for chunk := make([]byte, 64<<10); ; {
		n, err := keys.Read(chunk)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, cancelreader.ErrCanceled):
			return e.result()
		case err != nil:
			return nil, err
		}
		quiet.Stop()
		for _, b := range chunk[:n] {
			e.take(b)
		}
		if e.finished() {
			quiet.Reset(e.pause())
		}
	}
}

// hiddenEditor turns a raw terminal's bytes into a value. After a refusal it
// goes on taking them, so that none is left for the shell.
type hiddenEditor struct {
	value []byte
	last  byte
	lines int
	// pasting says that a marked paste has begun, and pasted that one has just ended.
	pasting, pasted bool
	ended           bool
	err             error
}

func (e *hiddenEditor) take(b byte) {
	last, pasted := e.last, e.pasted
	e.last, e.pasted = b, false
	switch {
	case b == ansi.ETX:
		e.err = context.Canceled
	case e.err != nil:
	case b == '\n' && last == '\r':
	case b == '\r' || b == '\n':
		if !pasted || !e.atLineEnd() { // enter after a paste that ends its own line adds no empty one
			e.value = append(e.value, '\n')
			e.lines++
		}
	case e.pasting:
		e.add(b)
	case b == ansi.EOT:
		e.ended = true
	case b == ansi.NAK:
		e.value, e.lines = nil, 0
	case b == ansi.DEL || b == ansi.BS:
		_, size := utf8.DecodeLastRune(e.value)
		e.value = e.value[:len(e.value)-size]
	default:
		e.add(b)
	}
	if e.err == nil && len(e.value) > MaxSecret+len(ansi.BracketedPasteEnd) {
		e.err = errTooLong
	}
}

func (e *hiddenEditor) add(b byte) {
	e.value = append(e.value, b)
	if rest, ok := bytes.CutSuffix(e.value, []byte(ansi.BracketedPasteStart)); ok {
		e.value, e.pasting = rest, true
	} else if rest, ok := bytes.CutSuffix(e.value, []byte(ansi.BracketedPasteEnd)); ok {
		e.value, e.pasting, e.pasted = rest, false, true
	}
}

func (e *hiddenEditor) atLineEnd() bool { return bytes.HasSuffix(e.value, []byte("\n")) }

// finished reports whether the value is whole, unless more follows at once.
func (e *hiddenEditor) finished() bool { return e.err != nil || e.ended || !e.pasting && e.atLineEnd() }

func (e *hiddenEditor) pause() time.Duration {
	if e.lines > 1 && !e.pasted {
		return afterManyLines
	}
	return afterOneLine
}

func (e *hiddenEditor) result() ([]byte, error) {
	switch {
	case e.err != nil:
		return nil, e.err
	case bytes.ContainsFunc(e.value, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }):
		return nil, errControl
	}
	return e.value, nil
}

// checkOneLine refuses a secret that a one-line field would change.
func checkOneLine(secret string) error {
	switch secret = strings.TrimSpace(secret); {
	case strings.ContainsAny(secret, "\r\n"):
		return errLines
	case strings.ContainsFunc(secret, unicode.IsControl):
		return errControl
	}
	return nil
}
