package hetzner

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/spec"
)

// The hcloud image names its links in the order of the server's cards.
const (
	publicLink  = "eth0"
	privateLink = "eth1"
	privateMTU  = 1450
)

// endpointKey is the resource whose address people dial, if there is one.
func endpointKey(c *platform.Cluster) string {
	kind := map[spec.Access]string{spec.FloatingIP: kindFloating, spec.LoadBalancer: kindBalancer}[c.Spec.Hetzner.Access]
	if kind == "" {
		return ""
	}
	return platform.Resource{Kind: kind, Name: endpointName(c)}.Key()
}

func endpointName(c *platform.Cluster) string { return nameOf(c.Spec.Name, "api") }

func publicEndpoint(c *platform.Cluster) spec.Endpoint {
	if key := endpointKey(c); key != "" {
		return spec.EndpointAt(c.AddressOf(key).String())
	} else if c.Spec.Hetzner.Access == spec.Private {
		return ""
	}
	// Talos puts a node's own addresses into its certificates.
	var best platform.Node
	for _, n := range c.Nodes {
		record, other := c.Remembered[n.Name], c.Remembered[best.Name]
		if n.IsControlPlane() && record.Reach != "" && (best.Name == "" || record.Joined && !other.Joined || record.Joined == other.Joined && n.Name < best.Name) {
			best = n
		}
	}
	return spec.EndpointAt(cmp.Or(c.Remembered[best.Name].Reach, platform.Unassigned().String()))
}

func traits(c *platform.Cluster, n platform.Node) platform.Traits {
	t := platform.Traits{Links: []string{publicLink, privateLink}, InstallDisk: "/dev/sda", DataDisks: map[string]string{}}
	for _, disk := range n.DataDisks {
		// A volume has no id until it exists. Once Talos has claimed one, it finds it again by its partition's label.
		t.DataDisks[disk.Name] = fmt.Sprintf(`disk.size == %du * GiB && disk.symlinks.exists(link, link.startsWith("/dev/disk/by-id/scsi-0HC_Volume_"))`, disk.Size/spec.GiB)
	}
	var private, public netip.Addr
	var flannel []*yaml.Node
	key := endpointKey(c)
	if key != "" {
		t.Names = []string{c.AddressOf(key).String()}
	}
	if n.IsControlPlane() {
		if private = c.Spec.Network.VIP; c.Spec.Hetzner.Access == spec.FloatingIP {
			public = c.AddressOf(key)
		}
		if cmp.Or(c.Spec.Kubernetes.CNI, spec.Flannel) == spec.Flannel { // it would pick the public link, which the firewall closes
			flannel = parse("cluster:\n  network:\n    cni:\n      name: flannel\n      flannel:\n        extraArgs: [--iface=%s]", privateLink)
		}
	}
	w := patchWriter{documents: release.Minor(string(cmp.Or(c.Spec.Talos.Contract, release.DefaultTalos))) >= 12, token: c.Secret(tokenVariable)}
	t.Patches = []platform.Patch{
		{Name: "network/static", Source: "from the server's two links", Docs: w.links(cmp.Or(n.Network.MTU, privateMTU))},
		{Name: "network/vip", Source: "from network.vip", Docs: w.vip(private, privateLink)},
		{Name: "network/floating-ip", Source: "from hetzner.access", Docs: w.vip(public, publicLink)},
		{Name: "network/flannel", Source: "from the private network", Docs: flannel},
		{Name: "cluster/cloud-provider", Source: "from platform", Docs: parse("cluster:\n  externalCloudProvider:\n    enabled: true")},
	}
	return t
}

type patchWriter struct {
	// documents says that the contract has network documents, which nodes older than 1.12 reject.
	documents bool
	token     string
}

// links names both, since configuring one switches off DHCP on the other.
func (w patchWriter) links(mtu int) []*yaml.Node {
	if !w.documents {
		return parse("machine:\n  network:\n    interfaces:\n      - {interface: %s, dhcp: true}\n      - {interface: %s, dhcp: true, mtu: %d}", publicLink, privateLink, mtu)
	}
	const document = "apiVersion: v1alpha1\nkind: %s\nname: %s\n"
	return slices.Concat(
		parse(document+"up: true", "LinkConfig", publicLink), parse(document, "DHCPv4Config", publicLink),
		parse(document+"up: true\nmtu: %d", "LinkConfig", privateLink, mtu), parse(document, "DHCPv4Config", privateLink),
	)
}

// vip has Talos move an alias IP or a floating IP through Hetzner's API.
func (w patchWriter) vip(ip netip.Addr, link string) []*yaml.Node {
	switch {
	case !ip.IsValid():
		return nil
	case w.documents:
		return parse("apiVersion: v1alpha1\nkind: HCloudVIPConfig\nname: %s\nlink: %s\napiToken: %+q", ip, link, w.token)
	}
	return parse("machine:\n  network:\n    interfaces:\n      - interface: %s\n        vip:\n          ip: %s\n          hcloud:\n            apiToken: %+q", link, ip, w.token)
}

// parse reads one document. The only free text that goes in is the token, as %+q, whose escapes are YAML's too.
func parse(format string, args ...any) []*yaml.Node {
	var doc yaml.Node
	_ = yaml.Unmarshal(fmt.Appendf(nil, format, args...), &doc)
	return doc.Content
}
