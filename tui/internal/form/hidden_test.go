package form

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muesli/cancelreader"
)

// keyboard is a terminal's input, in the bursts that a test sends.
type keyboard struct{ *io.PipeReader }

func (k keyboard) Cancel() bool { return k.Close() == nil }

func (k keyboard) Read(p []byte) (int, error) {
	n, err := k.PipeReader.Read(p)
	if errors.Is(err, io.ErrClosedPipe) {
		err = cancelreader.ErrCanceled
	}
	return n, err
}

func TestAHiddenValueArrivesWholeOrIsRefused(t *testing.T) {
	const start, end, soon, later = "\x1b[200~", "\x1b[201~", 300 * time.Millisecond, time.Minute
	long := strings.Repeat("x", 6000)
	for name, c := range map[string]struct {
		bursts []string
		gap    time.Duration
		want   string
		err    error
	}{
		"typed":                  {[]string{"ab", "c", "\r"}, later, "abc\n", nil},
		"corrected":              {[]string{"no\x15aé\x7fb\bc\r"}, 0, "ac\n", nil},
		"ended by ctrl+d":        {[]string{"abc\x04"}, 0, "abc", nil},
		"a long line":            {[]string{long + "\r"}, 0, long + "\n", nil},
		"unmarked lines":         {[]string{"a\r", "\tb\r", "\nc\n"}, soon, "a\n\tb\nc\n", nil},
		"unmarked, then enter":   {[]string{"a\rb", "\r"}, later, "a\nb\n", nil},
		"marked and slow":        {[]string{start + "a\r", "b\r\x1b[20", "1~"}, later, "a\nb\n", nil},
		"marked, then enter":     {[]string{start + "a\rb" + end, "\r"}, later, "a\nb\n", nil},
		"marked, a second enter": {[]string{start + "a\r" + end, "\r"}, soon, "a\n", nil},
		"an arrow key":           {[]string{"ab\x1b[Dc\r"}, 0, "", errControl},
		"ctrl+c":                 {[]string{start + "ab", "\x03"}, later, "", context.Canceled},
		"too much":               {[]string{strings.Repeat("x", MaxSecret+100), "rest\r"}, soon, "", errTooLong},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				keys, typist := io.Pipe()
				left := make(chan error)
				go func() {
					var errs error
					for _, burst := range c.bursts {
						time.Sleep(c.gap)
						_, err := io.WriteString(typist, burst)
						errs = errors.Join(errs, err)
					}
					left <- errs
				}()
				got, err := readHidden(t.Context(), keyboard{keys})
				if string(got) != c.want || !errors.Is(err, c.err) {
					t.Errorf("got %.40q, %v; want %.40q, %v", got, err, c.want, c.err)
				}
				if <-left != nil {
					t.Error("some input was left for the shell")
				}
			})
		})
	}
}
