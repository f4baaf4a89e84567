package proxmox_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/safe"
	talos "github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"google.golang.org/grpc"

	"github.com/talwiz/talwiz/engine/lab"
)

// maintenance waits for the node and connects to it.
func (s *site) maintenance(address string) *talos.Client {
	s.Helper()
	s.reaches("maintenance")
	c, err := talos.New(s.Context(), talos.WithEndpoints(address),
		talos.WithTLSConfig(&tls.Config{InsecureSkipVerify: true}), talos.WithGRPCDialOptions(grpc.WithContextDialer(s.tunnel)))
	s.ok(err)
	s.Cleanup(func() { s.ok(c.Close()) })
	return c
}

func (s *site) uuidAt(address string) string {
	s.Helper()
	info, err := safe.StateGetByID[*hardware.SystemInformation](s.Context(), s.maintenance(address).COSI, hardware.SystemInformationID)
	s.ok(err)
	return info.TypedSpec().UUID
}

func TestBothImageRoutesBootAtTheCloudInitAddress(t *testing.T) {
	t.Parallel()
	for major, route := range map[int]func(*site) form{8: (*site).isoVM, 9: (*site).diskVM} {
		t.Run(fmt.Sprint(major), func(t *testing.T) {
			s := startWith(t, lab.Options{PVE: major})
			s.launch(route(s))
			s.equal("UUID", s.uuidAt("192.0.2.11"), machineUUID)
			dump := func(kind string) string { return s.fork("GET "+vm201+"/cloudinit/dump", form{"type": kind}) }
			s.contains(dump("user"), "#cloud-config\nhostname: cp-1\n")
			s.contains(dump("network"), "mac_address: 'bc:24:11:00:02:01'")
			s.contains(dump("network"), "netmask: '255.255.255.0'")
			s.run("POST "+vm201+"/status/shutdown", nil)
			s.equal("answers when off", s.answers("192.0.2.11:50000"), false)
			s.equal("violations", s.lab.Report().Violations, []string{})
		})
	}
}

func TestOnlyVirtioDisksShowTheirSerial(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string][]string{
		"clear":      {"/dev/sda 20 ", "/dev/sdb 10 ", "/dev/vda 100 storage", "/dev/vdb 50 twenty-bytes-at-most"},
		"swap-disks": {"/dev/sda 10 ", "/dev/sdb 20 ", "/dev/vda 100 storage", "/dev/vdb 50 twenty-bytes-at-most"},
	} {
		t.Run(fault, func(t *testing.T) {
			s := start(t, fault)
			s.launch(s.isoVM().with(form{"scsi1": "local-lvm:10,serial=hidden", "virtio1": "local-lvm:100,serial=storage"}))
			s.run("POST "+vm201+"/config", form{"virtio2": "nas:50,serial=twenty-bytes-at-most-are-kept"}) // plugged in live
			disks, err := safe.StateListAll[*block.Disk](t.Context(), s.maintenance("192.0.2.11").COSI)
			s.ok(err)
			var got []string
			for d := range disks.All() {
				if d := d.TypedSpec(); d.Transport == "virtio" {
					got = append(got, fmt.Sprint(d.DevPath, " ", d.Size>>30, " ", d.Serial))
				}
			}
			s.equal("disks", got, want)
		})
	}
}

func TestHardwareThatTalosCannotBootOn(t *testing.T) {
	t.Parallel()
	for state, change := range map[string]form{
		"stuck: boot loop":          {"cpu": ""},
		"stuck: Secure Boot":        {"efidisk0": "local-lvm:1,efitype=4m,pre-enrolled-keys=1"},
		"stuck: no bootable device": {"boot": "order=net0"},
	} {
		t.Run(state, func(t *testing.T) {
			s := start(t)
			s.launch(s.diskVM().with(change))
			s.reaches(state)
			s.equal("status", s.get(vm201+"/status/current", nil)["status"], "running")
		})
	}
}

func TestSettingsThatLoseTheStaticAddress(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]form{
		"no drive":               {"ide0": ""},
		"commas in resolvers":    {"nameserver": "192.0.2.1,192.0.2.50"},
		"config drive":           {"citype": "configdrive2"},
		"IDE on OVMF, no q35":    {"machine": ""},
		"VLAN that leads astray": {"net0": "virtio,bridge=vmbr0,tag=30"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.launch(s.diskVM().with(change))
			s.reaches("maintenance")
			s.equal("answers", s.answers("192.0.2.11:50000"), false)
		})
	}
}

func TestVLANAndVnetReachTheirOwnSubnet(t *testing.T) {
	t.Parallel()
	for _, bridge := range []string{"vmbr0,tag=20", "vnet20"} {
		t.Run(bridge, func(t *testing.T) {
			s := start(t, "sdn")
			s.equal("vnet", find(s.list(pve1+"/network", form{"type": "any_bridge"}), "iface", "vnet20")["active"], "1")
			s.equal("vnet without the filter", find(s.list(pve1+"/network", nil), "iface", "vnet20"), nil)
			s.equal("subnet", s.list("/cluster/sdn/vnets/vnet20/subnets", nil)[0]["cidr"], "198.51.100.0/24")
			s.launch(s.diskVM().with(form{"net0": "virtio,bridge=" + bridge, "ipconfig0": "ip=198.51.100.11/24,gw=198.51.100.1"}))
			s.equal("UUID", s.uuidAt("198.51.100.11"), machineUUID)
		})
	}
}

const askAgent = "GET " + vm201 + "/agent/network-get-interfaces"

func TestAgentTellsTheDHCPAddress(t *testing.T) {
	s := start(t, "agent-late")
	s.create(s.diskVM().with(form{"ipconfig0": "ip=dhcp", "agent": ""}))
	s.refused(askAgent, nil, 500, "No QEMU guest agent configured")
	s.set(form{"agent": "1"})
	s.refused(askAgent, nil, 500, "VM 201 is not running")
	s.run("POST "+vm201+"/status/start", nil)
	s.reaches("maintenance")
	for range 3 {
		s.refused(askAgent, nil, 500, "QEMU guest agent is not running")
	}
	links := data[struct{ Result []object }](s, s.call(askAgent, nil)).Result
	address := find(links, "hardware-address", "bc:24:11:00:02:01")["ip-addresses"].([]any)[0].(object)["ip-address"].(string)
	if !strings.HasPrefix(address, "192.0.2.1") || len(address) != len("192.0.2.100") {
		t.Errorf("%s is outside the DHCP pool", address)
	}
	s.equal("UUID", s.uuidAt(address), machineUUID)

	s.fault("agent-absent", "")
	s.refused(askAgent, nil, 500, "QEMU guest agent is not running")
}
