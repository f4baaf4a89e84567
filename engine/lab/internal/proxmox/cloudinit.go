package proxmox

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
)

func (v *vm) hostname() string {
	hostname, _, _ := strings.Cut(v.name(), ".")
	return hostname
}

// resolvers are separated by spaces alone. Unset, they are the host's.
func (v *vm) resolvers() []string { return strings.Fields(cmp.Or(v.config["nameserver"], "192.0.2.1")) }

// links are the network cards that have an ipconfig.
func (v *vm) links() []node.PlatformLink {
	var links []node.PlatformLink
	for _, slot := range v.slots("net") {
		ip := properties(v.config["ipconfig"+strings.TrimPrefix(slot, "net")], "")
		if !ip.has("ip") {
			continue
		}
		link := node.PlatformLink{MAC: strings.ToLower(properties(v.config[slot], "model")["macaddr"])}
		link.Address, _ = netip.ParsePrefix(ip["ip"]) // zero for dhcp
		link.Gateway, _ = netip.ParseAddr(ip["gw"])
		links = append(links, link)
	}
	return links
}

func (v *vm) userData() string {
	return fmt.Sprintf("#cloud-config\nhostname: %s\nmanage_etc_hosts: true\nfqdn: %[1]s.lab.example\n", v.hostname())
}

func (v *vm) networkConfig() string {
	text := "version: 1\nconfig:\n"
	for i, link := range v.links() {
		text += fmt.Sprintf("    - type: physical\n      name: eth%d\n      mac_address: '%s'\n      subnets:\n", i, link.MAC)
		if !link.Address.IsValid() {
			text += "      - type: dhcp4\n"
			continue
		}
		text += fmt.Sprintf("      - type: static\n        address: '%s'\n        netmask: '%s'\n",
			link.Address.Addr(), net.IP(net.CIDRMask(link.Address.Bits(), 32)))
		if link.Gateway.IsValid() {
			text += fmt.Sprintf("        gateway: '%s'\n", link.Gateway)
		}
	}
	text += "    - type: nameserver\n      address:\n"
	for _, resolver := range v.resolvers() {
		text += fmt.Sprintf("      - '%s'\n", resolver)
	}
	return text
}

func (v *vm) instanceID() string {
	return fmt.Sprintf("%x", sha1.Sum([]byte(v.userData()+v.networkConfig())))
}

func (c *Cluster) dumpCloudInit(r *request) (any, error) {
	v, err := c.vm(r)
	if err != nil {
		return nil, err
	}
	return map[string]string{"user": v.userData(), "network": v.networkConfig(), "meta": "instance-id: " + v.instanceID() + "\n"}[r.params["type"]], nil
}

// cloudInit is what Talos makes of the drive that Proxmox builds at each start.
func (v *vm) cloudInit() *node.PlatformData {
	slots := v.driveSlots()
	i := slices.IndexFunc(slots, func(slot string) bool { return parseDrive(v.config[slot]).cloudInit() })
	if i < 0 || cmp.Or(v.config["citype"], "nocloud") != "nocloud" ||
		family(slots[i]) == "ide" && v.config["bios"] == "ovmf" && !strings.Contains(v.config["machine"], "q35") {
		return nil
	}
	data := &node.PlatformData{Hostname: v.hostname(), InstanceID: v.instanceID(), UserData: []byte(v.userData()), Links: v.links()}
	for _, text := range v.resolvers() {
		addr, err := netip.ParseAddr(text)
		if err != nil { // one bad resolver voids the whole network config
			return &node.PlatformData{UserData: data.UserData}
		}
		data.Nameservers = append(data.Nameservers, addr)
	}
	return data
}
