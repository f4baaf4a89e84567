//go:build scenario

package engine_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

var cancel = engine.Request{Op: engine.Cancel}

const aWorker = "  - name: worker\n    role: worker\n    nodes:\n      - {name: w-1, address: 192.0.2.21}\n"

// pair gives a cluster of mini-1 and the worker w-1.
func pair(t *testing.T) *enginetest.Rig {
	t.Helper()
	r := start(t, "proxmox-single")
	r.Append(aWorker)
	r.Apply()
	return r
}

func at(node, step string, state status.State) func(status.Event) bool {
	return func(e status.Event) bool { return e.Node == node && e.Step == step && e.State == state }
}

func TestOffTheNetworkNothingIsAdvisedOrDeleted(t *testing.T) {
	r := start(t, "proxmox-ha")
	restore, _ := backedUp(t, r)
	r.Env["NO_PROXY"] = "192.0.2.8/29,192.0.2.16/28"
	for _, request := range []engine.Request{none, restore, replace("cp-2"), {Op: engine.Destroy}} {
		r.Refuses(nil, request, "no node can be asked", "this computer")
	}
	for _, check := range r.Status().Checks {
		if strings.Contains(check.Hint, "restore") || strings.Contains(check.Hint, "replace") {
			t.Errorf("status advises: %+v", check)
		}
	}
}

func TestALostStateIsNotGuessed(t *testing.T) {
	r := start(t, "proxmox-single")
	r.Replace("pools:", "talos: {version: v1.11.6}\nkubernetes: {version: v1.34.3}\npools:")
	r.Apply()
	r.Replace("v1.11.6", "v1.12.6")
	r.Apply()
	r.Append(aWorker)
	r.Apply()
	before, _ := r.Folder().State()
	r.Write(workspace.StateFile, "version: 1\n<<<<<<< HEAD\n"+r.Read(workspace.StateFile))
	_, _, err := r.Engine().Render(t.Context(), r.File())
	r.Says(err, workspace.StateFile+" is damaged at line 2")
	r.Must(os.Remove(r.Path(workspace.StateFile)))

	r.Env["NO_PROXY"] = "192.0.2.11,192.0.2.21"
	r.Refuses(nil, none, workspace.StateFile)
	delete(r.Env, "NO_PROXY")
	wantChanges(t, r.Plan(none))
	if after, _ := r.Folder().State(); after.Pins != before.Pins || !after.EtcdWasHealthy {
		t.Errorf("the pins were\n%+v\nand are\n%+v", before.Pins, after.Pins)
	}
}

func TestAReplacementIsCalledOff(t *testing.T) {
	r := pair(t)
	r.Fault("pdb", "w-1")
	failsAfter(t, r, nil, replace("w-1"), "budget")
	r.Fault("clear")
	node, err := r.Kubernetes().CoreV1().Nodes().Get(t.Context(), "w-1", metav1.GetOptions{})
	r.Must(err)
	if _, marked := node.Annotations["talwiz.dev/cordoned"]; !marked || !node.Spec.Unschedulable {
		t.Errorf("our cordon is not marked: %v", node.Annotations)
	}
	r.Change(nil, cancel)
	now, err := r.Kubernetes().CoreV1().Nodes().Get(t.Context(), "w-1", metav1.GetOptions{})
	if r.Must(err); now.UID != node.UID || now.Spec.Unschedulable {
		t.Errorf("w-1 is %+v", now)
	}
	wantChanges(t, r.Plan(cancel))
}

func TestADestroyIsCalledOff(t *testing.T) {
	r := pair(t)
	stopAt(t, r, r.File(), engine.Request{Op: engine.Destroy}, at("w-1", "delete", status.Waiting))
	r.Refuses(nil, none, "talwiz cancel")
	_, err := r.Try(t.Context(), nil, cancel)
	r.Must(err)
	r.Apply()
}

func TestAnUpgradeThatFailedEndsWithItsEdit(t *testing.T) {
	r := start(t, "proxmox-single")
	r.Append("talos: {version: v1.12.6}\nkubernetes: {version: v1.34.3}\n")
	r.Apply()
	r.Replace("talos: {version: v1.12.6}\n", "")
	good := r.Read(spec.FileName)
	for _, callOff := range []func(){func() { r.Write(spec.FileName, good) }, func() { r.Change(nil, cancel) }} {
		r.Fault("pull-fails")
		f, err := r.File().Set("talos.version", "v1.13.9")
		r.Must(err)
		failsAfter(t, r, f, engine.Request{Op: engine.Upgrade}, "registry")
		r.Fault("clear")
		callOff()
		r.Apply()
		wantVersions(t, r, "v1.12.6", "v1.34.3")
	}
}

func TestAStagedConfigGoesWithItsEdit(t *testing.T) {
	r := pair(t)
	good := r.Read(spec.FileName)
	r.Append("    patches:\n      - " + needsReboot)
	stopAt(t, r, r.File(), none, at("w-1", "reboot", status.Waiting))
	r.Write(spec.FileName, good)
	r.Apply()
	r.Fault("power-off", "w-1")
	r.Apply()
}

func TestAChangeThatCutsANodeOffUndoesItself(t *testing.T) {
	r := built(t, "metal")
	good := r.Read(spec.FileName)
	r.Replace("network:\n", "network:\n  vlan: 20\n")
	failsAfter(t, r, nil, none, "did not answer with its new network settings")
	for _, e := range r.Events {
		if e.Step == "update" && e.State != status.Pending && e.State != status.Skipped && e.Node != "cp-1" {
			t.Errorf("another node was touched: %+v", e)
		}
	}
	r.Write(spec.FileName, good)
	for deadline := time.Now().Add(time.Minute); !r.Status().Healthy && time.Now().Before(deadline); {
		time.Sleep(200 * time.Millisecond)
	}
	r.Apply()
}

func TestOneNodesTroubleBlocksNoRepair(t *testing.T) {
	r := built(t, "proxmox-ha")
	r.Replace("disk: 40GiB", "disk: 30GiB")
	r.Refuses(nil, none, "talwiz node replace worker-1", "talwiz node replace worker-2")
	_, err := r.Try(t.Context(), nil, replace("worker-1"))
	r.Must(err)
	r.Change(nil, replace("worker-2"))
}

func TestANodeThatWasNotComparedIsNotCalledReady(t *testing.T) {
	r := built(t, "metal")
	r.Fault("power-off", "cp-1")
	r.Append("patches:\n  - machine: {sysctls: {vm.swappiness: \"10\"}}\n")
	result, err := r.Try(t.Context(), nil, none)
	r.Must(err)
	if !slices.Equal(result.Unchecked, []string{"cp-1"}) || len(r.Plan(none).Unsettled) != 1 {
		t.Errorf("the result is %+v", result)
	}
}

func TestASettingTakesEffectOrIsRefused(t *testing.T) {
	r := start(t, "proxmox-single")
	const site = "{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: default}, data: {zone: UTC}}\n"
	r.Write("site.yaml", site)
	r.Append("manifests: [site.yaml]\n")
	r.Apply()
	r.Write("site.yaml", strings.Replace(site, "UTC", "CET", 1))
	r.Apply()
	found, err := r.Kubernetes().CoreV1().ConfigMaps("default").Get(t.Context(), "site", metav1.GetOptions{})
	if r.Must(err); found.Data["zone"] != "CET" {
		t.Errorf("the manifest holds %v", found.Data)
	}

	good := r.Read(spec.FileName)
	r.Append("patches:\n  - {apiVersion: v1alpha1, kind: VolumeConfig, name: EPHEMERAL, encryption: {provider: luks2, keys: [{slot: 0, nodeID: {}}]}}\n")
	r.Refuses(nil, none, "would not boot again")
	r.Write(spec.FileName, good)

	r.Replace("network:\n", "network:\n  vip: 192.0.2.10\n")
	result, err := r.Try(t.Context(), nil, none)
	if r.Must(err); !result.More {
		t.Error("the endpoint moved before a node held the VIP")
	}
	r.Apply()
	if !strings.Contains(r.Read(workspace.Kubeconfig), "https://192.0.2.10:6443") {
		t.Error("the VIP has not become the endpoint")
	}
}

func TestAWatchFollowsTheNodesOfAnotherRun(t *testing.T) {
	r := built(t, "proxmox-single")
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	begun, ended := make(chan struct{}), make(chan error)
	begin := sync.OnceFunc(func() { close(begun) })
	go func() {
		ended <- r.Engine().Watch(ctx, func(c status.Cluster) {
			if begin(); len(c.Nodes) == 2 && c.Nodes[1].Ready {
				stop()
			}
		})
	}()
	<-begun
	r.Append(aWorker)
	r.Apply()
	if r.Must(<-ended); !errors.Is(ctx.Err(), context.Canceled) {
		t.Error("the new node was never seen")
	}
}
