package hetzner_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/platform/hetzner"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

type rig struct {
	*enginetest.Rig
	*hetzner.Traffic
}

func start(t *testing.T, faults ...string) rig {
	t.Parallel()
	traffic := &hetzner.Traffic{}
	return rig{enginetest.New(t, "hetzner-ha", traffic.Watch(t, lab.Options{Faults: faults})), traffic}
}

const small = `version: 1
name: cloud
platform: hetzner
hetzner: {location: fsn1, access: public-ip}
network: {subnet: 10.0.1.0/24, vip: 10.0.1.100}
pools:
  - {name: cp, role: controlplane, serverType: cpx22, nodes: [{name: cp-1}]}
  - {name: worker, role: worker, serverType: cpx32, nodes: [{name: worker-1}]}
`

func startSmall(t *testing.T, faults ...string) rig {
	r := start(t, faults...)
	r.Write(spec.FileName, small)
	return r
}

var usual = engine.Request{}

func (r rig) has(text string, words ...string) {
	r.T.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.T.Fatalf("there is no %q in:\n%s", word, text)
		}
	}
}

func (r rig) plans(o engine.Request, want ...string) *engine.Plan {
	r.T.Helper()
	p := r.Plan(o)
	if got := enginetest.Describe(p); !slices.Equal(got, want) {
		r.T.Fatalf("the plan is %q, want %q\n%v", got, want, p.Problems)
	}
	return p
}

func (r rig) costs(got plan.Money, want float64) {
	r.T.Helper()
	if math.Abs(got.Amount-want) > 0.02 || got.Currency != "EUR" {
		r.T.Errorf("it costs %s, want %.2f", got, want)
	}
}

// shown is all that a plan shows a person.
func (r rig) shown(p *engine.Plan) string {
	text, err := json.Marshal(p.Plan)
	r.Must(err)
	for _, n := range p.Nodes {
		config, err := p.Explain(n.Name)
		r.Must(err)
		text = fmt.Append(text, config)
	}
	return string(text)
}
