package hetzner

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const ipv4, ipv6 = "ipv4", "ipv6"

// address is a primary or a floating IP.
type address struct {
	object
	family      string
	ip          netip.Addr // for IPv6, the start of a /64
	location    schema.Location
	server      *server
	autoDelete  bool
	description *string
}

func (a *address) text() string {
	if a.family == ipv6 {
		return a.ip.String() + "/64"
	}
	return a.ip.String()
}

func (a *address) serverID() *int64 {
	if a.server == nil {
		return nil
	}
	return &a.server.id
}

func showPrimary(a *address) any {
	assignee := "server"
	if a.server == nil {
		assignee = "unassigned"
	}
	return schema.PrimaryIP{
		ID: a.id, Name: a.name, Labels: a.labels, Created: a.created, IP: a.text(), Type: a.family, Location: a.location,
		AssigneeID: a.serverID(), AssigneeType: assignee, AutoDelete: a.autoDelete,
		Protection: schema.PrimaryIPProtection{Delete: a.protected}, DNSPtr: []schema.PrimaryIPDNSPTR{},
	}
}

func showFloating(a *address) any {
	return schema.FloatingIP{
		ID: a.id, Name: a.name, Labels: a.labels, Created: a.created, IP: a.text(), Type: a.family, HomeLocation: a.location,
		Server: a.serverID(), Description: a.description,
		Protection: schema.FloatingIPProtection{Delete: a.protected}, DNSPtr: []schema.FloatingIPDNSPtr{},
	}
}

func heldBy(t *table[*address], s *server) []*address {
	return where(t.items, func(a *address) bool { return a.server == s })
}

func (c *Cloud) primaryOf(s *server, family string) *address {
	for _, a := range heldBy(&c.primaryIPs, s) {
		if a.family == family {
			return a
		}
	}
	return nil
}

// newAddress picks the lowest free address, so one that was given up soon
// belongs to something else.
func (c *Cloud) newAddress(family string, at schema.Location) (*address, error) {
	switch family {
	case ipv6:
		id := c.nextID()
		return &address{family: family, location: at, ip: netip.MustParseAddr(fmt.Sprintf("2001:db8:%x:%x::", uint16(id>>16), uint16(id)))}, nil
	case ipv4:
		used := slices.Concat(
			list(slices.Concat(c.primaryIPs.items, c.floatingIPs.items), func(a *address) netip.Addr { return a.ip }),
			list(c.balancers.items, func(b *balancer) netip.Addr { return b.ipv4 }))
		for last := byte(10); last < 240; last++ {
			if ip := netip.AddrFrom4([4]byte{203, 0, 113, last}); !slices.Contains(used, ip) {
				return &address{family: family, location: at, ip: ip}, nil
			}
		}
		return nil, overLimit("Primary IP", "primary_ip_limit")
	}
	return nil, invalid("type", "Must be one of: ipv4, ipv6.")
}

// freePrimaryIP finds an address that a server in this location can be given.
func (c *Cloud) freePrimaryIP(id int64, family string, at schema.Location) (*address, error) {
	a, err := c.primaryIPs.get(id)
	switch {
	case err != nil:
		return nil, err
	case a.family != family:
		return nil, refuse("primary_ip_version_mismatch", "the Primary IP has the wrong IP version")
	case a.server != nil:
		return nil, refuse("primary_ip_assigned", "the Primary IP is already assigned to a server")
	case a.location != at:
		return nil, refuse("primary_ip_datacenter_mismatch", "the Primary IP is in a different location")
	}
	return a, c.idle(&a.object)
}

func (c *Cloud) serveAddresses() {
	c.primaryIPs = table[*address]{
		kind: "primary_ip", sorts: "id created", show: showPrimary,
		facts: func(a *address) map[string]string { return map[string]string{"ip": a.text()} },
		edit:  func(a *address, in update) { a.autoDelete = valueOr(in.AutoDelete, a.autoDelete) },
	}
	c.floatingIPs = table[*address]{
		kind: "floating_ip", sorts: "id created", show: showFloating,
		edit: func(a *address, in update) { a.description = cmp.Or(in.Description, a.description) },
	}
	for _, t := range []*table[*address]{&c.primaryIPs, &c.floatingIPs} {
		t.serve(c, func(_ *request, a *address) (reply, error) {
			if a.server != nil {
				return nil, refuse("must_be_unassigned", "%s must be unassigned before it is deleted", a.kind)
			}
			t.remove(c, a)
			return nil, nil
		})
		t.serveProtection(c)
		onAction(c, t, "unassign", "", func(r *request, a *address, _ none) (reply, error) {
			if t == &c.primaryIPs && a.server != nil && a.server.on() {
				return nil, notStopped()
			}
			return c.act(r, job{command: "unassign_" + a.kind, takes: time.Second, holds: []*object{&a.object}, done: func() { a.server = nil }})
		})
	}
	onCreate(c, &c.primaryIPs, "name type", func(r *request, in schema.PrimaryIPCreateRequest) (reply, error) {
		if (in.Location == "") == (in.AssigneeID == nil) {
			return nil, invalid("location", "Exactly one of location and assignee_id is required.")
		}
		return c.createAddress(r, &c.primaryIPs, "location", schema.FloatingIPCreateRequest{
			Type: in.Type, HomeLocation: &in.Location, Server: in.AssigneeID, Labels: in.Labels, Name: &in.Name,
		}, valueOr(in.AutoDelete, false))
	})
	onCreate(c, &c.floatingIPs, "type", func(r *request, in schema.FloatingIPCreateRequest) (reply, error) {
		return c.createAddress(r, &c.floatingIPs, "home_location", in, false)
	})
	onAction(c, &c.primaryIPs, "assign", "assignee_id assignee_type", func(r *request, a *address, in schema.PrimaryIPActionAssignRequest) (reply, error) {
		return c.assign(r, a, in.AssigneeID)
	})
	onAction(c, &c.floatingIPs, "assign", "server", func(r *request, a *address, in schema.FloatingIPActionAssignRequest) (reply, error) {
		return c.assign(r, a, in.Server)
	})
}

func (c *Cloud) createAddress(r *request, t *table[*address], locationField string, in schema.FloatingIPCreateRequest, autoDelete bool) (reply, error) {
	if in.Server != nil && valueOr(in.HomeLocation, "") == "" {
		s, err := c.servers.get(*in.Server)
		if err != nil {
			return nil, err
		}
		in.HomeLocation = &s.location.Name
	}
	at, err := c.location(locationField, valueOr(in.HomeLocation, ""))
	if err != nil {
		return nil, err
	}
	a, err := c.newAddress(in.Type, at)
	if err != nil {
		return nil, err
	}
	a.description, a.autoDelete = in.Description, autoDelete
	if a.object, err = t.admit(c, valueOr(in.Name, a.text()), in.Labels); err != nil {
		return nil, err
	}
	body := reply{}
	if in.Server != nil {
		if body, err = c.assign(r, a, *in.Server); err != nil {
			return nil, err
		}
	}
	t.add(c, a)
	body[t.kind] = t.show(a)
	return body, nil
}

func (c *Cloud) assign(r *request, a *address, serverID int64) (reply, error) {
	s, err := c.servers.claim(c, r, serverID)
	switch floating := a.kind == c.floatingIPs.kind; {
	case err != nil:
	case floating && s.location.NetworkZone != a.location.NetworkZone:
		err = invalid("server", "The server is in another network zone.")
	case floating && c.primaryOf(s, a.family) == nil:
		err = privateOnly()
	case floating:
		c.auditVIP(r, "the holder of", &a.object)
	case a.server != nil:
		err = refuse("primary_ip_already_assigned", "the Primary IP is already assigned to a server")
	case s.on():
		err = notStopped()
	case c.primaryOf(s, a.family) != nil:
		err = refuse("server_has_"+a.family, "the server already has an address of this family")
	case s.location != a.location:
		err = refuse("primary_ip_datacenter_mismatch", "the Primary IP is in a different location")
	}
	if err != nil {
		return nil, err
	}
	return c.act(r, job{command: "assign_" + a.kind, takes: time.Second, holds: []*object{&a.object, &s.object}, done: func() { a.server = s }})
}
