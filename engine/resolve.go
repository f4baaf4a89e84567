package engine

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/talwiz/talwiz/engine/internal/addon"
	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/profiles"
)

// chooseTalos picks the default Talos version once, asking the factory for the newest patch.
func (c *cluster) chooseTalos(ctx context.Context) {
	if c.state.Created || c.file.Cluster.Talos.Version != "" || c.state.Pins.TalosIsDefault {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	versions, _ := c.TalosVersions(ctx, c.file.Cluster) // offline, it gives the built-in one
	c.state.Pins.Talos, c.state.Pins.TalosIsDefault = versions[0], true
}

// resolve fills in every default and allocation, from the spec and the state alone.
func (c *cluster) resolve() {
	s := c.file.Cluster
	old := c.state.Pins
	if !c.state.Created { // until then pins follow the spec
		if old = (workspace.Pins{}); c.state.Pins.TalosIsDefault && s.Talos.Version == "" {
			old = workspace.Pins{Talos: c.state.Pins.Talos, TalosIsDefault: true}
		}
	}
	k := &s.Kubernetes
	k.PodSubnet, k.ServiceSubnet = cmp.Or(k.PodSubnet, prefix(old.PodSubnet)), cmp.Or(k.ServiceSubnet, prefix(old.ServiceSubnet))
	s.Talos.Version = cmp.Or(s.Talos.Version, old.Talos, release.DefaultTalos)
	running, _ := release.Find(string(s.Talos.Version))
	s.Talos.Contract = cmp.Or(s.Talos.Contract, old.Contract, spec.Version(running.DefaultContract()))
	k.Version = cmp.Or(k.Version, old.Kubernetes, spec.Version(running.DefaultKubernetes))
	k.CNI = cmp.Or(k.CNI, old.CNI)
	if c.kind.Defaults != nil {
		c.kind.Defaults(&s)
	}
	k.CNI = cmp.Or(k.CNI, spec.Flannel)
	addon.Complete(&s)
	k.PodSubnet, k.ServiceSubnet = cmp.Or(k.PodSubnet, spec.DefaultPodSubnet()), cmp.Or(k.ServiceSubnet, spec.DefaultServiceSubnet())
	k.Domain = cmp.Or(k.Domain, old.Domain, "cluster.local")

	c.want = &platform.Cluster{
		Owner: c.secrets.Owner(), Remembered: maps.Clone(c.state.Nodes), Assigned: maps.Clone(c.state.Assigned),
		Secret: c.clusterCredential,
	}
	for _, m := range s.Members() {
		c.want.Nodes = append(c.want.Nodes, c.resolveNode(s, m))
	}
	if k.ScheduleOnControlPlanes == nil {
		noWorker := !slices.ContainsFunc(c.want.Nodes, func(n platform.Node) bool { return !n.IsControlPlane() })
		k.ScheduleOnControlPlanes = new(old.ScheduleOnControlPlanes || (!c.state.Created && noWorker))
	}
	k.Endpoint = cmp.Or(k.Endpoint, old.Endpoint, c.defaultEndpoint(s.Network.VIP))
	c.want.Spec = s
	c.pins = workspace.Pins{
		Talos: s.Talos.Version, TalosIsDefault: old.TalosIsDefault && s.Talos.Version == old.Talos, Contract: s.Talos.Contract,
		Kubernetes: k.Version, CNI: k.CNI, Endpoint: k.Endpoint, VIP: text(s.Network.VIP),
		PodSubnet: k.PodSubnet.String(), ServiceSubnet: k.ServiceSubnet.String(), Domain: k.Domain,
		ScheduleOnControlPlanes: *k.ScheduleOnControlPlanes,
	}
}

func (c *cluster) resolveNode(s spec.Cluster, m spec.Member) platform.Node {
	record := c.state.Nodes[m.Name]
	n := platform.Node{Member: m, FixedID: m.VMID != 0, Facts: maps.Clone(record.Facts), Installed: record.Configured}
	if m.Address == (spec.Address{}) {
		n.Address.IP, _ = netip.ParseAddr(record.Address)
	}
	n.Host, n.VMID = cmp.Or(m.Host, record.Host), cmp.Or(m.VMID, record.ID)
	if len(n.Network.Nameservers) == 0 && n.Network.Gateway.IsValid() && !n.Address.DHCP && !c.kind.OwnNetwork {
		// Part of format version 1. A router is not always a DNS server.
		n.Network.Nameservers = []netip.Addr{n.Network.Gateway, netip.AddrFrom4([4]byte{1, 1, 1, 1})}
	}
	extensions := slices.Concat(c.kind.Extensions, m.Talos.Extensions)
	for _, name := range m.Profiles {
		profile, _ := profiles.FindPatch(name)
		for _, extension := range profile.Extensions {
			extensions = append(extensions, spec.Extension(extension))
		}
	}
	n.Image = factory.Image{
		Factory: s.Talos.Factory, Version: s.Talos.Version, Platform: cmp.Or(m.Talos.Platform, c.kind.TalosPlatform),
		Schematic: factory.Schematic{Extensions: extensions, KernelArgs: m.Talos.KernelArgs},
	}
	return n
}

// bootstrapNode is the recorded one, or else the first control plane by name
// that has a static address, so that the order of the spec does not matter.
func (c *cluster) bootstrapNode() *platform.Node {
	if n := c.want.Node(c.state.BootstrapNode); n != nil && c.state.Created {
		return n
	}
	var best *platform.Node
	for i, n := range c.want.Nodes {
		if n.IsControlPlane() && (best == nil || (best.Address.DHCP && !n.Address.DHCP) || (best.Address.DHCP == n.Address.DHCP && n.Name < best.Name)) {
			best = &c.want.Nodes[i]
		}
	}
	return best
}

func (c *cluster) defaultEndpoint(vip netip.Addr) spec.Endpoint {
	if n := c.bootstrapNode(); !vip.IsValid() && n != nil {
		vip = n.Address.IP
	}
	return spec.EndpointAt(cmp.Or(vip, platform.Unassigned()).String())
}

// clusterCredential gives the credential that the cluster itself uses. Until
// the cluster is created, that is the user's own.
func (c *cluster) clusterCredential(variable string) string {
	if saved := c.secrets.Values[inCluster(variable)]; saved != "" && c.state.Created {
		return saved
	}
	return cmp.Or(c.credential(c.secrets, variable), "<"+variable+" is not set>")
}

func prefix(s string) netip.Prefix {
	p, _ := netip.ParsePrefix(s)
	return p
}

// text is an address's String, but empty for none.
func text(ip netip.Addr) string {
	if !ip.IsValid() {
		return ""
	}
	return ip.String()
}

// checkPins refuses edits to what is fixed for a cluster's life.
func (c *cluster) checkPins() (problems spec.Problems) {
	old, now := c.state.Pins, c.pins
	if !c.state.Created {
		return nil
	}
	for _, pin := range []struct{ path, was, is, why string }{
		{"kubernetes.endpoint", string(old.Endpoint), string(now.Endpoint), "every service-account token names it; for another name in the kubeconfig, set kubernetes.publicEndpoint"},
		{"kubernetes.podSubnet", old.PodSubnet, now.PodSubnet, "every node and pod holds addresses from it"},
		{"kubernetes.serviceSubnet", old.ServiceSubnet, now.ServiceSubnet, "every Service holds an address from it"},
		{"kubernetes.domain", old.Domain, now.Domain, "certificates and every Service's name hold it"},
	} {
		if pin.was != "" && pin.was != pin.is {
			problems.Refuse(pin.path, "put it back: "+pin.why, "%s cannot change from %s to %s in a cluster that exists", pin.path, pin.was, pin.is)
		}
	}
	if old.VIP != now.VIP && old.VIP == old.Endpoint.Host() && old.VIP != "" {
		problems.Refuse("network.vip", "put it back: every node dials it, and every service-account token names it", "the VIP cannot change, as %s is the cluster's endpoint", old.VIP)
	}
	if old.CNI != now.CNI && old.CNI != spec.NoCNI && old.CNI != "" {
		problems.Refuse("kubernetes.cni", "put it back; swapping the pod network takes steps that talwiz does not do", "kubernetes.cni cannot change from %s to %s in a cluster that exists", old.CNI, now.CNI)
	}
	return problems
}
