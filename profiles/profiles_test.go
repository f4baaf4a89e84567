package profiles_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/profiles"
)

func TestPresetsAreFlawlessSpecsSmallestFirst(t *testing.T) {
	t.Parallel()
	var sizes []int
	for _, preset := range profiles.Presets() {
		f, err := spec.Parse([]byte(preset.Text))
		if err != nil {
			t.Fatalf("%s: %v", preset.Name, err)
		}
		if problems := f.Validate(); len(problems) > 0 {
			t.Errorf("%s: %v", preset.Name, problems)
		}
		if !f.Cluster.Network.VIP.IsValid() {
			t.Errorf("%s has no VIP, so it cannot grow", preset.Name)
		}
		sizes = append(sizes, len(f.Cluster.Members()))
	}
	if len(sizes) < 3 || !slices.IsSorted(sizes) {
		t.Errorf("the presets have %v nodes", sizes)
	}
}

func TestPatchesLoadInTalos(t *testing.T) {
	t.Parallel()
	for _, patch := range profiles.Patches() {
		if _, err := configpatcher.LoadPatch([]byte(patch.Text)); err != nil {
			t.Errorf("%s: %v", patch.Name, err)
		}
	}
}

func TestHeadersAreRead(t *testing.T) {
	t.Parallel()
	for _, p := range slices.Concat(profiles.Presets(), profiles.Patches()) {
		if !strings.HasPrefix(p.Text, "# ") || !strings.HasSuffix(p.Summary, ".") {
			t.Errorf("%s does not start with a sentence about itself", p.Name)
		}
	}
	longhorn, _ := profiles.Find(profiles.Patches(), "longhorn")
	if longhorn.ControlPlaneOnly || !slices.Equal(longhorn.Extensions, []string{"siderolabs/iscsi-tools", "siderolabs/util-linux-tools"}) {
		t.Errorf("got %+v", longhorn)
	}
	if metrics, _ := profiles.Find(profiles.Patches(), "metrics"); !metrics.ControlPlaneOnly {
		t.Error("metrics would go to workers too")
	}
	if _, found := profiles.Find(profiles.Patches(), "ha"); found {
		t.Error("a preset passes for a patch")
	}
}
