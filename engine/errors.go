package engine

import (
	"github.com/talwiz/talwiz/engine/internal/cluster"
	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
)

// UntrustedError is a certificate that no known CA vouches for and that the
// spec does not pin. No credential was sent.
type UntrustedError = dial.UntrustedError

// ErrNoSpec says that the folder has no cluster.yaml.
var ErrNoSpec = cluster.ErrNoSpec

// Hint returns the fix that goes with an error, or "". A mistake in the spec
// or a patch is a spec.Problems error, which holds its own hints.
func Hint(err error) string { return hint.Of(err) }
