package guide_test

import (
	"context"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/tui/internal/guide"
	"github.com/talwiz/talwiz/tui/internal/screentest"
)

func (r *rig) Upgrades(context.Context) (engine.Upgrades, error) {
	return engine.Upgrades{Talos: "v1.12.6", Kubernetes: "v1.30.14", TalosChoices: []spec.Version{"v1.12.6", "v1.12.11", "v1.13.9"}}, r.down
}

func TestUpgradeOffersOnlyValidPairs(t *testing.T) {
	r := newRig(t)
	s, cmd := guide.Upgrade(r.Options)
	screentest.Golden(t, "loading", r.Theme, s)
	screentest.Settle(cmd)
	screentest.Golden(t, "choices", r.Theme, s)
	screentest.Press(s, "up", "enter", "enter")
	r.shows(s, "has these versions already")

	s, cmd = guide.Upgrade(r.Options)
	screentest.Settle(cmd)
	screentest.Press(s, "down", "enter", "enter") // 1.13 cannot run 1.30, so that moves too
	r.ended("+version: v1.13.9", "+version: v1.31.13")
}
