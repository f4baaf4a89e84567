package status

import (
	"net/netip"
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
)

// Standing is whose a machine is.
type Standing string

// The standings.
const (
	// Unclaimed is a machine in maintenance mode.
	Unclaimed Standing = "waiting"
	Ours      Standing = "ours"
	Foreign   Standing = "another cluster's"
)

// Machine is a Talos machine that answered on the network. A foreign one tells only its address.
type Machine struct {
	Address  netip.Addr
	Standing Standing
	// Name is the host name of one of ours.
	Name            string
	Product, Serial string
	// Platform is Talos's own, such as metal or nocloud.
	Platform string
	// Disks holds those that Talos fits on, the likeliest first and USB disks last.
	Disks []Disk
	// Links holds the network cards, the one that answered first.
	Links []Link
}

// Disk is a disk that Talos could be installed on.
type Disk struct {
	// Path names it in a spec: by its id if it has one, as that outlasts a reboot.
	Path string
	// Device is its name for now, such as /dev/sda.
	Device, Model, Serial string
	Size                  spec.Size
	// USB may be the boot stick. System holds Talos already.
	USB, System bool
}

// String describes the disk as its label would.
func (d Disk) String() string {
	about := strings.TrimSpace(d.Size.Rounded() + " " + d.Model)
	if d.Serial != "" {
		about += ", serial " + d.Serial
	}
	return d.Device + " (" + about + ")"
}

// Link is a network card.
type Link struct {
	Name, MAC string
	Up        bool
	// Subnet is the one in which it has an address, if any.
	Subnet netip.Prefix
}

// DefaultDisk returns the disk to install on, if only one can be meant. That is never a USB disk without Talos.
func (m Machine) DefaultDisk() (Disk, bool) {
	if len(m.Disks) == 0 {
		return Disk{}, false
	}
	first := m.Disks[0]
	return first, first.System || (!first.USB && (len(m.Disks) == 1 || m.Disks[1].USB))
}
