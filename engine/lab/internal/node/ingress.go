package node

import (
	"net/netip"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"
)

// ingress is Talos's own firewall, as it treats new TCP connections.
type ingress struct {
	blocks bool
	rules  []config.NetworkRule
}

func (s *system) ingress() ingress {
	if s.config == nil {
		return ingress{}
	}
	rules := s.config.NetworkRules()
	return ingress{blocks: rules.DefaultAction() == nethelpers.DefaultActionBlock, rules: rules.Rules()}
}

// admits reports whether a client somewhere in from gets through. If the default is to block, a rule
// opens its ports to its subnets. If it is to accept, a rule closes them to all others.
func (in ingress) admits(from netip.Prefix, port int) bool {
	covers := func(p netip.Prefix) bool { return p.Bits() <= from.Bits() && p.Contains(from.Addr()) }
	for _, rule := range in.rules {
		about := slices.ContainsFunc(rule.PortRanges(), func(r [2]uint16) bool { return int(r[0]) <= port && port <= int(r[1]) })
		if !about || rule.Protocol() != nethelpers.ProtocolTCP {
			continue
		}
		if listed := slices.ContainsFunc(rule.Subnets(), covers) && !slices.ContainsFunc(rule.ExceptSubnets(), covers); listed == in.blocks {
			return listed
		}
	}
	return !in.blocks
}

func (in ingress) admitsAny(from []netip.Addr, port int) bool {
	return slices.ContainsFunc(from, func(a netip.Addr) bool { return in.admits(netip.PrefixFrom(a, a.BitLen()), port) })
}
