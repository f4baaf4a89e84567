package metal

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
)

func traits(c *platform.Cluster, n platform.Node) platform.Traits {
	f := readFacts(n.Facts)
	t := platform.Traits{UUID: f.uuid, MAC: f.mac, InstallDisk: cmp.Or(n.InstallDisk, f.device), DataDisks: map[string]string{}}
	if t.InstallDisk == "" && f.diskID() == "" && n.Image.Platform == bare {
		t.InstallDisk = platform.NoDisk
	}
	for _, disk := range n.DataDisks {
		t.DataDisks[disk.Name] = fmt.Sprintf(`!system_disk && disk.transport != "" && disk.transport != "usb" && disk.size >= %du`, int64(disk.Size))
	}

	l := link{Node: n, mac: f.linkMAC, documents: release.Minor(string(c.Spec.Talos.Contract)) >= 12}
	switch mac, _ := net.ParseMAC(n.Link); {
	case f.linkName != "" && (n.Link == "" || mac != nil):
		l.Link = f.linkName
	case mac != nil && l.mac == "":
		l.mac = mac.String()
	}
	static := platform.Patch{Name: "network/static", Source: "from the node's address"}
	dhcp := platform.Patch{Name: "network/dhcp", Source: static.Source}
	own := &static
	if n.Address.DHCP {
		own = &dhcp
	}
	switch ip := n.Address.IP; {
	case slices.Contains(n.OmitPatches, own.Name):
	case l.isOursToSet():
		own.Docs, l.set = l.addressDocs(), true
	case ip.IsValid(): // it may not be the node's own, and then Talos leaves it out of its certificates
		if t.Names = []string{ip.String()}; !n.IsControlPlane() || !slices.Contains(c.Spec.Talos.Endpoints, ip.String()) {
			own.Docs = encode(mainDoc{machineDoc{CertSANs: t.Names}})
		}
	}
	disk := platform.Patch{Name: "node/install-disk", Source: "from the disk's serial"}
	if f.diskID() != "" {
		disk.Docs = encode(mainDoc{machineDoc{Install: installDoc{diskSelector{f.serial, f.wwid}}}})
	}
	t.Patches = []platform.Patch{static, dhcp, {Name: "network/vip", Source: "from network.vip", Docs: l.vipDocs()}, disk}
	return t
}

// linkAlias is our name for the link that is chosen by its MAC.
const linkAlias = "net0"

// link writes the settings of a node's link. It chooses that by MAC if one is
// known, else by the name in the spec, and else means every network card.
type link struct {
	platform.Node
	mac string
	// documents says that the contract has network documents. set says that addressDocs applies.
	documents, set bool
}

// isOursToSet says no for a node whose platform gives it its address.
func (l link) isOursToSet() bool {
	n := l.Network
	onLAN := l.Address.DHCP || (n.Subnet.Contains(l.Address.IP) && n.Gateway.IsValid())
	return onLAN && (l.Image.Platform == bare || l.Found.IsValid() || l.Link != "" || l.mac != "" || l.holdsVIP())
}

func (l link) holdsVIP() bool { return l.IsControlPlane() && l.Network.VIP.IsValid() }

// card is the network card's name in a document. It is empty where only the older form will do.
func (l link) card() string {
	switch {
	case !l.documents:
		return ""
	case l.mac != "":
		return linkAlias
	}
	return l.Link
}

// vlan has a name of its own, as a card's name with a tag may be too long for Linux.
func (l link) vlan() string { return fmt.Sprint("vlan", l.Network.VLAN) }

func (l link) alias() []*yaml.Node {
	if l.mac == "" {
		return nil
	}
	return encode(document{Version: v1, Kind: "LinkAliasConfig", Name: linkAlias, Selector: match{fmt.Sprintf("mac(link.permanent_addr) == %q", l.mac)}})
}

func (l link) addressDocs() []*yaml.Node {
	cidr, gateway := netip.PrefixFrom(l.Address.IP, l.Network.Subnet.Bits()).String(), l.Network.Gateway.String()
	if l.card() == "" {
		if l.Address.DHCP {
			return l.device(settings{DHCP: true, MTU: l.Network.MTU})
		}
		return l.device(settings{Addresses: []string{cidr}, Routes: []route{{"0.0.0.0/0", gateway}}, MTU: l.Network.MTU})
	}
	docs, doc := l.alias(), document{Version: v1, Kind: "LinkConfig", Name: l.card(), MTU: l.Network.MTU}
	if l.Network.VLAN != 0 {
		docs = append(docs, encode(doc)...)
		doc.Kind, doc.Name, doc.Parent, doc.VLAN = "VLANConfig", l.vlan(), l.card(), l.Network.VLAN
	}
	if l.Address.DHCP {
		return slices.Concat(docs, encode(doc), encode(document{Version: v1, Kind: "DHCPv4Config", Name: doc.Name}))
	}
	doc.Addresses, doc.Routes = []address{{cidr}}, []route{{Gateway: gateway}}
	return append(docs, encode(doc)...)
}

func (l link) vipDocs() []*yaml.Node {
	if !l.holdsVIP() {
		return nil
	}
	if !l.set { // the user's patches set up the link, perhaps as a bond or a VLAN, and link names the outcome
		if _, err := net.ParseMAC(l.Link); err != nil && l.Link != "" {
			l.mac = ""
		}
		l.Network.VLAN = 0
	}
	if l.card() == "" {
		return l.device(settings{VIP: sharedIP{l.Network.VIP.String()}})
	}
	doc := document{Version: v1, Kind: "Layer2VIPConfig", Name: l.Network.VIP.String(), Link: l.card()}
	if l.Network.VLAN != 0 {
		doc.Link = l.vlan()
	}
	if !l.set {
		return append(l.alias(), encode(doc)...)
	}
	return encode(doc)
}

// device writes settings in the form that every Talos reads.
func (l link) device(s settings) []*yaml.Node {
	d := device{Settings: s}
	if l.Network.VLAN != 0 {
		d = device{Settings: settings{MTU: s.MTU}, VLANs: []vlan{{l.Network.VLAN, s}}}
	}
	switch {
	case l.mac != "":
		d.Selector.MAC = l.mac
	case l.Link != "":
		d.Interface = l.Link
	default:
		d.Selector.Physical = true
	}
	return encode(mainDoc{machineDoc{Network: networkDoc{[]device{d}}}})
}
