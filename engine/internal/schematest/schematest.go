// Package schematest finds the vendors' published API schemas, which are not ours to ship.
package schematest

import (
	"os"
	"path/filepath"
	"testing"
)

const variable = "TALWIZ_CONFORMANCE_DIR"

// Path says where a schema is, if they are AtHand.
func Path(name string) string { return filepath.Join(os.Getenv(variable), "schemas", name) }

// AtHand reports whether there are schemas. If not, the test goes on, with a skipped subtest to show what it lacks.
func AtHand(t *testing.T) bool {
	t.Helper()
	if os.Getenv(variable) != "" {
		return true
	}
	t.Run("published schema", func(t *testing.T) { t.Skip(variable + " is not set, so no request is checked against it") })
	return false
}
