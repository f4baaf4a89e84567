package vsphere

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/spec"
)

func traits(c *platform.Cluster, n platform.Node) platform.Traits {
	t := platform.Traits{UUID: uuidOf(c, n.Name), MAC: macOf(c, n.Name, 0), InstallDisk: "/dev/sda", DataDisks: map[string]string{}}
	if n.Image.Platform == talosPlatform {
		for i := range portGroupsOf(&n) {
			t.Links = append(t.Links, fmt.Sprint("eth", i))
		}
	}
	// Talos uses a selector once, and from then on finds the volume by its label, so a disk that grows is not lost.
	for _, disk := range n.DataDisks {
		t.DataDisks[disk.Name] = fmt.Sprintf("!system_disk && disk.size == %du", int64(capacityOf(disk, n.DataDisks)))
	}
	t.Patches = []platform.Patch{
		{Name: "network/extra-links", Source: "from vsphere.extraPortGroups", Docs: extraLinks(c, &n)},
		{Name: "vsphere/offload", Source: "VmxNet3's checksum offload breaks VXLAN", Docs: offload(c.Spec.Kubernetes.CNI, t.Links)},
	}
	if t.Links != nil && c.Spec.Kubernetes.CNI == spec.Flannel {
		t.Links = append(t.Links, flannelLink)
	}
	return t
}

// flannelLink is the tunnel that Flannel adds to each node.
const flannelLink = "flannel.1"

// offload turns off what corrupts tunnelled packets. Left on, nodes are Ready
// and ping works, but TCP between pods on different nodes does not.
func offload(cni spec.CNI, links []string) (docs []*yaml.Node) {
	const head = "apiVersion: v1alpha1\nkind: EthernetConfig\nname: %s\nfeatures:\n"
	if cni == spec.Flannel {
		return []*yaml.Node{document(head+"  tx-checksum-ip-generic: false", flannelLink)}
	}
	for _, link := range links {
		docs = append(docs, document(head+"  tx-udp_tnl-segmentation: false\n  tx-udp_tnl-csum-segmentation: false", link))
	}
	return docs
}

// extraLinks gives the other cards DHCP, with routes that lose to the first card's.
func extraLinks(c *platform.Cluster, n *platform.Node) (docs []*yaml.Node) {
	for i := 1; i <= len(n.VSphere.ExtraPortGroups); i++ {
		mac, metric := macOf(c, n.Name, i), 2048+i
		if release.Minor(string(c.Spec.Talos.Contract)) < 12 {
			docs = append(docs, document(`
machine:
  network:
    interfaces:
      - deviceSelector:
          hardwareAddr: %q
        dhcp: true
        dhcpOptions:
          routeMetric: %d`, mac, metric))
			continue
		}
		docs = append(docs,
			document("apiVersion: v1alpha1\nkind: LinkAliasConfig\nname: net%d\nselector:\n  match: mac(link.permanent_addr) == %q", i, mac),
			document("apiVersion: v1alpha1\nkind: DHCPv4Config\nname: net%d\nrouteMetric: %d", i, metric))
	}
	return docs
}

// document parses our own YAML, which never holds a user's text.
func document(format string, args ...any) *yaml.Node {
	var doc yaml.Node
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &doc); err != nil {
		panic(err)
	}
	return doc.Content[0]
}
