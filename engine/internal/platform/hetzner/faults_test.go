//go:build scenario

package hetzner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/platform/platformtest"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

type rig struct {
	*platformtest.Rig
	*Traffic
}

func start(t *testing.T, clusterYAML string, faults ...string) rig {
	t.Parallel()
	tr := &Traffic{}
	r := rig{platformtest.Start(t, Kind(), tr.Watch(t, lab.Options{}), clusterYAML), tr}
	r.Fault(faults...)
	return r
}

// impatient cuts short the waits that usually have this deadline.
func (r rig) impatient(deadline time.Duration) {
	usual := r.Env.Deadline
	r.Env.Deadline = func(d time.Duration) time.Duration {
		if d == deadline {
			return 200 * time.Millisecond
		}
		return usual(d)
	}
}

func (r rig) fails(words ...string) {
	r.T.Helper()
	run, err := r.TryPlan(r.T.Context())
	if err == nil {
		err = run.Apply(r.T.Context())
	}
	for _, word := range words {
		if text := fmt.Sprint(err, "\n", hint.Of(err)); !strings.Contains(text, word) {
			r.T.Fatalf("the error does not say %q:\n%s", word, text)
		}
	}
}

func TestALastingFaultIsExplainedAndTheRunResumes(t *testing.T) {
	t.Parallel()
	for fault, words := range map[string][]string{
		"revoked-token":          {"unable to authenticate", "HCLOUD_TOKEN"},
		"read-only-token":        {"may only read"},
		"hetzner-maintenance":    {"maintenance", "status.hetzner.com"},
		"sold-out=cpx22":         {"cpx22 cannot be ordered in fsn1", "cx23 (2 cores, 4 GiB, 5.99 EUR a month)", "nbg1 or hel1"},
		"type-unavailable=cpx22": {"cpx22 is sold out in fsn1", "cx23"},
		"location-disabled=fsn1": {"location disabled", "nbg1"},
		"quota=servers:1":        {"limit", "Console > Limits"},
		"no-volume-space":        {"data disk storage", "no room"},
		"captive-portal":         {"public address could not be found", "in place of auto"},
		"ssh-blocked":            {"rescue system", "port 22"},
		"rescue-download-fails":  {"could not write the image", "hcloud-amd64.raw.xz"},
	} {
		t.Run(fault, func(t *testing.T) {
			r := start(t, pair, fault)
			patient := r.Env.Deadline
			r.impatient(map[string]time.Duration{"ssh-blocked": sshDeadline, "hetzner-maintenance": retryDeadline}[fault])
			r.fails(words...)
			r.Fault("clear")
			r.Env.Deadline = patient
			if run := r.Plan(); strings.Contains(fault, "ssh") || strings.Contains(fault, "rescue") {
				if i := slices.IndexFunc(run.Changes, func(c plan.Change) bool { return c.Action == plan.Delete }); i >= 0 {
					t.Errorf("the failed build left %+v", run.Changes[i])
				}
			}
			r.Converge()
			r.Booted()
		})
	}
}

func TestAPassingFaultIsRiddenOut(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{
		"slow-actions", "network-conflict", "sold-out=cx23", "hetzner-unavailable", "hetzner-unavailable=create_server",
		"hetzner-lose-reply=create_server", "hetzner-lose-reply=create_image", "hetzner-lose-reply=create_floating_ip",
		"action-fails=create_server", "action-fails=create_image", "action-fails=attach_to_network", "action-fails=create_volume",
	} {
		t.Run(fault, func(t *testing.T) {
			r := start(t, withAccess(pair, spec.FloatingIP), fault)
			r.Must(r.Converge().Destroy(t.Context()))
			if left := r.Lab.Report().Resources; left != 1 {
				t.Errorf("%d resources are left, want one snapshot", left)
			}
		})
	}
}

func TestASpentRateLimitIsWaitedFor(t *testing.T) {
	r := start(t, header, "rate-limit")
	d, err := connect(r.Spec, r.Env)
	r.Must(err)
	_, err = d.(*driver).priceList(t.Context())
	if r.Must(err); len(r.Matching("")) > 2 {
		t.Errorf("it asked %d times", len(r.Matching("")))
	}
}

func TestANameThatIsTakenIsRefused(t *testing.T) {
	r := start(t, pair, "foreign-server=worker-1", "existing-network=cloud")
	r.fails("a server named worker-1", "cloud-worker-1", "a network named cloud")
}

func TestWhatHetznerDoesNotSellIsRefused(t *testing.T) {
	r := start(t, pair)
	r.Spec.Pools[0].ServerType, r.Spec.Pools[1].Hetzner.Location = "cpx11", "ash"
	r.fails("does not sell the server type cpx11 in fsn1", "cannot span fsn1 and ash")
	r.Spec.Hetzner.Location, r.Spec.Hetzner.Access = "fsn", spec.Private
	r.fails("no location fsn", "fsn1", "does not exist yet")
}

func TestAnUnheededShutdownIsForcedAndASoldOutTypeLeavesTheServerRunning(t *testing.T) {
	r := start(t, pair, "ignore-shutdown")
	r.Converge()
	r.impatient(platform.ShutdownTime)
	r.Fault("sold-out=cpx32")
	grow(&r.Spec)
	r.fails("cpx32 cannot be ordered")
	if !r.Plan().Machine("worker-1").Machine.Running {
		t.Error("worker-1 was left off")
	}
}

func TestASnapshotIsBuiltOnTheSmallestDiskAndShared(t *testing.T) {
	r := start(t, header)
	r.Must(r.Converge().Destroy(t.Context()))
	if order := string(r.Matching("POST /servers")[0].Body); !strings.Contains(order, `"cx23"`) {
		t.Errorf("the builder was ordered as %s", order)
	}
	r.Owner, r.Spec.Pools[0].ServerType = "ba9876543210", "cx23"
	r.Must(r.Converge().Destroy(t.Context()))
	var made struct{ Image struct{ ID json.Number } }
	snapshots := r.Matching("POST /create_image")
	if r.Must(json.Unmarshal(snapshots[0].Reply, &made)); len(snapshots) != 1 {
		t.Errorf("%d snapshots were made", len(snapshots))
	}
	r.Spec.Talos.Image, r.Spec.Pools[0].ServerType = made.Image.ID.String(), "cax11"
	r.fails("a cax11 cannot boot it")
	r.Spec.Pools[0].ServerType = "cpx22"
	r.Converge()
}

func TestABuilderThatOutlivedItsRunIsDeleted(t *testing.T) {
	t.Parallel()
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	var r rig
	dead := false
	r.Rig = platformtest.Start(t, Kind(), lab.Options{After: func(c lab.Call) error {
		if strings.HasSuffix(c.Path, "/enable_rescue") && !dead {
			dead = true
			r.Fault("revoked-token") // so that it cannot tidy up
			kill()
		}
		return nil
	}}, header)
	if r.Plan().Apply(ctx) == nil {
		t.Fatal("the run was not stopped")
	}
	r.Fault("clear")
	if run := r.Plan(); !slices.ContainsFunc(run.Changes, func(c plan.Change) bool { return c.Kind == kindBuilder && c.Action == plan.Delete }) {
		t.Errorf("the plan is %+v", run.Changes)
	}
	r.Converge()
}

func TestManyServersFillPagesAndPlacementGroups(t *testing.T) {
	var nodes []string
	for i := range 52 {
		nodes = append(nodes, fmt.Sprintf("{name: w-%d, address: 10.0.1.%d}", i, 101+i))
	}
	r := start(t, header+"  - {name: w, role: worker, serverType: cx23, nodes: ["+strings.Join(nodes, ", ")+"]}\n")
	r.Converge()
	groups, requests := len(r.Matching("POST /placement_groups")), r.Lab.Report().Requests["hetzner"]
	if t.Logf("%d requests", requests); groups != 7 || requests > 1800 {
		t.Errorf("53 servers took %d groups, and %d of the hour's 3600 requests", groups, requests)
	}
}

func TestAChangedAddressOrNetworkIsReported(t *testing.T) {
	r := start(t, header, "existing-network")
	r.Converge()
	r.Spec.Pools[0].Nodes[0].Address.IP = r.Spec.Network.VIP.Next()
	r.Spec.Hetzner.ExistingNetwork = "shared"
	problems := r.Plan().Findings.Problems.Error()
	for _, want := range []string{"network cannot change from cloud to shared", "address cannot change from 10.0.1.11 to 10.0.1.101"} {
		if !strings.Contains(problems, want) {
			t.Errorf("the plan does not say %q:\n%s", want, problems)
		}
	}
}

func TestAFirewallCanLoseItsLastRule(t *testing.T) {
	r := start(t, header)
	r.Converge()
	r.Spec.Hetzner.Access = spec.Private
	run := r.Plan() // which is refused, as the lab has no VPN
	_, err := run.Driver.Ensure(t.Context(), run.Cluster, platform.Request{Resource: *platform.Find(run.Designed, kindFirewall, "cloud")}, func(string) {})
	r.Must(err)
	if sent := r.Matching("POST /set_rules"); len(sent) != 1 || string(sent[0].Body) != `{"rules":[]}` {
		t.Errorf("the rules were set by %+v", sent)
	}
}
