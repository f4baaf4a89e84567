package talos

import (
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

func TestDisksWithNoTransport(t *testing.T) {
	for name, c := range map[string]struct {
		disk block.DiskSpec
		want bool
	}{
		"RAID controller": {block.DiskSpec{BusPath: "/pci0000:00/0000:00:01.0/0000:02:00.0/host0/target0:2:0/0:2:0:0"}, true},
		"multipath NVMe":  {block.DiskSpec{BusPath: "/virtual/nvme-subsystem", Transport: "nvme"}, true},
		"device-mapper":   {block.DiskSpec{BusPath: "/virtual"}, false},
		"CD":              {block.DiskSpec{BusPath: "/pci0000:00/0000:00:01.1/ata2", Transport: "ata", CDROM: true}, false},
	} {
		if got := isDrive(&c.disk); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
