package render

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
)

// link is what a config says of one link, in either form.
type link struct {
	// An old-style entry may select its link by MAC in place of a name.
	name, mac string
	// made says that the config creates the link, or is what names it.
	made      bool
	addresses []netip.Prefix
	routes    []string
	vip       netip.Addr
}

func (l link) String() string { return cmp.Or(l.name, l.mac, "a selected link") }

func linksOf(cfg config.Provider) (links []link) {
	route := func(to string, via any, metric uint32) string {
		return fmt.Sprintf("to %s via %v with metric %d", cmp.Or(to, "0.0.0.0/0"), via, metric)
	}
	for _, doc := range cfg.NetworkLinkAliasConfigs() {
		links = append(links, link{name: doc.Name(), made: true})
	}
	for _, doc := range cfg.NetworkCommonLinkConfigs() {
		_, physical := doc.(configdoc.NetworkPhysicalLinkConfig)
		l := link{name: doc.Name(), made: !physical}
		for _, a := range doc.Addresses() {
			l.addresses = append(l.addresses, a.Address())
		}
		for _, r := range doc.Routes() {
			to := ""
			if p, ok := r.Destination().Get(); ok {
				to = p.String()
			}
			l.routes = append(l.routes, route(to, r.Gateway().ValueOrZero(), r.Metric().ValueOrZero())+" on "+l.name)
		}
		if links = append(links, l); !physical {
			if vlan, ok := doc.(configdoc.NetworkVLANConfig); ok {
				links = append(links, link{name: vlan.ParentLink()})
			}
		}
	}
	for _, doc := range cfg.NetworkVirtualIPConfigs() {
		links = append(links, link{name: doc.Link(), vip: doc.VIP()})
	}
	for _, doc := range cfg.EthernetConfigs() {
		links = append(links, link{name: doc.Name()})
	}
	for _, device := range cfg.Machine().Network().Devices() {
		l := link{name: device.Interface(), made: device.Bond() != nil || device.Bridge() != nil || device.WireguardConfig() != nil || device.Dummy() || device.Ignore()}
		if selector := device.Selector(); selector != nil {
			l.mac = cmp.Or(selector.HardwareAddress(), selector.PermanentAddress())
		}
		for _, a := range device.Addresses() {
			if p, err := netip.ParsePrefix(a); err == nil {
				l.addresses = append(l.addresses, p)
			}
		}
		for _, r := range device.Routes() {
			l.routes = append(l.routes, route(r.Network(), r.Gateway(), r.Metric())+" on "+l.String())
		}
		if vip := device.VIPConfig(); vip != nil {
			l.vip, _ = netip.ParseAddr(vip.IP())
		}
		links = append(links, l)
		for _, vlan := range device.Vlans() {
			links = append(links, link{name: fmt.Sprintf("%s.%d", l.name, vlan.ID()), made: true})
		}
	}
	return links
}

// links finds settings for a link that the node lacks, which Talos ignores without a word.
func (c *checker) links() {
	if c.traits.Links == nil {
		return
	}
	all := linksOf(c.cfg)
	for _, l := range all {
		has := l.name == "" || l.name == "lo" || slices.Contains(c.traits.Links, l.name) ||
			slices.ContainsFunc(all, func(other link) bool { return other.made && other.name == l.name })
		if l.mac != "" && c.traits.MAC != "" && len(c.traits.Links) == 1 {
			has, _ = path.Match(l.mac, c.traits.MAC)
		}
		switch names := strings.Join(c.traits.Links, ", "); {
		case has:
		case l.vip.IsValid():
			c.refuse(l.String(), "remove it from the patch, and write in cluster.yaml, which finds the link by its MAC:\n"+lines(at("network.vip", str(l.vip.String()))),
				"the patch puts the VIP %s on %s, but the node has no such link; it has %s", l.vip, l, names)
		default:
			c.warn(l.String(), "name one that it has, or the settings have no effect", "the patch configures %s, but the node has no such link; it has %s", l, names)
		}
	}
}

// virtualIPs checks those that the spec's validation has not seen.
func (c *checker) virtualIPs() {
	all, network := linksOf(c.cfg), c.Network
	for _, l := range all {
		if !l.vip.IsValid() {
			continue
		}
		// A link of the patch's own may be on a network that the spec knows nothing of.
		elsewhere := slices.ContainsFunc(all, func(other link) bool {
			return (other.made && other.name == l.name && l.name != linkAlias) || slices.ContainsFunc(other.addresses, func(p netip.Prefix) bool { return p.Contains(l.vip) })
		})
		near, fix := l.vip.String(), "remove it from the patch, and set network.vip"
		switch inside := network.Subnet.Contains(l.vip); {
		case !c.IsControlPlane():
			c.refuse(near, fix, "the patch puts the VIP %s on it, but it is a worker", l.vip)
		case l.vip == network.VIP || c.omits("network/vip") || isCloudVIP(c.cfg, l.vip):
		case l.vip == network.Gateway:
			c.refuse(near, "choose a free address", "the patch's VIP %s is network.gateway", l.vip)
		case c.holder(l.vip) != "":
			c.refuse(near, "choose a free address", "the patch's VIP %s is the address of %s", l.vip, c.holder(l.vip))
		case network.VIP.IsValid() && (inside || !elsewhere):
			c.refuse(near, "keep one of the two", "the patch sets the VIP %s, but network.vip is %s", l.vip, network.VIP)
		case network.Subnet.IsValid() && !inside && !elsewhere:
			c.refuse(near, fix, "the patch's VIP %s is outside network.subnet %s", l.vip, network.Subnet)
		}
	}
}

// isCloudVIP reports whether a provider moves the address, which then need not be in the subnet.
func isCloudVIP(cfg config.Provider, ip netip.Addr) bool {
	return slices.ContainsFunc(cfg.NetworkVirtualIPConfigs(), func(doc configdoc.NetworkVirtualIPConfig) bool {
		_, cloud := doc.(configdoc.NetworkHCloudVIPConfig)
		return cloud && doc.VIP() == ip
	}) || slices.ContainsFunc(cfg.Machine().Network().Devices(), func(device configdoc.Device) bool {
		vip := device.VIPConfig()
		return vip != nil && vip.IP() == ip.String() && (vip.HCloud() != nil || vip.EquinixMetal() != nil)
	})
}

func (c *checker) holder(ip netip.Addr) string {
	for _, n := range c.cluster.Nodes {
		if n.Address.IP == ip {
			return n.Name
		}
	}
	return ""
}
