// Package hint attaches the fix to an error.
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	fix string
}

func (h hinted) Unwrap() error { return h.error }
func (h hinted) Hint() string  { return h.fix }

// Errorf is fmt.Errorf with a fix to show below the message.
func Errorf(fix, format string, args ...any) error {
	return hinted{fmt.Errorf(format, args...), fix}
}

// Of returns the outermost fix in an error's chain, or "".
func Of(err error) string {
	var h interface{ Hint() string }
	if errors.As(err, &h) {
		return h.Hint()
	}
	return ""
}
