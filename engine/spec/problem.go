package spec

import (
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a problem stops the run.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is one mistake or risk, with where it is and how to fix it.
type Problem struct {
	Severity Severity `json:"severity"`
	// Message gives the cause, and Hint the fix, which may take several lines.
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	// Path is the key concerned, as in "pools[0].nodes[1].address".
	Path string `json:"path,omitempty"`
	// File and Line are zero where they are not known. Lines count from 1.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// String gives "file:line: message", without the hint.
func (p Problem) String() string {
	switch {
	case p.File == "":
		return p.Message
	case p.Line == 0:
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Problems is a list of findings. As an error it means that the spec, or a file
// it names, is wrong.
type Problems []Problem

// Error lists each problem with its hint.
func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps {
		if p.Severity == Warning {
			lines = append(lines, "warning: "+p.String())
		} else {
			lines = append(lines, p.String())
		}
		if p.Hint != "" {
			lines = append(lines, "  hint: "+strings.ReplaceAll(p.Hint, "\n", "\n        "))
		}
	}
	return strings.Join(lines, "\n")
}

// Failed reports whether any problem is more than a warning.
func (ps Problems) Failed() bool {
	return slices.ContainsFunc(ps, func(p Problem) bool { return p.Severity == Error })
}

// Err returns the list as an error if it Failed, and nil otherwise.
func (ps Problems) Err() error {
	if ps.Failed() {
		return ps
	}
	return nil
}

// Refuse adds an error about the key at path, unless the list already says the same.
func (ps *Problems) Refuse(path, hint, format string, args ...any) {
	ps.add(Problem{Severity: Error, Path: path, Hint: hint, Message: fmt.Sprintf(format, args...)})
}

// Warn adds a warning about the key at path, unless the list already says the same.
func (ps *Problems) Warn(path, hint, format string, args ...any) {
	ps.add(Problem{Severity: Warning, Path: path, Hint: hint, Message: fmt.Sprintf(format, args...)})
}

// add drops repeats, which arise when every node inherits one wrong setting.
func (ps *Problems) add(p Problem) {
	if !slices.Contains(*ps, p) {
		*ps = append(*ps, p)
	}
}
