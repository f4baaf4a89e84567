package hetzner

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	maxMembers = 100
	maxAliases = 5
)

// member is the place of a server or a load balancer in a network.
type member struct {
	network *network
	owner   *object
	serial  int64
	mac     string
	ip      netip.Addr
	aliases []netip.Addr
}

// attachment is the body of the calls that attach, detach and change aliases.
type attachment struct {
	Network  int64    `json:"network"`
	IP       string   `json:"ip"`
	IPRange  string   `json:"ip_range"`
	AliasIPs []string `json:"alias_ips"`
}

func (m *member) join()  { m.network.members = append(m.network.members, m) }
func (m *member) leave() { m.network.members = without(m.network.members, m) }

func (m *member) aliasTexts() []string { return list(m.aliases, netip.Addr.String) }

// memberships returns where o is attached, in the order it was.
func (c *Cloud) memberships(o *object) []*member {
	var all []*member
	for _, n := range c.networks.items {
		all = append(all, where(n.members, func(m *member) bool { return m.owner == o })...)
	}
	slices.SortFunc(all, func(a, b *member) int { return cmp.Compare(a.serial, b.serial) })
	return all
}

func (c *Cloud) membership(o *object, network int64) (*member, error) {
	for _, m := range c.memberships(o) {
		if m.network.id == network {
			return m, nil
		}
	}
	return nil, refuse(o.kind+"_not_attached_to_network", "%s is not attached to network %d", o.kind, network)
}

func (c *Cloud) leaveNetworks(o *object) {
	for _, m := range c.memberships(o) {
		m.leave()
	}
}

func broadcast(p netip.Prefix) netip.Addr {
	b := p.Addr().As4()
	binary.BigEndian.PutUint32(b[:], binary.BigEndian.Uint32(b[:])|(1<<(32-p.Bits())-1))
	return netip.AddrFrom4(b)
}

func (n *network) subnetOf(ip netip.Addr) (subnet, bool) {
	for _, s := range n.subnets {
		if s.prefix.Contains(ip) {
			return s, true
		}
	}
	return subnet{}, false
}

// free reports whether ip can be given to self, which may keep its own aliases.
func (n *network) free(ip netip.Addr, self *member) bool {
	s, ok := n.subnetOf(ip)
	return ok && ip != s.prefix.Addr() && ip != broadcast(s.prefix) && ip != n.lan.Gateway && ip.String() != "172.31.1.1" && ip != self.ip &&
		!slices.ContainsFunc(n.members, func(m *member) bool { return m != self && (m.ip == ip || slices.Contains(m.aliases, ip)) })
}

func (m *member) parseFree(field, text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if _, inSubnet := m.network.subnetOf(ip); err != nil || !inSubnet {
		return ip, invalid(field, "Must be an address in one of the network's subnets.")
	}
	if !m.network.free(ip, m) {
		return ip, refuse("ip_not_available", "IP %s is not available", ip)
	}
	return ip, nil
}

func (m *member) parseAliases(texts []string) (aliases []netip.Addr, err error) {
	if len(texts) > maxAliases {
		return nil, invalid("alias_ips", "At most %d alias IPs are allowed.", maxAliases)
	}
	for _, text := range texts {
		ip, err := m.parseFree("alias_ips", text)
		if err != nil {
			return nil, err
		}
		aliases = append(aliases, ip)
	}
	return aliases, nil
}

// newMember finds o a place in a network, without taking it yet.
func (c *Cloud) newMember(n *network, o *object, at schema.Location, in attachment) (m *member, err error) {
	for _, other := range c.memberships(o) {
		switch {
		case other.network == n || o.kind != "server":
			return nil, refuse(o.kind+"_already_attached", "%s is already attached to a network", o.kind)
		case other.network.lan.Subnet.Overlaps(n.lan.Subnet):
			return nil, refuse("networks_overlap", "the network overlaps one that the server is attached to")
		}
	}
	if len(n.members) >= maxMembers {
		return nil, overLimit("network member", "network_member_limit")
	}
	m = &member{network: n, owner: o, serial: c.nextID(), mac: mac("86", c.serial)}
	subnets := where(n.subnets, func(s subnet) bool {
		return s.zone == at.NetworkZone && (in.IPRange == "" || in.IPRange == s.prefix.String())
	})
	for _, s := range subnets {
		for ip := s.prefix.Addr(); in.IP == "" && s.prefix.Contains(ip); ip = ip.Next() {
			if n.free(ip, m) {
				in.IP = ip.String()
			}
		}
	}
	if len(subnets) == 0 || in.IP == "" {
		return nil, refuse("no_subnet_available", "no subnet or IP is available in network zone %s", at.NetworkZone)
	}
	if m.ip, err = m.parseFree("ip", in.IP); err != nil {
		return nil, err
	}
	m.aliases, err = m.parseAliases(in.AliasIPs)
	return m, err
}

func (c *Cloud) attach(r *request, o *object, at schema.Location, in attachment) (reply, error) {
	n, err := c.networks.get(in.Network)
	if err != nil {
		return nil, err
	}
	if err := c.idle(&n.object); err != nil || c.faults.networkConflict.Take("") {
		return nil, conflict()
	}
	m, err := c.newMember(n, o, at, in)
	if err != nil {
		return nil, err
	}
	m.join()
	return c.act(r, job{command: r.operation, takes: 2 * time.Second, holds: []*object{o}, undo: m.leave})
}

func (c *Cloud) detach(r *request, o *object, in attachment) (reply, error) {
	m, err := c.membership(o, in.Network)
	if err != nil {
		return nil, err
	}
	if len(m.aliases) > 0 {
		c.violation("%s was detached while it held an alias IP", o)
	}
	return c.do(r, o, 2*time.Second, m.leave)
}

func (c *Cloud) serveMembers() {
	onAction(c, &c.servers, "attach_to_network", "network", func(r *request, s *server, in attachment) (reply, error) {
		if len(in.AliasIPs) > 0 {
			c.auditVIP(r, "the alias IPs of", &s.object)
		}
		return c.attach(r, &s.object, s.location, in)
	})
	onAction(c, &c.servers, "detach_from_network", "network", func(r *request, s *server, in attachment) (reply, error) {
		return c.detach(r, &s.object, in)
	})
	onAction(c, &c.servers, "change_alias_ips", "network alias_ips", func(r *request, s *server, in attachment) (reply, error) {
		c.auditVIP(r, "the alias IPs of", &s.object)
		m, err := c.membership(&s.object, in.Network)
		if err != nil {
			return nil, err
		}
		aliases, err := m.parseAliases(in.AliasIPs)
		if err != nil {
			return nil, err
		}
		old := m.aliases
		m.aliases = aliases
		return c.act(r, job{command: r.operation, takes: time.Second, holds: []*object{&s.object}, undo: func() { m.aliases = old }})
	})
	c.routes["GET /networks/{id}/members"] = func(r *request) (reply, error) {
		n, err := c.networks.get(r.id)
		if err != nil {
			return nil, err
		}
		members := list(n.members, func(m *member) schema.NetworkMember {
			s, _ := n.subnetOf(m.ip)
			return schema.NetworkMember{
				Type: m.owner.kind, ID: m.owner.id, IP: m.ip.String(), Status: "ok",
				AliasIPs: m.aliasTexts(), Subnet: s.prefix.String(),
			}
		})
		facts := func(m schema.NetworkMember) map[string]string {
			return map[string]string{"type": m.Type, "subnet": m.Subnet, "status": m.Status, "ip": m.IP}
		}
		members = where(members, func(m schema.NetworkMember) bool { return r.wants(facts(m)) })
		if err := sortBy(r, "id type status ip", members, func(m schema.NetworkMember) int64 { return m.ID }, facts); err != nil {
			return nil, err
		}
		return page(r, "members", members, func(m schema.NetworkMember) schema.NetworkMember { return m })
	}
}
