package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/kubelabel"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/spec"
)

// target is the node being rendered.
type target struct {
	platform.Node
	cluster       *platform.Cluster
	traits        platform.Traits
	bundle        *secrets.Bundle
	manifestFiles manifestFiles
}

// generated is a patch that we derive from the spec. With no documents, the node does not need it.
type generated struct {
	name, source string
	docs         docs
}

// generatedPatches lists our patches in the order in which they apply. Their
// names are part of the spec format, since omitPatches refers to them.
func (t target) generatedPatches() []generated {
	patches := []generated{
		{"platform/" + string(t.cluster.Spec.Platform), "from platform and talos", t.install()},
		{"node/hostname", "from the node's name", t.hostname()},
		{"network/static", "from the node's address", when(t.Address.IP.IsValid(), t.link)},
		{"network/dhcp", "from the node's address", when(t.Address.DHCP, t.link)},
		{"network/dns", "from network.nameservers", t.resolvers()},
		{"network/time", "from network.timeServers", t.timeServers()},
		{"network/node-ip", "from network.subnet", t.nodeIP()},
		{"network/vip", "from network.vip", t.vip()},
		{"cluster/names", "from the endpoints and certSANs", t.certificateNames()},
		{"cluster/cni", "from kubernetes.cni", t.cni()},
		{"cluster/scheduling", "from scheduleOnControlPlanes", t.scheduling()},
		{"cluster/manifests", "from manifests", t.manifests()},
		{"node/labels", "from labels and taints", t.labels()},
		{"node/data-disks", "from dataDisks", t.dataDisks()},
	}
	for _, p := range t.traits.Patches {
		own := generated{p.Name, p.Source, p.Docs}
		if i := slices.IndexFunc(patches, func(g generated) bool { return g.name == p.Name }); i >= 0 {
			patches[i] = own
		} else {
			patches = append(patches, own)
		}
	}
	return patches
}

func when(needed bool, build func() docs) docs {
	if !needed {
		return nil
	}
	return build()
}

// documents says whether the contract writes network settings as documents of
// their own, which nodes older than 1.12 reject.
func (t target) documents() bool { return release.Minor(string(t.cluster.Spec.Talos.Contract)) >= 12 }

func (t target) install() docs {
	return docs{at("machine.install", block(
		at("disk", str(t.traits.InstallDisk)),
		at("image", str(cmp.Or(t.Talos.Installer, t.Image.Installer()))),
	))}
}

func (t target) hostname() docs {
	if t.documents() {
		return docs{document("HostnameConfig", "", at("auto", str("off")), at("hostname", str(t.Name)))}
	}
	return docs{at("machine.network.hostname", str(t.Name))}
}

// linkAlias is our name for the link that holds the node's address. It is
// chosen by MAC, because a link name that the node lacks fails silently.
const linkAlias = "net0"

func (t target) link() docs {
	var address, route, mtu *yaml.Node
	if t.Network.MTU != 0 {
		mtu = at("mtu", plain(strconv.Itoa(t.Network.MTU)))
	}
	if !t.Address.DHCP {
		address = str(netip.PrefixFrom(t.Address.IP, t.Network.Subnet.Bits()).String())
		route = at("gateway", str(t.Network.Gateway.String()))
	}
	if !t.documents() {
		if t.Address.DHCP {
			return t.oldInterface(at("dhcp", plain("true")), mtu)
		}
		return t.oldInterface(at("addresses", list(address)), at("routes", list(block(at("network", str("0.0.0.0/0")), route))), mtu)
	}
	alias := document("LinkAliasConfig", linkAlias, at("selector.match", str(fmt.Sprintf("mac(link.permanent_addr) == %q", t.traits.MAC))))
	if t.Address.DHCP {
		return docs{alias, document("LinkConfig", linkAlias, mtu), document("DHCPv4Config", linkAlias)}
	}
	return docs{alias, document("LinkConfig", linkAlias, mtu, at("addresses", list(at("address", address))), at("routes", list(route)))}
}

func (t target) oldInterface(settings ...*yaml.Node) docs {
	// Machinery merges entries whose selectors are ==, which a pointer field such as physical never is.
	selector := at("deviceSelector.hardwareAddr", str(t.traits.MAC))
	return docs{at("machine.network.interfaces", list(block(append(docs{selector}, settings...)...)))}
}

func (t target) resolvers() docs {
	if len(t.Network.Nameservers) == 0 {
		return nil
	}
	var bare, wrapped docs
	for _, ip := range t.Network.Nameservers {
		bare, wrapped = append(bare, str(ip.String())), append(wrapped, at("address", str(ip.String())))
	}
	if t.documents() {
		return docs{document("ResolverConfig", "", at("nameservers", list(wrapped...)))}
	}
	return docs{at("machine.network.nameservers", list(bare...))}
}

func (t target) timeServers() docs {
	servers := t.Network.TimeServers
	switch {
	case len(servers) == 0:
		return nil
	case !t.documents():
		return docs{at("machine.time.servers", strs(servers))}
	case isClockDevice(servers[0]):
		return docs{document("TimeSyncConfig", "", at("ptp.devices", strs(servers)))}
	}
	return docs{document("TimeSyncConfig", "", at("ntp.servers", strs(servers)))}
}

// nodeIP makes etcd and the kubelet agree on the node's address, and keeps both off the VIP.
func (t target) nodeIP() docs {
	if !t.Network.Subnet.IsValid() {
		return nil
	}
	subnets := []string{t.Network.Subnet.String()}
	var etcd *yaml.Node
	if t.IsControlPlane() {
		if vip := t.Network.VIP; vip.IsValid() {
			subnets = append(subnets, "!"+netip.PrefixFrom(vip, vip.BitLen()).String())
		}
		etcd = at("cluster.etcd.advertisedSubnets", strs(subnets))
	}
	return docs{block(at("machine.kubelet.nodeIP.validSubnets", strs(subnets)), etcd)}
}

func (t target) vip() docs {
	switch vip := t.Network.VIP; {
	case !vip.IsValid() || !t.IsControlPlane():
		return nil
	case t.documents():
		return docs{document("Layer2VIPConfig", vip.String(), at("link", str(linkAlias)))}
	default:
		return t.oldInterface(at("vip.ip", str(vip.String())))
	}
}

// certificateNames adds every name by which people reach the APIs. Talos adds
// each node's own addresses and the endpoint by itself.
func (t target) certificateNames() docs {
	if !t.IsControlPlane() {
		return nil
	}
	s := t.cluster.Spec
	var talosNames []string
	for _, endpoint := range s.Talos.Endpoints {
		talosNames = append(talosNames, cmp.Or(spec.Endpoint("https://"+endpoint).Host(), endpoint))
	}
	kubeNames := slices.Concat(s.Kubernetes.CertSANs, talosNames, t.traits.Names, []string{s.Kubernetes.PublicEndpoint.Host()})
	if s.Network.VIP.IsValid() {
		kubeNames = append(kubeNames, s.Network.VIP.String())
	}
	kubeNames = slices.DeleteFunc(kubeNames, func(name string) bool { return name == "" || name == s.Kubernetes.Endpoint.Host() })
	return nonEmpty(block(at("machine.certSANs", strs(unique(talosNames))), at("cluster.apiServer.certSANs", strs(unique(kubeNames)))))
}

func unique(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// scheduling also drops the label that would keep load balancers off the only nodes there are.
func (t target) scheduling() docs {
	if !t.IsControlPlane() || !*t.cluster.Spec.Kubernetes.ScheduleOnControlPlanes {
		return nil
	}
	return docs{block(
		at("machine.nodeLabels", pair("node.kubernetes.io/exclude-from-external-load-balancers", pair("$patch", str("delete")))),
		at("cluster.allowSchedulingOnControlPlanes", plain("true")),
	)}
}

// labels writes what the node may set on itself. Kubernetes lets a worker bring
// taints only when it registers; the engine keeps those and the rest through the API.
func (t target) labels() docs {
	var labels, taints, registered docs
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		if t.IsControlPlane() || !kubelabel.Restricted(key) {
			labels = append(labels, pair(key, quoted(t.Labels[key])))
		}
	}
	for _, taint := range t.Taints {
		if t.IsControlPlane() {
			taints = append(taints, pair(taint.Key, str(strings.TrimPrefix(taint.Value+":"+taint.Effect, ":"))))
		} else {
			registered = append(registered, block(at("key", str(taint.Key)), at("value", str(taint.Value)), at("effect", str(taint.Effect))))
		}
	}
	return nonEmpty(at("machine", block(
		at("nodeLabels", block(labels...)),
		at("nodeTaints", block(taints...)),
		at("kubelet.extraConfig.registerWithTaints", list(registered...)),
	)))
}

// dataDisks mounts each disk writable for the kubelet, which otherwise sees /var/mnt read-only.
func (t target) dataDisks() docs {
	var mounts, volumes docs
	for _, disk := range slices.SortedFunc(slices.Values(t.DataDisks), func(a, b spec.DataDisk) int { return cmp.Compare(a.Name, b.Name) }) {
		path := "/var/mnt/" + disk.Name
		mounts = append(mounts, block(at("destination", str(path)), at("source", str(path)), at("type", str("bind")), at("options", strs([]string{"bind", "rshared", "rw"}))))
		volumes = append(volumes, document("UserVolumeConfig", disk.Name, at("provisioning", block(
			at("diskSelector.match", str(t.traits.DataDisks[disk.Name])), at("minSize", str("512MiB")), at("grow", plain("true")),
		))))
	}
	return append(nonEmpty(at("machine.kubelet.extraMounts", list(mounts...))), volumes...)
}
