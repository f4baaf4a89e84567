package metal

import (
	"net/netip"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/scan"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/spec"
)

func TestACardWithNoPermanentMACIsChosenByName(t *testing.T) {
	t.Parallel()
	const mac = "ca:fe:00:00:00:01"
	for _, contract := range []string{"v1.11", "v1.12"} {
		for _, asked := range []string{"", mac, "end0"} {
			c, n := &platform.Cluster{}, platform.Node{}
			if err := c.Spec.Talos.Contract.UnmarshalText([]byte(contract)); err != nil {
				t.Fatal(err)
			}
			n.Link, n.Image.Platform, n.Address.IP = asked, bare, netip.MustParseAddr("192.0.2.11")
			n.Network = spec.Network{Subnet: netip.MustParsePrefix("192.0.2.0/24"), Gateway: netip.MustParseAddr("192.0.2.1")}
			s := site{Sighting: scan.Sighting{Hardware: talos.Hardware{
				Links: []talos.Link{{Name: "end0", MAC: mac, RandomMAC: true, Up: true}},
				Disks: []talos.Disk{{Path: "/dev/sda", Size: 100 << 30}},
			}}}
			if s.fit(&n, facts{}); s.problem != nil {
				t.Fatal(s.problem)
			}
			n.Facts = s.facts.saved()
			if l := traits(c, n).Links[0]; l.Name != "end0" || l.MAC != "" || !l.IsSetUp() {
				t.Fatalf("on %s with link %q it has %+v", contract, asked, l)
			}

			// After a reboot it has another MAC, and the state file is lost.
			text := []byte("machine: {network: {interfaces: [{interface: end0}]}}\n")
			if contract == "v1.12" {
				text = []byte("{apiVersion: v1alpha1, kind: LinkConfig, name: end0}\n---\nmachine: {type: worker}\n")
			}
			var err error
			if s.Config.Provider, err = configloader.NewFromBytes(append(text, "version: v1alpha1\n"...)); err != nil {
				t.Fatal(err)
			}
			s.Links[0].MAC = "ca:fe:00:00:00:02"
			if f := liveFacts(s.Sighting, &n, facts{}); f.linkName != "end0" || f.linkMAC != "" {
				t.Errorf("on %s it is read back as %+v", contract, f)
			}
		}
	}
}
