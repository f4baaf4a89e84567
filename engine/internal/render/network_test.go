package render

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/platform"
)

func TestALinkMeansTheSameInEachContractsForm(t *testing.T) {
	t.Parallel()
	for contract, words := range map[string][]string{
		"v1.11": {"vlanId: 20", "routeMetric: 2049", "~kind: LinkConfig"},
		"v1.12": {"kind: VLANConfig\nname: vlan20", "link: vlan20", "name: net1\nrouteMetric: 2049", "~interfaces:"},
	} {
		in := scene{contract: contract}.input(t)
		in.Traits = func(_ *platform.Cluster, n platform.Node) platform.Traits {
			tagged := n.PrimaryLink("bc:24:11:00:00:01")
			tagged.VLAN, tagged.MTU = 20, 9000
			tagged.Routes = append(tagged.Routes, platform.Route{To: netip.MustParsePrefix("198.51.100.0/24"), Via: netip.MustParseAddr("192.0.2.3")})
			extra := platform.Link{Name: "net1", MAC: "bc:24:11:00:00:02", Extra: true, DHCP: true, RouteMetric: 2049}
			return platform.Traits{InstallDisk: "/dev/sda", Links: []platform.Link{tagged, extra}}
		}
		configs, problems := All(in)
		must(t, problems.Err())
		says(t, string(configs[0].YAML), append(words, "mtu: 9000")...)
		says(t, fmt.Sprintf("%#v", routesOf(configs[0])), "to 0.0.0.0/0 via 192.0.2.1", "to 198.51.100.0/24 via 192.0.2.3")
	}
}

func routesOf(c *Config) (routes []string) {
	for _, l := range LinksOf(c.Provider) {
		routes = append(routes, l.routes...)
	}
	return routes
}
