//go:build sweep

package engine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// TestRandomLives runs seeded sequences of day-2 operations, each perhaps stopped
// part of the way and resumed, and checks the invariants after every one.
func TestRandomLives(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			r := enginetest.New(t, "proxmox-ha", lab.Options{})
			r.Replace("memory: 8GiB", "memory: 2GiB")
			r.Apply()
			secrets := r.Read(workspace.SecretsFile)
			for step := range 8 {
				before := r.Status().Nodes
				what, touched, f, options := randomOperation(r, random, step)
				t.Log(what, touched)
				if countdown := random.IntN(24); !stopAt(t, r, f, options, func(e status.Event) bool {
					countdown -= boolCount(e.Kind == status.StepEvent && e.State != status.Pending)
					return countdown < 0
				}) {
					r.Settled()
				} else {
					r.Apply()
				}
				if r.Read(workspace.SecretsFile) != secrets {
					t.Fatal("the secrets changed")
				}
				for _, now := range r.Status().Nodes {
					i := slices.IndexFunc(before, func(n status.Node) bool { return n.Name == now.Name })
					if i >= 0 && now.Name != touched && (before[i].Address != now.Address || before[i].BootedAt != now.BootedAt) {
						t.Errorf("%s was disturbed: %+v became %+v", now.Name, before[i], now)
					}
					if now.Cordoned || now.Address == "192.0.2.10" {
						t.Errorf("%s is cordoned, or has the VIP for its address", now.Name)
					}
				}
			}
		})
	}
}

func boolCount(b bool) int {
	if b {
		return 1
	}
	return 0
}

// randomOperation picks one that the cluster, with its three to five control planes, should accept.
func randomOperation(r *enginetest.Rig, random *rand.Rand, step int) (what, touched string, f *spec.File, o engine.Request) {
	f = r.File()
	members := f.Cluster.Members()
	node, planes := members[random.IntN(len(members))], len(f.Cluster.Pools[0].Nodes)
	removable := (node.IsControlPlane() && planes > 3) || (!node.IsControlPlane() && len(members) > planes+1)
	switch choice := random.IntN(9); {
	case choice == 0 && planes < 5:
		return "add a control plane", "", r.With("cp", 1), o
	case choice == 1 && removable:
		return "remove", node.Name, r.Without(node.Name), o
	case choice == 2 && removable:
		r.Fault("power-off", node.Name)
		return "remove dead", node.Name, r.Without(node.Name), o
	case choice == 3:
		return "replace", node.Name, f, replace(node.Name)
	case choice == 4:
		r.Fault("power-off", node.Name)
		return "replace dead", node.Name, f, replace(node.Name)
	case choice == 5:
		r.Fault("delete-vm", node.Name)
		return "rebuild", node.Name, f, o
	case choice == 6:
		f, err := f.SetNode(node.Name, "memory", (node.Memory + spec.GiB).String())
		r.Must(err)
		return "resize", node.Name, f, o
	case choice == 7:
		r.Fault("vip-failover")
		r.Must(os.Remove(r.Path(workspace.StateFile)))
		r.Write("patches/sysctls.yaml", fmt.Sprintf("machine: {sysctls: {vm.swappiness: \"%d\"}}\n", step))
		return "lose the state, and change a sysctl", "", f, o
	}
	return "add a worker", "", r.With("worker", 1), o
}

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
