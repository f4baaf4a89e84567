//go:build e2e

package render_test

import (
	"testing"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
)

func TestE2ETalosctlAcceptsEveryContractStrictly(t *testing.T) {
	for _, name := range []string{"proxmox-single", "proxmox-ha"} {
		for _, contract := range []string{"v1.10", "v1.11", "v1.12"} {
			t.Run(name+"/"+contract, func(t *testing.T) {
				t.Parallel()
				r := enginetest.New(t, name, lab.Options{})
				if name == "proxmox-single" {
					r.Append("talos:\n")
				}
				r.Replace("\ntalos:\n", "\ntalos:\n  contract: "+contract+"\n")
				configs, _, err := r.Engine().Render(t.Context(), r.File())
				r.Must(err)
				if want := len(r.File().Cluster.Members()); len(configs) != want {
					t.Fatalf("%d configs for %d nodes", len(configs), want)
				}
				for _, c := range configs {
					r.Write("node.yaml", string(c.YAML))
					r.Program("talosctl", "validate", "--strict", "--mode", "metal", "--config", "node.yaml")
				}
			})
		}
	}
}
