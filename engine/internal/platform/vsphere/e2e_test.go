//go:build e2e

package vsphere_test

import (
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
)

func TestE2ETalosctlAcceptsEveryConfigInCloudMode(t *testing.T) {
	enginetest.Need(t, "talosctl")
	extra := [2]string{remoteURL, remoteURL + "      extraPortGroups: [DC0_DVPG0]\n"}
	for name, edits := range map[string][][2]string{
		"unchanged":     nil,
		"more cards":    {extra, {"address: 192.0.2.21", "address: dhcp"}},
		"contract 1.12": {extra, {"contract: v1.11", "contract: v1.12"}, {"kubernetes:\n", "kubernetes:\n  cni: none\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := sites(t)
			for _, edit := range edits {
				r.Replace(edit[0], edit[1])
			}
			for _, config := range render(r) {
				r.Write(config.Node+".yaml", string(config.YAML))
				if out := r.Program("talosctl", "validate", "--strict", "--mode", "cloud", "--config", config.Node+".yaml"); !strings.Contains(out, "is valid for cloud mode") {
					t.Error(out)
				}
			}
		})
	}
}

func TestE2EEachDataDiskHoldsItsOwnVolume(t *testing.T) {
	enginetest.Need(t, "talosctl")
	r := small(t)
	r.Replace("      - {name: storage, size: 50GiB}\n", "      - {name: storage, size: 50GiB}\n      - {name: logs, size: 50GiB}\n")
	r.Apply()
	for volume, partition := range map[string]string{"u-storage": "/dev/sdb1", "u-logs": "/dev/sdc1"} {
		if out := r.Program("talosctl", "--nodes", "192.0.2.21", "get", "volumestatus", volume); !strings.Contains(out, "ready") || !strings.Contains(out, partition) {
			t.Errorf("%s is not ready on %s:\n%s", volume, partition, out)
		}
	}
}
