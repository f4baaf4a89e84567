package scan

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// SmallestDisk is the least that Talos runs on.
const SmallestDisk = 6 * spec.GiB

// Describe puts a sighting as people are shown it.
func (s Sighting) Describe() status.Machine {
	m := status.Machine{Address: s.Address, Standing: s.Standing, Name: s.Hostname, Product: s.Product, Serial: s.Serial, Platform: s.Platform}
	for _, d := range s.Disks {
		if disk := DescribeDisk(d); disk.Size >= SmallestDisk || disk.System {
			m.Disks = append(m.Disks, disk)
		}
	}
	// Of several disks, the smallest is usually the one meant for the system.
	slices.SortStableFunc(m.Disks, func(a, b status.Disk) int {
		return cmp.Or(firstIf(a.System, b.System), firstIf(!a.USB, !b.USB), cmp.Compare(a.Size, b.Size))
	})
	for _, l := range s.Links {
		link := status.Link{Name: l.Name, MAC: l.MAC, Up: l.Up}
		for _, p := range l.Addresses {
			if p.Addr() == s.Address || (p.Addr().Is4() && !p.IsSingleIP() && !link.Subnet.IsValid()) {
				link.Subnet = p.Masked()
			}
		}
		if slices.ContainsFunc(l.Addresses, func(p netip.Prefix) bool { return p.Addr() == s.Address }) {
			m.Links = slices.Insert(m.Links, 0, link)
		} else {
			m.Links = append(m.Links, link)
		}
	}
	slices.SortStableFunc(m.Links, func(a, b status.Link) int {
		return cmp.Or(firstIf(a.Subnet.IsValid(), b.Subnet.IsValid()), firstIf(a.Up, b.Up))
	})
	return m
}

func firstIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// DescribeDisk puts a disk as people are shown it.
func DescribeDisk(d talos.Disk) status.Disk {
	disk := status.Disk{
		Path: d.Path, Device: d.Path, Model: d.Model, Serial: strings.Join(strings.Fields(cmp.Or(d.Serial, d.WWID)), " "),
		Size: spec.Size(d.Size), USB: d.Transport == "usb", System: d.System,
	}
	for _, link := range slices.Sorted(slices.Values(d.Symlinks)) {
		named := d.Serial != "" && strings.Contains(link, d.Serial) && !strings.Contains(disk.Path, d.Serial)
		if strings.HasPrefix(link, "/dev/disk/by-id/") && (disk.Path == d.Path || named) {
			disk.Path = link
		}
	}
	return disk
}
