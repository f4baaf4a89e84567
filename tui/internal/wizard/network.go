package wizard

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/form"
)

const usualMTU = 1500

// networkSteps ask for a LAN's settings, then for the VIP and the nodes' addresses on it.
func (f *Flow) networkSteps() []step {
	return []step{
		{stage: "Network", page: f.networkPage},
		{work: f.suggestAddresses},
		{stage: "Network", page: f.addressPage},
		{work: f.checkAddresses},
	}
}

// suggestNetwork fills in what the platform knows of a network, unless the user has given a subnet of their own.
func (f *Flow) suggestNetwork(from status.Network, nameservers []netip.Addr) {
	n := &f.cluster.Network
	if subnet := from.Subnet.Masked(); subnet != f.offered.Subnet.Masked() && n.Subnet == f.offered.Subnet.Masked() {
		n.Subnet, n.Gateway, n.MTU = subnet, from.Gateway, 0
		// A resolver on the host itself, or on its VPN, is out of the nodes' reach.
		vpn := netip.MustParsePrefix("100.64.0.0/10")
		n.Nameservers = slices.DeleteFunc(slices.Clone(nameservers), func(ip netip.Addr) bool { return !ip.Is4() || ip.IsLoopback() || vpn.Contains(ip) })
		if len(n.Nameservers) == 0 {
			n.Nameservers = nil
		}
		if from.MTU < usualMTU {
			n.MTU = from.MTU
		}
	}
	f.offered = from
}

func (f *Flow) networkPage() form.Page {
	n := &f.cluster.Network
	subnet := value{get: parsed(&n.Subnet).get, set: func(s string) error {
		p, err := netip.ParsePrefix(s)
		if err != nil || !p.Addr().Is4() || p.Bits() < 8 || p.Bits() > 29 {
			return fmt.Errorf("%q is not a subnet for nodes; write it like 192.168.1.0/24", s)
		}
		n.Subnet = p.Masked()
		f.avoidClusterRanges()
		return nil
	}}
	page := form.Page{Title: "Network", Intro: "The network that the nodes join.", Questions: []form.Question{
		f.bind("network.subnet", subnet, form.Question{Title: "Subnet", Help: "With its prefix length, like 192.168.1.0/24."}),
		f.bind("network.gateway", address(&n.Gateway), form.Question{
			Title: "Gateway", Help: "Your router. The nodes reach the internet through it.", Check: required(n.Subnet.Addr().Next().String()),
		}),
		f.bind("network.nameservers", list(&n.Nameservers, netip.Addr.String, parseIP), form.Question{
			Title: "DNS servers", Help: "Put commas between several.", Placeholder: "Talos's own: 1.1.1.1, 8.8.8.8",
		}),
		f.bind("network.vlan", number(&n.VLAN), form.Question{
			Title: "VLAN", Help: "A tag from 1 to 4094. The subnet and gateway must then be that VLAN's.", Placeholder: "untagged",
		}),
	}}
	if f.offered.Subnet.IsValid() {
		page.Intro = "The network that the nodes join. The suggestions come from " + f.offered.Name + "."
	}
	if mtu := f.offered.MTU; mtu != 0 && mtu != usualMTU {
		page.Questions = append(page.Questions, f.bind("network.mtu", number(&n.MTU), form.Question{
			Title: "MTU", Help: fmt.Sprintf("%s carries packets of up to %d bytes.", f.offered.Name, mtu), Placeholder: "1500",
		}))
	}
	return page
}

// avoidClusterRanges moves the pod and service ranges if the LAN lies in their defaults.
func (f *Flow) avoidClusterRanges() {
	k, subnet := &f.cluster.Kubernetes, f.cluster.Network.Subnet
	k.PodSubnet, k.ServiceSubnet = netip.Prefix{}, netip.Prefix{}
	if subnet.Overlaps(spec.DefaultPodSubnet()) {
		k.PodSubnet = netip.MustParsePrefix("172.20.0.0/16")
	}
	if subnet.Overlaps(spec.DefaultServiceSubnet()) {
		k.ServiceSubnet = netip.MustParsePrefix("172.21.0.0/16")
	}
}
