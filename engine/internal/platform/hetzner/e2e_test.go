//go:build e2e

package hetzner_test

import (
	"strings"
	"testing"
)

func TestE2ETalosctlAcceptsEveryConfig(t *testing.T) {
	r := start(t)
	for _, variant := range [][2]string{
		{"", ""}, {"cni: cilium", "cni: flannel"}, {"version: v1.12.6", "version: v1.12.6\n  contract: v1.11"},
		{"access: floating-ip", "access: load-balancer\n  openLoadBalancer: true"},
	} {
		r.Replace(variant[0], variant[1])
		configs, _, err := r.Engine().Render(t.Context(), r.File())
		r.Must(err)
		for _, config := range configs {
			r.Write("config.yaml", string(config.YAML))
			r.has(r.Program("talosctl", "validate", "--strict", "--mode", "cloud", "--config", "config.yaml"), "is valid")
		}
	}
}

func TestE2EP23TheRealToolsWorkFromOutsideThePrivateNetwork(t *testing.T) {
	r := start(t)
	r.Apply()
	r.has(r.Program("talosctl", "etcd", "members"), "https://10.0.1.11:2380", "https://10.0.1.13:2380")
	r.has(r.Program("talosctl", "--nodes", "10.0.1.14", "get", "volumestatus", "u-storage"), "ready")
	if nodes := r.Program("kubectl", "get", "nodes"); strings.Count(nodes, " Ready") != 5 {
		t.Errorf("kubectl shows:\n%s", nodes)
	}
}
