package hetzner

import (
	"cmp"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/crypto/ssh"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
)

type server struct {
	object
	model    schema.ServerType
	location schema.Location
	image    *image // that it was built from; nil once that is deleted
	iso      *schema.ISO
	group    *group
	keys     []ssh.PublicKey
	userData string

	diskSize int // GB
	disk     contents
	diskID   int64 // changes whenever the disk is overwritten
	ranTalos bool  // from this disk
	second   bool  // at the last boot, Linux found a volume before this disk

	rescue  *rescueOrder  // for the next boot
	linux   *linux        // nil unless the rescue system or a system image runs
	machine *node.Machine // nil as long as it has held nothing but a system image
	fitted  node.Hardware // what the machine was last given
}

func (s *server) on() bool { return s.linux != nil || s.machine != nil && s.machine.Running() }

func notStopped() error { return refuse("server_not_stopped", "server must be stopped") }

// serverView has null for an address family that the server lacks.
type serverView struct {
	schema.Server
	PublicNet struct {
		IPv4        *schema.ServerPublicNetIPv4 `json:"ipv4"`
		IPv6        *schema.ServerPublicNetIPv6 `json:"ipv6"`
		FloatingIPs []int64                     `json:"floating_ips"`
		Firewalls   []schema.ServerFirewall     `json:"firewalls"`
	} `json:"public_net"`
}

func (c *Cloud) status(s *server) string {
	for _, busy := range [][2]string{
		{"create_server", "initializing"}, {"delete_server", "deleting"}, {"rebuild_server", "rebuilding"},
		{"change_server_type", "migrating"}, {"start_server", "starting"}, {"stop_server", "stopping"},
	} {
		if c.doing(&s.object, busy[0]) {
			return busy[1]
		}
	}
	if s.on() {
		return "running"
	}
	return "off"
}

func (c *Cloud) showServer(s *server) serverView {
	v := serverView{Server: schema.Server{
		ID: s.id, Name: s.name, Status: c.status(s), Created: s.created, Labels: s.labels,
		ServerType: c.showServerType(s.model), Location: s.location, Image: s.image.view(), ISO: s.iso, PrimaryDiskSize: s.diskSize,
		RescueEnabled: s.rescue != nil, Locked: c.doing(&s.object, "create_image"), IncludedTraffic: 20 << 40,
		Protection:     schema.ServerProtection{Delete: s.protected, Rebuild: s.protected},
		PlacementGroup: c.showGroup(s.group), Volumes: list(c.volumesOf(s), idOf),
		LoadBalancers: list(where(c.balancers.items, func(b *balancer) bool { return slices.Contains(c.backends(b), s) }), idOf),
		PrivateNet: list(c.memberships(&s.object), func(m *member) schema.ServerPrivateNet {
			return schema.ServerPrivateNet{Network: m.network.id, IP: m.ip.String(), AliasIPs: m.aliasTexts(), MACAddress: m.mac}
		}),
	}}
	if a := c.primaryOf(s, ipv4); a != nil {
		v.PublicNet.IPv4 = &schema.ServerPublicNetIPv4{ID: a.id, IP: a.text(), DNSPtr: "static." + a.text() + ".example"}
	}
	if a := c.primaryOf(s, ipv6); a != nil {
		v.PublicNet.IPv6 = &schema.ServerPublicNetIPv6{ID: a.id, IP: a.text(), DNSPtr: []schema.ServerPublicNetIPv6DNSPtr{}}
	}
	v.PublicNet.FloatingIPs = list(heldBy(&c.floatingIPs, s), idOf)
	v.PublicNet.Firewalls = list(c.firewallsOf(s), func(f *firewall) schema.ServerFirewall {
		return schema.ServerFirewall{ID: f.id, Status: "applied"}
	})
	return v
}

func (c *Cloud) serveServers() {
	c.servers = table[*server]{
		kind: "server", sorts: "id name created", show: func(s *server) any { return c.showServer(s) },
		facts: func(s *server) map[string]string { return map[string]string{"status": c.status(s)} },
	}
	c.servers.serve(c, func(r *request, s *server) (reply, error) {
		return c.do(r, &s.object, 5*time.Second, func() { c.removeServer(s) })
	})
	c.servers.serveProtection(c)
	onCreate(c, &c.servers, "name server_type image", c.createServer)
	onAction(c, &c.servers, "create_image", "", c.createImage)
	onAction(c, &c.servers, "change_type", "server_type upgrade_disk", c.changeType)
	onAction(c, &c.servers, "rebuild", "image", c.rebuild)
}

// removeServer also lets go of all that was attached to it.
func (c *Cloud) removeServer(s *server) {
	if s.stopLinux(); s.machine != nil {
		s.machine.Destroy()
	}
	for _, a := range slices.Concat(heldBy(&c.primaryIPs, s), heldBy(&c.floatingIPs, s)) {
		if a.server = nil; a.autoDelete && !a.protected {
			c.primaryIPs.remove(c, a)
		}
	}
	for _, v := range c.volumesOf(s) {
		v.server = nil
	}
	for _, f := range c.firewallsOf(s) {
		c.unapply(f, target{server: s})
	}
	for _, b := range c.balancers.items {
		b.targets = where(b.targets, func(t backend) bool { return t.server != s })
	}
	c.leaveNetworks(&s.object)
	c.servers.remove(c, s)
}

func (c *Cloud) changeType(r *request, s *server, in schema.ServerActionChangeTypeRequest) (reply, error) {
	model, err := lookUp(&c.serverTypes, "server_type", in.ServerType)
	switch {
	case err != nil:
		return nil, err
	case s.on():
		return nil, notStopped()
	case model.Architecture != s.model.Architecture:
		return nil, refuse("invalid_server_type", "server type has incompatible architecture")
	case model.Disk < s.diskSize:
		return nil, refuse("invalid_server_type", "server type has not sufficient disk space")
	}
	if err := c.checkStock(model, s.location.Name); err != nil {
		return nil, err
	}
	return c.act(r, job{command: "change_server_type", takes: 30 * time.Second, holds: []*object{&s.object}, done: func() {
		if s.model = model; in.UpgradeDisk {
			s.diskSize = model.Disk
		}
		c.powerOn(s) // Hetzner starts a server once it has migrated
	}})
}

func (c *Cloud) rebuild(r *request, s *server, in schema.ServerActionRebuildRequest) (reply, error) {
	if s.protected {
		return nil, refuse("protected", "server rebuild is protected")
	}
	i, err := c.imageFor(in.Image, s.model.Architecture, s.diskSize)
	userData := valueOr(in.UserData, s.userData)
	if err = cmp.Or(err, checkUserData(userData)); err != nil {
		return nil, err
	}
	a := c.start(r, job{command: "rebuild_server", takes: 20 * time.Second, holds: []*object{&s.object}, done: func() {
		wasOn := s.on()
		s.powerOff()
		s.image, s.userData = i, userData
		if s.overwrite(i.contents); wasOn {
			c.powerOn(s)
		}
	}})
	return reply{"action": a.view, "root_password": s.rootPassword()}, nil
}

func (s *server) overwrite(with contents) { s.disk, s.diskID, s.ranTalos = with, s.diskID+1, false }
