//go:build sweep

package engine_test

import (
	"testing"

	"github.com/talwiz/talwiz/engine/status"
)

func TestUpgradeStoppedAtEveryStep(t *testing.T) {
	r := due(t)
	seen, stops := map[string]bool{}, 0
	for stopAt(t, r, r.File(), none, func(e status.Event) bool {
		key := e.Node + e.Step + string(e.State)
		if e.Message == "installing" || e.Message == "drained" {
			key += e.Message
		}
		first := e.Kind == status.StepEvent && e.State != status.Pending && !seen[key]
		seen[key] = true
		return first
	}) {
		stops++
	}
	// Each of the five nodes has at least a Talos step and a kubelet step, which begin and end.
	if stops < 5*2*2 {
		t.Errorf("it was stopped only %d times", stops)
	}
	r.Settled()
	wantVersions(t, r, "v1.13.9", "v1.35.2")
}
