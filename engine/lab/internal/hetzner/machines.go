package hetzner

import (
	"fmt"
	"net/netip"
	"reflect"
	"strconv"

	"github.com/google/uuid"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
)

// Hetzner's Talos ISO has the guest agent, and runs as the platform metal.
const (
	isoVersion   = "v1.12.6"
	isoSchematic = "ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515"
)

func (s *server) isoImage() *node.Image {
	if s.iso == nil {
		return nil
	}
	return &node.Image{
		Platform: "metal", Arch: talosArch(*s.iso.Architecture), Version: isoVersion,
		Schematic: isoSchematic, Extensions: []string{"siderolabs/qemu-guest-agent"},
	}
}

func (s *server) diskBytes() uint64 { return uint64(s.diskSize) * 1_024_000_000 }

func mac(prefix string, id int64) string {
	return fmt.Sprintf("%s:00:00:%02x:%02x:%02x", prefix, byte(id>>16), byte(id>>8), byte(id))
}

// links returns the public card, if there is one, and then the private ones.
func (c *Cloud) links(s *server) []node.Link {
	var links []node.Link
	if len(heldBy(&c.primaryIPs, s)) > 0 {
		public := node.Link{MAC: mac("96", s.id), LAN: c.internet, Name: "enp1s0", Firewall: c.inbound(s)}
		if a := c.primaryOf(s, ipv4); a != nil {
			public.Lease = netip.PrefixFrom(a.ip, 32)
		}
		links = append(links, public)
	}
	for i, m := range c.memberships(&s.object) {
		links = append(links, node.Link{MAC: m.mac, LAN: m.network.lan, Name: fmt.Sprintf("enp%ds0", 7+i), Lease: netip.PrefixFrom(m.ip, 32)})
	}
	return links
}

func (c *Cloud) hardware(s *server) node.Hardware {
	id := strconv.FormatInt(s.id, 10)
	hw := node.Hardware{
		Name: s.name, UUID: uuid.NewSHA1(uuid.NameSpaceOID, []byte(c.tokens.First+id)).String(), Serial: id, Manufacturer: "Hetzner", Product: "vServer",
		Arch: talosArch(s.model.Architecture), Cores: s.model.Cores, Memory: uint64(s.model.Memory) << 30, CPUv2: true, AgentChannel: true,
		Cloud: vipMover{c, s}, Links: c.links(s), Fixture: s.foreign,
		Disks: []node.Disk{{
			ID: fmt.Sprint("root-", s.diskID), Size: s.diskBytes(),
			Transport: "virtio", Device: "sda", Model: "QEMU HARDDISK",
			Image: s.disk.talos,
		}},
	}
	for i, v := range c.volumesOf(s) {
		hw.Disks = append(hw.Disks, node.Disk{
			ID: v.key(), Size: uint64(v.size) << 30, Transport: "virtio", Device: "sd" + string(rune('b'+i)),
			Model: "Volume", Serial: strconv.FormatInt(v.id, 10), Symlinks: []string{v.device()},
		})
	}
	if s.second {
		if hw.Disks[0].Device = "sdb"; len(hw.Disks) > 1 {
			hw.Disks[1].Device = "sda"
		}
	}
	return hw
}

// refit makes machines and load balancers be what the API says they are.
func (c *Cloud) refit() {
	for _, s := range c.servers.items {
		if s.linux != nil {
			c.guard(s)
		}
		if s.machine != nil || !s.disk.linux {
			c.fit(s)
		}
	}
	for _, b := range c.balancers.items {
		c.wire(b)
	}
}

func (c *Cloud) fit(s *server) {
	hw := c.hardware(s)
	if s.machine == nil {
		s.machine = c.fleet.Create(hw)
	} else if !reflect.DeepEqual(hw, s.fitted) {
		s.machine.SetHardware(hw)
	}
	s.fitted = hw
}

func (c *Cloud) startMachine(s *server) {
	s.second = len(c.volumesOf(s)) > 0 // at Hetzner that happens now and then
	c.fit(s)
	id := strconv.FormatInt(s.id, 10)
	data := &node.PlatformData{Platform: "hcloud", Hostname: s.name, InstanceID: id, ProviderID: "hcloud://" + id, Region: s.location.Name}
	if s.userData != "" {
		data.UserData = []byte(s.userData)
	}
	if len(heldBy(&c.primaryIPs, s)) > 0 {
		public := node.PlatformLink{MAC: mac("96", s.id)}
		if a := c.primaryOf(s, ipv6); a != nil {
			public.IPv6 = netip.PrefixFrom(a.ip.Next(), 64)
		}
		data.Links = append(data.Links, public)
	}
	if len(c.firewallsOf(s)) == 0 {
		c.auditExposure(s)
	}
	s.ranTalos = s.disk.talos != nil || s.iso != nil
	s.machine.PowerOn(node.Boot{ISO: s.isoImage(), Order: []string{node.CDROM, s.fitted.Disks[0].ID}, Data: data})
}
