package engine

import (
	"errors"
	"fmt"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/spec"
)

// UntrustedError is a certificate that no known CA vouches for and that the
// spec does not pin. No credential was sent.
type UntrustedError = dial.UntrustedError

// public makes an error fit to leave the engine.
func (e *Engine) public(err error, name spec.Platform) error {
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		return e.scrubbed(problems)
	}
	if cause, ok := errors.AsType[*dial.UntrustedError](err); ok {
		fix := cause.Hint()
		if kind, _ := kindOf(name); kind.URLVariable != "" { // only a server of the user's own can be pinned
			const pin = "if the server itself shows this fingerprint, write under %s: in %s\n  fingerprint: %q"
			fix = fmt.Sprintf(pin, name, spec.FileName, cause.Fingerprint())
		}
		return hint.Errorf(fix, "%w; it was issued by %s, and no credential was sent", cause, cause.Certificate.Issuer)
	}
	return e.scrub.Error(err)
}

// ErrNoSpec says that the folder has no cluster.yaml.
var ErrNoSpec = errors.New("there is no " + spec.FileName)

// Hint returns the fix that goes with an error, or "". A mistake in the spec
// or a patch is a spec.Problems error, which holds its own hints.
func Hint(err error) string { return hint.Of(err) }

// scrubbed hides secrets in problems, which can quote the files that were read.
func (e *Engine) scrubbed(problems spec.Problems) spec.Problems {
	clean := make(spec.Problems, len(problems))
	for i, p := range problems {
		p.Message, p.Hint = e.scrub.Text(p.Message), e.scrub.Text(p.Hint)
		clean[i] = p
	}
	return clean
}
