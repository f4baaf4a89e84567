//go:build sweep

package tui

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// These start the program hundreds of times, which is too slow under the race detector.
func TestLongScripts(t *testing.T) {
	t.Parallel()
	params := scripts(t)
	params.Dir = "testdata/script/long"
	testscript.Run(t, params)
}
