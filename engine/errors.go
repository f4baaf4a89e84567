package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/spec"
)

// UntrustedError is a certificate that no known CA vouches for and that the
// spec does not pin. No credential was sent.
type UntrustedError struct {
	Host, Subject, Issuer, Fingerprint string
	Expires                            time.Time
	// Changed says that the spec pins another certificate.
	Changed bool
}

func (e *UntrustedError) Error() string {
	if e.Changed {
		return fmt.Sprintf("the certificate of %s is not the pinned one, so no credential was sent", e.Host)
	}
	return fmt.Sprintf("the certificate of %s is not trusted, so no credential was sent; it was issued by %s", e.Host, e.Issuer)
}

// public makes an error fit to leave the engine.
func (e *Engine) public(err error, name spec.Platform) error {
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		return e.scrubbed(problems)
	}
	if cause, ok := errors.AsType[*dial.UntrustedError](err); ok {
		cert := cause.Certificate
		untrusted := &UntrustedError{
			Host: cause.Host, Subject: cert.Subject.String(), Issuer: cert.Issuer.String(),
			Fingerprint: dial.Fingerprint(cert), Expires: cert.NotAfter, Changed: cause.Changed,
		}
		fix := cause.Hint()
		if kind, _ := kindOf(name); kind.URLVariable != "" { // only a server of the user's own can be pinned
			fix = fmt.Sprintf("if the server itself shows this fingerprint, write under %s: in %s\n  fingerprint: %q", name, spec.FileName, untrusted.Fingerprint)
		}
		return hint.Errorf(fix, "%w", untrusted)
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
