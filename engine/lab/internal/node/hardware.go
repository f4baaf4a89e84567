package node

import (
	"net/netip"

	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

// Hardware is what a platform builds a machine from.
type Hardware struct {
	Name                          string // what the platform calls it; faults and the ledger use this name
	UUID                          string // SMBIOS
	Serial, Manufacturer, Product string // SMBIOS, optional
	Cores                         int
	Memory                        uint64 // bytes
	CPUv2                         bool   // without x86-64-v2 Talos boot-loops
	SecureBoot                    bool   // firmware with vendor keys rejects Talos
	AgentChannel                  bool   // the device that a guest agent talks through
	Links                         []Link
	Disks                         []Disk
	Fixture                       bool // there from the start, so left out of the ledger
}

// Link is a network card.
type Link struct {
	MAC    string
	LAN    *world.LAN // nil if it leads nowhere, as on an unknown VLAN
	Name   string     // its predictable name, used on metal; ens18, ens19... by default
	Driver string     // virtio_net by default

	Unplugged bool // it has no cable
}

// Disk is a block device. Its contents stay with its ID when hardware changes.
type Disk struct {
	ID                  string // the platform's slot, such as scsi0
	Size                uint64 // bytes
	Transport           string // virtio, sata, nvme, usb
	Device              string // such as vda; by default nvme0n1... for NVMe and sda... for the rest
	Model, Serial, WWID string
	Symlinks            []string // /dev/disk/by-id/...
	Image               *Image   // the disk image it holds when first attached; nil if blank
	HoldsISO            bool     // it is the stick that Boot.ISO was written to
}

// Image is a build of Talos: a disk image, an ISO or an installer.
type Image struct {
	Platform   string   // metal, nocloud, hcloud, vmware
	Version    string   // v1.12.6
	Schematic  string   // empty for a stock image
	Extensions []string // siderolabs/qemu-guest-agent
}

// CDROM stands for the ISO in a boot order.
const CDROM = "cdrom"

// Boot is what a machine is started with. It also holds for restarts from
// inside, until the next PowerOn.
type Boot struct {
	ISO   *Image
	Order []string      // disk IDs and CDROM; nil means every disk, then CDROM
	Data  *PlatformData // nil without a cloud-init drive
}

// PlatformData is what a cloud-init drive or a metadata service tells a machine.
type PlatformData struct {
	Platform    string // the one kind of image that reads it; nocloud by default
	Hostname    string
	InstanceID  string
	Links       []PlatformLink // a link left out uses DHCP
	Nameservers []netip.Addr
	UserData    []byte // nil if absent
}

// PlatformLink configures the link with this MAC.
type PlatformLink struct {
	MAC     string
	Address netip.Prefix // the zero value means DHCP
	Gateway netip.Addr
}

// Interface is a link as the guest agent reports it.
type Interface struct {
	Name, MAC string
	Addresses []netip.Prefix
}

// Registry is where machines pull installers from.
type Registry interface {
	// Installer resolves a reference such as
	// factory.talos.dev/nocloud-installer/<schematic>:v1.12.6, or fails as
	// the pull would. Machines resolve ghcr.io/siderolabs/installer
	// themselves. It must not block or call back into a machine.
	Installer(reference string) (Image, error)
}
