package cluster

import (
	"errors"
	"fmt"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/spec"
)

// Public makes an error fit to leave the engine.
func (e *Env) Public(err error, name spec.Platform) error {
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		return e.Scrubbed(problems)
	}
	if cause, ok := errors.AsType[*dial.UntrustedError](err); ok {
		fix := cause.Hint()
		if kind, _ := e.Kind(name); kind.URLVariable != "" { // only a server of the user's own can be pinned
			const pin = "if the server itself shows this fingerprint, write under %s: in %s\n  fingerprint: %q"
			fix = fmt.Sprintf(pin, name, spec.FileName, cause.Fingerprint())
		}
		return hint.Errorf(fix, "%w; it was issued by %s, and no credential was sent", cause, cause.Certificate.Issuer)
	}
	return e.Scrub.Error(err)
}

// Scrubbed hides secrets in problems, which can quote the files that were read.
func (e *Env) Scrubbed(problems spec.Problems) spec.Problems {
	clean := make(spec.Problems, len(problems))
	for i, p := range problems {
		p.Message, p.Hint = e.Scrub.Text(p.Message), e.Scrub.Text(p.Hint)
		clean[i] = p
	}
	return clean
}
