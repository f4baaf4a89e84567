package hetzner_test

import (
	"testing"

	"github.com/talwiz/talwiz/engine"
)

func TestTheFirewallFollowsTheOperator(t *testing.T) {
	r := startSmall(t)
	r.Apply()
	r.Fault("operator-moved")
	r.has(r.Status().Checks[0].Detail, "203.0.113.251, which the firewall does not let in")
	r.Refuses(r.Without("worker-1"), usual, "203.0.113.251", "talwiz apply first")
	r.Append("profiles: [inotify]\n")
	p := r.plans(usual, "update firewall cloud live")
	r.has(p.Problems.Error(), "203.0.113.251")
	result, err := r.Try(t.Context(), nil, engine.PlanOptions{})
	if r.Must(err); !result.More || !result.Health.Healthy {
		t.Errorf("%+v", result)
	}
	r.Apply()
}

func TestAListThatLeavesOutTheOperatorIsNamed(t *testing.T) {
	r := startSmall(t)
	r.Replace("access: public-ip", "allow: [203.0.113.250]")
	r.Apply()
	r.Fault("operator-moved")
	r.Refuses(nil, usual, "203.0.113.251", "hetzner.allow")
	r.Replace("203.0.113.250", "203.0.113.248/29")
	r.Apply()
}
