package engine_test

import (
	"fmt"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
)

func TestBuildAndDestroy(t *testing.T) {
	for _, name := range []string{"proxmox-single", "proxmox-ha"} {
		for _, pve := range []int{8, 9} {
			t.Run(fmt.Sprintf("%s/pve%d", name, pve), func(t *testing.T) {
				t.Parallel()
				r := enginetest.New(t, name, lab.Options{PVE: pve})
				r.Apply()
				if name == "proxmox-ha" {
					holder := r.Status().VIPHolder
					r.Fault("vip-failover")
					if now := r.Status().VIPHolder; now == holder || now == "" {
						t.Fatalf("the VIP went from %q to %q", holder, now)
					}
					r.Settled()
				}
				writes := r.Lab.Report().Writes
				r.Apply()
				if now := r.Lab.Report().Writes; now != writes {
					t.Errorf("an apply with no changes made %d changing calls", now-writes)
				}
				r.Destroy()
			})
		}
	}
}
