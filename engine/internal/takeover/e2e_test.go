//go:build e2e

package takeover_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

func TestE2ETalosctlAcceptsTheSamples(t *testing.T) {
	importSamples(t, func(s setup, configs map[string]string) {
		for _, config := range configs {
			s.Write("node.yaml", config)
			s.Program("talosctl", "validate", "--strict", "--mode", "metal", "--config", "node.yaml")
		}
	})
}

func TestE2EAClusterThatTalosctlBuiltIsImportedAndGrows(t *testing.T) {
	for name, c := range map[string]struct {
		endpoint string
		flags    []string
	}{
		"plain": {endpoint: "192.0.2.101"},
		"old with a VIP": {"192.0.2.10", []string{"--talos-version", "v1.8", "--additional-sans", "z.example,a.example", "--config-patch-control-plane",
			"machine: {network: {interfaces: [{deviceSelector: {physical: true}, dhcp: true, vip: {ip: 192.0.2.10}}]}}"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			theirs := enginetest.Empty(t, lab.Options{})
			theirs.Program("talosctl", append([]string{"gen", "config", "theirs", "https://" + c.endpoint + ":6443", "--install-disk", "/dev/nvme0n1", "--kubernetes-version", "1.34.3"}, c.flags...)...)
			theirs.Program("talosctl", "apply-config", "--insecure", "--nodes", "192.0.2.101", "--file", "controlplane.yaml")
			theirs.Program("talosctl", "apply-config", "--insecure", "--nodes", "192.0.2.102", "--file", "worker.yaml")
			from := engine.RunningCluster{Talosconfig: theirs.Path("talosconfig"), Nodes: []string{"192.0.2.101"}}
			// A trial import tells when the control plane is up, and then when the worker has joined.
			await := func(nodes int) {
				ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
				defer cancel()
				for tick := time.Tick(200 * time.Millisecond); ; <-tick {
					imported, err := elsewhere(t, theirs).Engine().ImportCluster(ctx, from)
					if err == nil && len(imported.Spec.Cluster.Members()) >= nodes {
						return
					} else if ctx.Err() != nil {
						t.Fatalf("no import of %d nodes: %v", nodes, err)
					}
				}
			}
			await(1)
			theirs.Program("talosctl", "bootstrap", "--nodes", "192.0.2.101", "--endpoints", "192.0.2.101")
			await(2)

			r := elsewhere(t, theirs)
			importInto(r, from)
			says(t, r.Plan(engine.Request{}).Problems.Error(), "~not what the spec says")
			f, err := r.File().AddNode("worker", spec.Node{Name: "worker-2", Found: netip.MustParseAddr("192.0.2.103"), Address: spec.Address{IP: netip.MustParseAddr("192.0.2.22")}})
			r.Must(err)
			r.Change(f, engine.Request{})
			if nodes := r.Status().Nodes; len(nodes) != 3 {
				t.Errorf("the cluster has %+v", nodes)
			}
		})
	}
}
