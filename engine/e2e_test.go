//go:build e2e

package engine_test

import (
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
)

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("no %q in:\n%s", word, text)
		}
	}
}

func TestE2ETalosctlThroughDay2(t *testing.T) {
	enginetest.Need(t, "talosctl")
	r := built(t, "proxmox-ha")
	wantWords(t, r.Program("talosctl", "version"), "Server:", "192.0.2.11", "v1.12.6")
	wantWords(t, r.Program("talosctl", "get", "members"), "cp-1", "cp-3", "worker-2")
	wantWords(t, r.Program("talosctl", "-n", "192.0.2.21", "services"), "kubelet", "Running")
	membersAgree := func() {
		listed, planes := r.Program("talosctl", "etcd", "members"), 0
		for _, m := range r.File().Cluster.Members() {
			if m.IsControlPlane() {
				planes++
				wantWords(t, listed, " "+m.Name+" ")
			}
		}
		if got := strings.Count(listed, ":2380"); got != planes {
			t.Errorf("etcd has %d members, and the spec %d:\n%s", got, planes, listed)
		}
	}
	membersAgree()
	day2(t, r, membersAgree)
}

func TestE2ERealKubernetes(t *testing.T) {
	enginetest.Need(t, "kubectl", "kube-apiserver", "etcd")
	r := enginetest.New(t, "proxmox-ha", lab.Options{RealKubernetes: true})
	r.Apply()
	if nodes := r.Program("kubectl", "get", "nodes"); strings.Count(nodes, " Ready ") != 5 {
		t.Errorf("kubectl get nodes:\n%s", nodes)
	}

	r.Fault("pdb", "worker-1")
	failsAfter(t, r, r.Without("worker-1"), none, "budget shop/db blocks eviction of db-0")
	r.Fault("clear")
	r.Apply()

	r.Replace("v1.34.3", "v1.34.4") // the bootstrap manifests go through the real server-side apply
	r.Apply()
	wantWords(t, r.Program("kubectl", "-n", "kube-system", "get", "daemonset", "kube-proxy", "-o", "wide"), "kube-proxy:v1.34.4")
}
