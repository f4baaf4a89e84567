package talos

import (
	"context"
	"net/netip"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
)

// Peers gives the addresses of each node that this one has discovered. It is empty if discovery is off.
func (n *Node) Peers(ctx context.Context) (map[string][]netip.Addr, error) {
	all, err := safe.StateListAll[*cluster.Member](ctx, n.state)
	if err != nil {
		return nil, failed("list the cluster's members", err)
	}
	peers := map[string][]netip.Addr{}
	for member := range all.All() {
		peers[member.Metadata().ID()] = member.TypedSpec().Addresses
	}
	return peers, nil
}

// Gateways lists the routers of the node's IPv4 default routes, whatever set them.
func (n *Node) Gateways(ctx context.Context) (gateways []netip.Addr, _ error) {
	all, err := safe.StateListAll[*network.RouteStatus](ctx, n.state)
	if err != nil {
		return nil, failed("list the routes", err)
	}
	for route := range all.All() {
		if s := route.TypedSpec(); s.Gateway.Is4() && s.Destination.Bits() <= 0 && s.Table == nethelpers.TableMain {
			gateways = append(gateways, s.Gateway)
		}
	}
	return gateways, nil
}

// Nameservers lists those that the node uses, whatever set them.
func (n *Node) Nameservers(ctx context.Context) ([]netip.Addr, error) {
	s, err := safe.StateGetByID[*network.ResolverStatus](ctx, n.state, network.ResolverID)
	if state.IsNotFoundError(err) {
		return nil, nil
	} else if err != nil {
		return nil, failed("read the nameservers", err)
	}
	return s.TypedSpec().DNSServers, nil
}
