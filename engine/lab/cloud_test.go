package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

// vipLog is a cloud that notes who takes and releases a VIP.
type vipLog struct {
	name  string
	mu    *sync.Mutex
	calls *[]string
}

func (c vipLog) note(verb, token string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if token != "good" {
		return errors.New("unable to authenticate")
	}
	*c.calls = append(*c.calls, verb+c.name)
	return nil
}

func (c vipLog) AcquireVIP(_ netip.Addr, token string) error { return c.note("+", token) }
func (c vipLog) ReleaseVIP(_ netip.Addr, token string) error { return c.note("-", token) }

// cloudRack is two Arm machines, each on a public and a private network, behind
// a firewall that lets only the operator in.
type cloudRack struct {
	*rack
	private  *world.LAN
	machines []*node.Machine
	mu       sync.Mutex
	calls    []string
}

func newCloudRack(t *testing.T, endpoint string) *cloudRack {
	r := &cloudRack{rack: newRack(t, Options{})}
	r.input.ControlPlaneEndpoint = "https://" + endpoint + ":6443"
	public := &world.LAN{Subnet: netip.MustParsePrefix("198.18.0.0/24"), Gateway: netip.MustParseAddr("172.31.1.1"), Routed: true}
	r.private = &world.LAN{Subnet: netip.MustParsePrefix("10.0.0.0/16"), Gateway: netip.MustParseAddr("10.0.0.1"), Routed: true, Private: true}
	firewall := &node.Firewall{Allow: []node.Rule{{FirstPort: 50000, LastPort: 50000, Sources: []netip.Prefix{netip.MustParsePrefix(world.Operator + "/32")}}}}
	for n := 1; n <= 2; n++ {
		name := fmt.Sprint("cloud-", n)
		m := r.lab.fleet.Create(node.Hardware{
			Name: name, UUID: name, Arch: "arm64", Cores: 2, Memory: 4 * gib, Cloud: vipLog{name, &r.mu, &r.calls},
			Disks: []node.Disk{{ID: "root", Size: 40 * gib, Image: &node.Image{Platform: "hcloud", Arch: "arm64", Version: "v1.12.6"}}},
			Links: []node.Link{
				{MAC: fmt.Sprint("96:00:00:00:00:0", n), LAN: public, Lease: netip.MustParsePrefix(fmt.Sprintf("198.18.0.%d/32", n)), Firewall: firewall},
				{MAC: fmt.Sprint("86:00:00:00:00:0", n), LAN: r.private, Lease: netip.MustParsePrefix(fmt.Sprintf("10.0.1.%d/32", n))},
			},
		})
		m.PowerOn(node.Boot{Data: &node.PlatformData{Platform: "hcloud", Hostname: name}})
		r.machines = append(r.machines, m)
	}
	return r
}

func (r *cloudRack) build(patches ...string) (nodes []*client.Client) {
	for _, address := range []string{"198.18.0.1", "198.18.0.2"} {
		sure(r.apply(r.insecure(address), applyAuto, r.generate(machine.TypeControlPlane, patches...)))
		nodes = append(nodes, r.trusted(address))
	}
	r.ok(nodes[0].Bootstrap(r.ctx, &machineapi.BootstrapRequest{}))
	return nodes
}

func TestCloudVIPMovesThroughTheCloud(t *testing.T) {
	r := newCloudRack(t, "10.0.1.100")
	vip := func(token string) string {
		return "apiVersion: v1alpha1\nkind: HCloudVIPConfig\nname: 10.0.1.100\nlink: eth1\napiToken: " + token
	}
	nodes := r.build(vip("revoked"))
	r.until("the refusal to be logged", func() bool { return strings.Contains(r.dmesg(nodes[0]), "unable to authenticate") })
	r.same(r.status(nodes[1]).Status.Ready, false)
	for _, c := range nodes {
		sure(r.apply(c, applyNoReboot, r.generate(machine.TypeControlPlane, vip("good"))))
	}
	r.until("the second node to be ready", func() bool { return r.status(nodes[1]).Status.Ready })
	r.fault("vip-failover", "")
	r.same(r.calls, "[+cloud-1 -cloud-1 +cloud-2]")

	r.same(sure(nodes[0].Version(client.WithNode(r.ctx, "10.0.1.2"))).Messages[0].Version.Arch, "arm64")
	for _, hidden := range []string{"10.0.1.1:50000", "10.0.1.100:6443", "198.18.0.1:6443"} {
		r.same(r.knock(hidden), "504 no route to host")
	}
}

func TestLayer2VIPDoesNotWorkInACloud(t *testing.T) {
	r := newCloudRack(t, "10.0.1.100")
	nodes := r.build("apiVersion: v1alpha1\nkind: Layer2VIPConfig\nname: 10.0.1.100\nlink: eth1")
	r.same(r.status(nodes[1]).Status.UnmetConditions, `[{nodeReady node "cloud-2" status is not available yet}]`)
}

func TestBalancerServesNodesAndTheDoor(t *testing.T) {
	r := newCloudRack(t, "10.0.1.200")
	b := r.lab.fleet.NewBalancer()
	b.Configure(node.BalancerConfig{
		Public: netip.MustParseAddr("198.18.0.200"), Private: netip.MustParseAddr("10.0.1.200"), LAN: r.private,
		Ports: map[int]int{6443: 6443}, Targets: r.machines,
	})
	r.same(b.Healthy(r.machines[0], 6443), false)
	nodes := r.build("cluster: {apiServer: {certSANs: [198.18.0.200]}}")
	cfg := sure(clientcmd.RESTConfigFromKubeConfig(sure(nodes[0].Kubeconfig(r.ctx))))
	cfg.Host, cfg.Dial = "https://198.18.0.200:6443", r.dial
	r.same(r.readyNodes(sure(kubernetes.NewForConfig(cfg))), "[cloud-1 cloud-2]")
	b.Configure(node.BalancerConfig{})
	r.same(r.knock("198.18.0.200:6443"), "504 no route to host")
}
