//go:build e2e

package metal_test

import (
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

func (r rack) validates(mode string) {
	r.T.Helper()
	for _, m := range r.File().Cluster.Members() {
		r.Write(m.Name+".yaml", string(r.config(m.Name)))
		r.has(r.Program("talosctl", "validate", "--strict", "--mode", mode, "--config", m.Name+".yaml"), "is valid for "+mode+" mode")
	}
}

func TestE2ETalosctlAcceptsEveryConfig(t *testing.T) {
	t.Parallel()
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.rack(t).validates("metal")
		})
	}
	for _, contract := range []string{"v1.11", "v1.12"} {
		t.Run("cloud "+contract, func(t *testing.T) {
			t.Parallel()
			r := newRack(t, lab.Options{})
			r.Write(spec.FileName, strings.Replace(cloud, "platform: aws", "platform: aws, contract: "+contract, 1))
			r.validates("cloud")
		})
	}
}
