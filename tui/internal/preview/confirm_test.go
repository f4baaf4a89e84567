package preview

import (
	"testing"

	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/tui/internal/screentest"
)

func TestAReplacementIsListedAsLostOnlyWhereItErasesADisk(t *testing.T) {
	replace := []plan.Change{
		{Action: plan.Delete, Kind: "machine", Name: "cp-1", Impact: plan.Wipe},
		{Action: plan.Create, Kind: "machine", Name: "cp-1", Impact: plan.Wipe},
	}
	for platform, want := range map[string]int{"proxmox": 1, "metal": 2} {
		lost := newConfirmation(screentest.Theme(), &plan.Plan{Platform: platform, Changes: replace}).lost.Changes
		if len(lost) != want || lost[0].Action != plan.Delete {
			t.Errorf("on %s it lists %+v", platform, lost)
		}
	}
}
