//go:build scenario

package hetzner_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
)

func TestTheSharedSpecFromBuildToDestroy(t *testing.T) {
	r := start(t)
	first := r.Plan(usual)
	const monthly = 3*19.49 + 35.49 + 10.49 + 5*0.50 + 3.00 + 100*0.0572
	r.costs(first.Cost.After, monthly)
	shown := r.shown(first)
	r.has(shown, "HCloudVIPConfig", "(known after apply)", "10.0.128.0/17", "10.0.96.0/19", "hcloud-installer", "hcloud-ccm")

	result := r.Apply()
	if n := len(r.Matching("POST /create_image")); n != 2 {
		t.Errorf("%d snapshots were made for two architectures", n)
	}
	r.has(string(r.Matching("POST /floating_ips")[0].Reply), `"`+spec.Endpoint(r.Status().Endpoint).Host()+`"`)

	log, err := os.ReadFile(result.Log)
	r.Must(err)
	shown += r.shown(r.Plan(usual)) + string(log) + fmt.Sprint(r.Events, result.Notes) + r.Read("talwiz.state.yaml") + r.Read(spec.FileName)
	for _, call := range r.Matching("") {
		shown += string(call.Body)
	}
	token := r.Getenv("HCLOUD_TOKEN")
	for _, secret := range []string{token, base64.StdEncoding.EncodeToString([]byte(token)), "PRIVATE KEY", "LS0tLS1CRUdJTiBFRDI1NTE5IFBSSVZBVEU", "user_data"} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s was shown, logged or sent to Hetzner", secret)
		}
	}

	holder, before := r.Status().VIPHolder, r.Lab.Report()
	r.Fault("vip-failover")
	r.plans(usual)
	if n := r.Lab.Report().Requests["hetzner"] - before.Requests["hetzner"]; n > 10 {
		t.Errorf("an empty plan made %d requests", n)
	}
	r.Apply()
	if writes := r.Lab.Report().Writes - before.Writes; writes != 0 || r.Status().VIPHolder == holder {
		t.Errorf("the VIP went from %s to %s, and an apply made %d changes", holder, r.Status().VIPHolder, writes)
	}

	r.Fault("leftovers")
	r.Fault("vip-flaps")
	r.plans(usual)
	notes := strings.Join(r.Destroy().Notes, "\n")
	r.has(notes, "Kept the snapshot talos-v1.12.6", "Kept the volume pvc-", "shop/data-db-0")
	if left := r.Lab.Report().Resources; left != 3 {
		t.Errorf("%d resources are left, want two snapshots and the claim's volume", left)
	}
	_, err = r.Try(t.Context(), nil, engine.Request{Op: engine.Destroy, Purge: true})
	if r.Must(err); r.Lab.Report().Resources != 0 {
		t.Errorf("a purge left %+v", r.Lab.Report())
	}
}

func TestNodesAreKnownByTheirPrivateAddresses(t *testing.T) {
	r := startSmall(t)
	r.has(r.shown(r.Plan(usual)), "advertisedSubnets", "validSubnets", "--iface=eth1")
	r.Apply()
	for _, n := range r.Status().Nodes {
		if !strings.HasPrefix(n.Address, "10.0.1.") || !n.Ready {
			t.Errorf("%+v", n)
		}
	}
	r.has(r.Read("talosconfig"), "203.0.113.")
	r.has(r.Read("kubeconfig"), "https://203.0.113.")
}

func TestAccessChangesOnALiveCluster(t *testing.T) {
	r := startSmall(t)
	r.Replace("public-ip", "load-balancer")
	r.has(r.Plan(usual).Problems.Error(), "6443 will be open to everyone")
	seen := map[string]bool{}
	for _, next := range [][2]string{{"load-balancer", "load-balancer"}, {"load-balancer", "floating-ip"}, {"floating-ip", "public-ip"}} {
		r.Replace(next[0], next[1])
		r.Apply()
		endpoint := r.Status().Endpoint
		if r.has(r.Read("kubeconfig"), endpoint); seen[endpoint] {
			t.Errorf("%s has the old endpoint %s", next[1], endpoint)
		}
		seen[endpoint] = true
	}
	r.Replace("public-ip", "private")
	r.Refuses(nil, usual, "10.0.1.11", "VPN")
}

func TestAnOlderContractHasItsVIPsOnTheInterfaces(t *testing.T) {
	r := startSmall(t)
	r.Replace("public-ip", "floating-ip")
	r.Append("talos: {contract: v1.11}\n")
	r.has(r.shown(r.Plan(usual)), "interface: eth1", "apiToken")
	r.Apply()
}

func TestAnExistingNetworkIsUsedAndLeftAlone(t *testing.T) {
	r := startSmall(t, "existing-network")
	r.Replace("access: public-ip", "existingNetwork: shard")
	r.Refuses(nil, usual, "no network shard", "shared")
	r.Replace("shard", "shared")
	r.Replace("{name: cp-1}", "{name: cp-1, address: 10.0.1.2}")
	r.Refuses(nil, usual, "has 10.0.1.2, which is to be cp-1's address")
	r.Replace(", address: 10.0.1.2", "")
	r.Replace("10.0.1.0/24, vip: 10.0.1.100", "10.0.2.0/24")
	r.Refuses(nil, usual, "has no subnet 10.0.2.0/24")
	r.Replace("10.0.2.0/24", "10.0.1.0/24, vip: 10.0.1.100, addressRange: 10.0.1.2-10.0.1.9")
	r.Apply()
	r.Destroy() // a write to the network would be a violation
}

func TestDestroySparesWhatIsProtectedOrShared(t *testing.T) {
	r := startSmall(t)
	r.Apply()
	r.Fault("protect", "worker-1")
	r.Refuses(nil, engine.Request{Op: engine.Destroy}, "worker-1", "protected")
	r.Fault("clear", "protect")
	r.Fault("foreign-member")
	r.plans(usual)
	r.Refuses(nil, engine.Request{Op: engine.Destroy, Purge: true}, "network cloud cannot be deleted")
	r.has(strings.Join(r.Destroy().Notes, "\n"), "Kept the network cloud")
}

func TestEachNewResourceFitsALineOfThePreview(t *testing.T) {
	r := start(t)
	for _, access := range []string{"floating-ip", "load-balancer\n  openLoadBalancer: true"} {
		r.Replace("access: floating-ip", "access: "+access)
		r.Replace("allow: [", "allow: [198.51.100.0/24, ")
		for _, c := range r.Plan(usual).Changes {
			if line := fmt.Sprintf("+ %s %s %s: %s", c.Action, c.Kind, c.Name, c.Summary); c.Kind != "addon" && len(line) > 80 {
				t.Errorf("%q takes %d columns", line, len(line))
			}
		}
	}
}
