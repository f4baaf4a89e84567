//go:build scenario

package hetzner_test

import (
	"testing"

	"github.com/talwiz/talwiz/engine"
)

func TestTheFirewallFollowsTheOperator(t *testing.T) {
	r := startSmall(t)
	r.Apply()
	if r.Echoes.Load() == 0 {
		t.Error("the operator's address was never asked for")
	}
	r.Fault("operator-moved")
	r.has(r.Status().Checks[0].Detail, "203.0.113.251, which the firewall does not let in")
	r.Refuses(r.Without("worker-1"), usual, "203.0.113.251", "talwiz apply first")
	r.Append("profiles: [inotify]\n")
	p := r.plans(usual, "update firewall cloud live")
	r.has(p.Problems.Error(), "203.0.113.251")
	result, err := r.Try(t.Context(), nil, engine.Request{})
	if r.Must(err); !result.More || !result.Health.Healthy {
		t.Errorf("%+v", result)
	}
	r.Apply()
}

func TestOneWrittenAddressAsksNobodyForTheOperatorsAddress(t *testing.T) {
	r := startSmall(t)
	r.Replace("access: public-ip", `allow: [192.168.1.7, "2001:db8::/32"]`)
	r.has(r.Plan(usual).Problems.Error(), "no public IPv4 address")
	r.Replace("192.168.1.7", "203.0.113.250")
	r.Apply()
	r.Fault("operator-moved")
	r.Refuses(nil, usual, "kept out by the firewall", "203.0.113.250/32", "hetzner.allow")
	r.Replace("203.0.113.250", "203.0.113.248/29")
	r.plans(usual, "update firewall cloud live")
	r.Apply()
	r.Fault("power-off", "cp-1")
	r.Fault("power-off", "worker-1")
	r.Apply() // servers that are off are silent too
	if n := r.Echoes.Load(); n != 0 {
		t.Errorf("the operator's address was asked for %d times", n)
	}
}
