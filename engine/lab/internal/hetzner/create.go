package hetzner

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const maxUserData = 32768

// serverOrder differs from the client library's request where that cannot say
// all that the API takes.
type serverOrder struct {
	schema.ServerCreateRequest
	SSHKeys    []schema.IDOrName `json:"ssh_keys"`
	Datacenter string            `json:"datacenter"`
	PublicNet  struct {
		EnableIPv4 *bool `json:"enable_ipv4"`
		EnableIPv6 *bool `json:"enable_ipv6"`
		IPv4       int64 `json:"ipv4"`
		IPv6       int64 `json:"ipv6"`
	} `json:"public_net"`
}

// fittings are what a new server is connected to, once all of it is checked.
type fittings struct {
	addresses []*address // those with no ID are new
	firewalls []*firewall
	members   []*member
	volumes   []*volume
}

func checkUserData(text string) error {
	if len(text) > maxUserData {
		return invalid("user_data", "Length must be between 0 and %d.", maxUserData)
	}
	return nil
}

// rootPassword is what Hetzner makes up for a server that has no SSH key.
func (s *server) rootPassword() *string {
	if len(s.keys) > 0 {
		return nil
	}
	return new(rand.Text())
}

func (c *Cloud) createServer(r *request, in serverOrder) (reply, error) {
	s, err := c.designServer(in)
	if err != nil {
		return nil, err
	}
	f, err := c.designFittings(s, in)
	if err = cmp.Or(err, c.checkStock(s.model, s.location.Name)); err != nil {
		return nil, err
	}
	if len(s.keys) == 0 {
		c.violation("%s was created with no SSH key, so the owner is mailed a root password", s)
	}
	c.install(s, f)
	holds := []*object{&s.object}
	created := c.start(r, job{command: "create_server", takes: 10 * time.Second, holds: holds, undo: func() { c.removeServer(s) }})
	next := []*action{}
	for range f.members {
		next = append(next, c.start(r, job{command: "attach_to_network", holds: holds, after: created}))
	}
	for _, v := range f.volumes {
		next = append(next, c.start(r, job{command: "attach_volume", holds: []*object{&s.object, &v.object}, after: created}))
	}
	if valueOr(in.StartAfterCreate, true) {
		// A firewall that finds the server by its labels comes too late for this boot.
		if len(f.firewalls) == 0 && len(c.firewallsOf(s)) > 0 {
			c.auditExposure(s)
		}
		next = append(next, c.start(r, job{command: "start_server", takes: startTime, holds: holds, after: created, done: func() { c.powerOn(s) }}))
	}
	return reply{"server": c.showServer(s), "action": created.view, "next_actions": list(next, showAction), "root_password": s.rootPassword()}, nil
}

func (c *Cloud) designServer(in serverOrder) (s *server, err error) {
	s = &server{userData: in.UserData}
	if in.Datacenter != "" {
		return nil, invalid("datacenter", "Datacenters were removed; use location.")
	}
	if s.model, err = lookUp(&c.serverTypes, "server_type", in.ServerType); err != nil {
		return nil, err
	}
	// Left to itself Hetzner picks a location, which need not be the first.
	offers := where(s.model.Locations, func(l schema.ServerTypeLocation) bool { return l.Available })
	if s.location, err = c.location("location", cmp.Or(in.Location, offers[1].Name)); err != nil {
		return nil, err
	}
	if s.image, err = c.imageFor(in.Image, s.model.Architecture, s.model.Disk); err != nil {
		return nil, err
	}
	s.disk, s.diskSize = s.image.contents, s.model.Disk
	if s.keys, err = c.publicKeys(in.SSHKeys); err != nil {
		return nil, err
	}
	s.object, err = c.servers.admit(c, in.Name, in.Labels)
	if err == nil && in.PlacementGroup != 0 {
		s.group, err = c.openGroup(in.PlacementGroup)
	}
	return s, cmp.Or(checkUserData(in.UserData), err)
}

func (c *Cloud) designFittings(s *server, in serverOrder) (f fittings, err error) {
	fresh := 0
	for _, want := range []struct {
		family  string
		enabled *bool
		id      int64
	}{{ipv4, in.PublicNet.EnableIPv4, in.PublicNet.IPv4}, {ipv6, in.PublicNet.EnableIPv6, in.PublicNet.IPv6}} {
		var a *address
		switch enabled := valueOr(want.enabled, true); {
		case !enabled && want.id != 0:
			err = invalid("public_net", "%s is given but not enabled.", want.family)
		case !enabled:
			continue
		case want.id == 0:
			fresh++
			a, err = c.newAddress(want.family, s.location)
		default:
			a, err = c.freePrimaryIP(want.id, want.family, s.location)
		}
		if err != nil {
			return f, err
		}
		f.addresses = append(f.addresses, a)
	}
	if f.firewalls, err = c.firewalls.all(list(in.Firewalls, func(f schema.ServerCreateFirewalls) int64 { return f.Firewall })); err != nil {
		return f, err
	}
	networks, err := c.networks.all(in.Networks)
	if err != nil {
		return f, err
	}
	for _, n := range networks {
		m, err := c.newMember(n, &s.object, s.location, attachment{})
		if err != nil {
			return f, err
		}
		f.members = append(f.members, m)
	}
	if f.volumes, err = c.volumes.all(in.Volumes); err != nil {
		return f, err
	}
	for _, v := range f.volumes {
		if err := cmp.Or(c.idle(&v.object), c.checkVolumeFits(v, s)); err != nil {
			return f, err
		}
	}
	switch {
	case len(f.firewalls) > firewallsPerServer:
		return f, invalid("firewalls", "A server can have at most %d firewalls.", firewallsPerServer)
	case len(f.addresses) == 0 && len(f.firewalls) > 0:
		return f, privateOnly()
	case len(f.addresses)+len(f.members) == 0 && valueOr(in.StartAfterCreate, true):
		return f, invalid("public_net", "A server needs a public or a private network to start.")
	}
	return f, c.primaryIPs.room(c, fresh)
}

func (c *Cloud) install(s *server, f fittings) {
	c.servers.add(c, s)
	for _, a := range f.addresses {
		if a.server = s; a.id == 0 {
			a.object, a.autoDelete = c.primaryIPs.object(c, fmt.Sprintf("primary_ip-%d", c.serial+1), nil), true
			a.foreign = s.foreign
			c.primaryIPs.add(c, a)
		}
	}
	for _, firewall := range f.firewalls {
		firewall.targets = append(firewall.targets, target{server: s})
	}
	for _, m := range f.members {
		m.join()
	}
	for _, v := range f.volumes {
		v.server = s
	}
}

// addStranger adds a running server that is someone else's.
func (c *Cloud) addStranger(name string) (*server, error) {
	in := serverOrder{ServerCreateRequest: schema.ServerCreateRequest{
		Name: name, ServerType: schema.IDOrName{Name: "cx23"}, Image: schema.IDOrName{Name: "debian-13"}, Location: "fsn1",
		Labels: &map[string]string{"team": "web"},
	}}
	quotas := c.quotas // which are about the client's own resources
	c.quotas = nil
	defer func() { c.quotas = quotas }()
	s, err := c.designServer(in)
	if err != nil {
		return nil, err
	}
	f, err := c.designFittings(s, in)
	if err != nil {
		return nil, err
	}
	s.foreign = true
	c.install(s, f)
	c.powerOn(s)
	return s, nil
}
