package hetzner_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/platform/hetzner"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

// openTo lists who may reach a server's Talos API, by all its firewalls.
func (r rig) openTo(server string) (sources []string) {
	api := hetzner.Client(r.T, r.Getenv)
	s, _, err := api.Server.GetByName(r.T.Context(), server)
	r.Must(err)
	for _, applied := range s.PublicNet.Firewalls {
		f, _, err := api.Firewall.GetByID(r.T.Context(), applied.Firewall.ID)
		r.Must(err)
		for _, rule := range f.Rules {
			for _, source := range rule.SourceIPs {
				if *rule.Port == "50000" {
					sources = append(sources, source.String())
				}
			}
		}
	}
	return sources
}

func TestAServerWaitsForItsConfigOpenToThisComputerAlone(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	traffic := &hetzner.Traffic{}
	stopBeforeAnyConfig := func(c lab.Call) error {
		if strings.HasSuffix(c.Path+c.Method, "ApplyConfiguration") && ctx.Err() == nil {
			cancel()
			return errors.New("stopped")
		}
		return nil
	}
	r := rig{enginetest.New(t, "hetzner-ha", traffic.Watch(t, lab.Options{Before: stopBeforeAnyConfig})), traffic}
	r.Write(spec.FileName, strings.Split(small, "  - {name: worker")[0])
	r.Replace("access: public-ip", "allow: [0.0.0.0/1, 128.0.0.0/1]")
	if _, err := r.Try(ctx, nil, usual); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if got := fmt.Sprint(r.openTo("cp-1")); got != "[203.0.113.250/32]" {
		t.Errorf("while it waits, it is open to %s", got)
	}
	r.Fault("operator-moved")
	r.Append("  - {name: worker, role: worker, serverType: cpx22, nodes: [{name: worker-1}]}\n")
	r.Apply()
	for _, server := range []string{"cp-1", "worker-1"} {
		if got := fmt.Sprint(r.openTo(server)); got != "[0.0.0.0/1 128.0.0.0/1]" {
			t.Errorf("once it has its config, %s is open to %s", server, got)
		}
	}
	asked := r.Echoes.Load()
	if r.plans(usual); r.Echoes.Load() != asked {
		t.Error("this computer's address was asked for with no server to build")
	}
	r.Destroy()
	if left, err := hetzner.Client(t, r.Getenv).Firewall.AllWithOpts(t.Context(), hcloud.FirewallListOpts{}); err != nil || len(left) > 0 {
		t.Errorf("%d firewalls are left: %v", len(left), err)
	}
}

func TestWhoMayReachANewServer(t *testing.T) {
	r := startSmall(t)
	for _, c := range []struct{ allow, fault, want string }{
		{"[auto]", "", ""},
		{`[203.0.113.250, "::/0"]`, "", ""},
		{"[0.0.0.0/0]", "", "203.0.113.250/32"},
		{"[auto, 198.51.100.7]", "", "203.0.113.250/32"},
		{"[198.51.100.0/24]", "", "203.0.113.250, which hetzner.allow does not let in"},
		{"[192.168.1.7]", "", "no public IPv4 address"},
		{"[0.0.0.0/0], access: private, existingNetwork: shared", "existing-network", "nobody"},
		{"[0.0.0.0/0, 198.51.100.7]", "captive-portal", "198.51.100.7/32"},
		{"[0.0.0.0/0]", "captive-portal", "open to this computer alone, whose address could not be found"},
	} {
		if c.fault != "" {
			r.Fault(c.fault)
		}
		r.Write(spec.FileName, strings.Replace(small, "access: public-ip", "allow: "+c.allow, 1))
		p, got := r.Plan(usual), ""
		for _, change := range p.Changes {
			if change.Kind == "firewall" && change.Name == "cloud-setup" {
				got = "nobody"
				for _, field := range change.Fields {
					got = field.To
				}
			}
		}
		if p.Problems.Failed() {
			got = p.Problems.Error()
		}
		if !strings.Contains(got, c.want) || (c.want == "") != (got == "") {
			t.Errorf("%s: got %q, want %q", c.allow, got, c.want)
		}
	}
}
