package hetzner

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

const (
	maxSubnets = 50
	maxRoutes  = 100
)

type network struct {
	object
	lan     *world.LAN // its range and its gateway
	subnets []subnet
	routes  []route
	members []*member
}

type subnet struct {
	prefix netip.Prefix
	zone   string
}

type route struct {
	destination netip.Prefix
	gateway     netip.Addr
}

func (n *network) view() schema.Network {
	ids := func(kind string) []int64 {
		return list(where(n.members, func(m *member) bool { return m.owner.kind == kind }), func(m *member) int64 { return m.owner.id })
	}
	return schema.Network{
		ID: n.id, Name: n.name, Created: n.created, Labels: n.labels, IPRange: n.lan.Subnet.String(),
		Servers: ids("server"), LoadBalancers: ids("load_balancer"), Protection: schema.NetworkProtection{Delete: n.protected},
		Subnets: list(n.subnets, func(s subnet) schema.NetworkSubnet {
			return schema.NetworkSubnet{Type: "cloud", IPRange: s.prefix.String(), NetworkZone: s.zone, Gateway: n.lan.Gateway.String()}
		}),
		Routes: list(n.routes, func(r route) schema.NetworkRoute {
			return schema.NetworkRoute{Destination: r.destination.String(), Gateway: r.gateway.String()}
		}),
	}
}

func (c *Cloud) serveNetworks() {
	t := &c.networks
	*t = table[*network]{kind: "network", sorts: "id name created", show: func(n *network) any { return n.view() }}
	t.serve(c, func(_ *request, n *network) (reply, error) {
		for _, m := range where(n.members, func(m *member) bool { return m.owner.foreign }) {
			c.violation("deleting %s detached %s, which is someone else's", n, m.owner)
		}
		t.remove(c, n)
		return nil, nil
	})
	t.serveProtection(c)
	onCreate(c, t, "name ip_range", func(_ *request, in schema.NetworkCreateRequest) (reply, error) {
		n, err := c.designNetwork(in)
		if err != nil {
			return nil, err
		}
		t.add(c, n)
		return reply{"network": n.view()}, nil
	})
	onAction(c, t, "add_subnet", "type network_zone", func(r *request, n *network, in schema.NetworkSubnet) (reply, error) {
		s, err := c.designSubnet(n, in)
		if err != nil {
			return nil, err
		}
		return c.do(r, &n.object, time.Second, func() { n.subnets = append(n.subnets, s) })
	})
	onAction(c, t, "delete_subnet", "ip_range", func(r *request, n *network, in schema.NetworkSubnet) (reply, error) {
		i := slices.IndexFunc(n.subnets, func(s subnet) bool { return s.prefix.String() == in.IPRange })
		if i < 0 {
			return nil, refuse("not_found", "subnet not found")
		}
		s := n.subnets[i]
		if slices.ContainsFunc(n.members, func(m *member) bool { return s.prefix.Contains(m.ip) }) {
			return nil, refuse("service_error", "cannot remove subnet because servers are attached to it")
		}
		return c.do(r, &n.object, time.Second, func() { n.subnets = without(n.subnets, s) })
	})
	onAction(c, t, "add_route", "destination gateway", func(r *request, n *network, in schema.NetworkRoute) (reply, error) {
		added, err := n.designRoute(in)
		if err != nil {
			return nil, err
		}
		return c.do(r, &n.object, time.Second, func() { n.routes = append(n.routes, added) })
	})
	onAction(c, t, "delete_route", "destination gateway", func(r *request, n *network, in schema.NetworkRoute) (reply, error) {
		i := slices.Index(n.view().Routes, in)
		if i < 0 {
			return nil, refuse("not_found", "route not found")
		}
		removed := n.routes[i]
		return c.do(r, &n.object, time.Second, func() { n.routes = without(n.routes, removed) })
	})
}

func within(inner, outer netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && inner.Bits() >= outer.Bits()
}

// privateRange reads a range of RFC 1918 that has no host bits set.
func privateRange(field, text string, maxBits int) (netip.Prefix, error) {
	p, err := netip.ParsePrefix(text)
	switch {
	case err != nil || p != p.Masked():
		return p, invalid(field, "Not a valid network in CIDR notation.")
	case !slices.ContainsFunc([]string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}, func(r string) bool { return within(p, netip.MustParsePrefix(r)) }):
		return p, invalid(field, "Must be a private IPv4 range of RFC 1918.")
	case p.Bits() > maxBits:
		return p, invalid(field, "Must be /%d or larger.", maxBits)
	}
	return p, nil
}

func (c *Cloud) designNetwork(in schema.NetworkCreateRequest) (*network, error) {
	prefix, err := privateRange("ip_range", in.IPRange, 24)
	if err != nil {
		return nil, err
	}
	n := &network{lan: &world.LAN{Subnet: prefix, Gateway: prefix.Addr().Next(), Routed: true, Private: true}}
	for _, wanted := range in.Subnets {
		s, err := c.designSubnet(n, wanted)
		if err != nil {
			return nil, err
		}
		n.subnets = append(n.subnets, s)
	}
	for _, wanted := range in.Routes {
		r, err := n.designRoute(wanted)
		if err != nil {
			return nil, err
		}
		n.routes = append(n.routes, r)
	}
	n.object, err = c.networks.admit(c, in.Name, in.Labels)
	return n, err
}

// overlaps reports whether p touches a subnet or a route other than the default one.
func (n *network) overlaps(p netip.Prefix) bool {
	return slices.ContainsFunc(n.subnets, func(s subnet) bool { return s.prefix.Overlaps(p) }) ||
		slices.ContainsFunc(n.routes, func(r route) bool { return r.destination.Bits() > 0 && r.destination.Overlaps(p) })
}

// freeRange returns the first /24 that is in no use, or the last one.
func (n *network) freeRange() netip.Prefix {
	p := netip.PrefixFrom(n.lan.Subnet.Addr(), 24)
	for n.overlaps(p) && n.lan.Subnet.Contains(broadcast(p).Next()) {
		p = netip.PrefixFrom(broadcast(p).Next(), 24)
	}
	return p
}

func (c *Cloud) designSubnet(n *network, in schema.NetworkSubnet) (subnet, error) {
	prefix, err := privateRange("ip_range", cmp.Or(in.IPRange, n.freeRange().String()), 30)
	switch {
	case err != nil:
	case in.Type != "cloud" && in.Type != "server":
		err = invalid("type", "Must be cloud, since the account has no vSwitch.")
	case c.firstIn(in.NetworkZone) == nil:
		err = invalid("network_zone", "Unknown network zone.")
	case len(n.subnets) > 0 && n.subnets[0].zone != in.NetworkZone:
		err = invalid("network_zone", "All subnets must be in one network zone.")
	case !within(prefix, n.lan.Subnet):
		err = invalid("ip_range", "Must be inside the network's range.")
	case n.overlaps(prefix):
		err = invalid("ip_range", "Overlaps another subnet or a route.")
	case len(n.subnets) >= maxSubnets:
		err = overLimit("subnet", "subnet_limit")
	}
	return subnet{prefix, in.NetworkZone}, err
}

func (c *Cloud) firstIn(zone string) *schema.Location {
	for _, l := range c.locations.items {
		if l.view.NetworkZone == zone {
			return &l.view
		}
	}
	return nil
}

func (n *network) designRoute(in schema.NetworkRoute) (r route, err error) {
	if r.destination = netip.MustParsePrefix("0.0.0.0/0"); in.Destination != r.destination.String() {
		r.destination, err = privateRange("destination", in.Destination, 32)
	}
	r.gateway, _ = netip.ParseAddr(in.Gateway) // no range contains an invalid address
	switch {
	case err != nil:
	case !n.lan.Subnet.Contains(r.gateway) || r.gateway == n.lan.Gateway:
		err = invalid("gateway", "Must be inside the network's range, and not its first address.")
	case r.destination.Bits() > 0 && n.overlaps(r.destination), slices.ContainsFunc(n.routes, func(o route) bool { return o.destination == r.destination }):
		err = invalid("destination", "Overlaps a subnet or another route.")
	case len(n.routes) >= maxRoutes:
		err = overLimit("route", "route_limit")
	}
	return r, err
}
