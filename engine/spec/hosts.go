package spec

import (
	"iter"
	"net/netip"
	"slices"
)

// IsHost reports whether an address lies in the subnet, and is neither its first nor its last.
func (n Network) IsHost(ip netip.Addr) bool {
	all := RangeOf(n.Subnet)
	return n.Subnet.Contains(ip) && ip != all.From && ip != all.To
}

// Reserved says what the network itself uses an address for, as in "the gateway", or returns "".
func (n Network) Reserved(ip netip.Addr) string {
	switch {
	case ip == n.Gateway:
		return "the gateway"
	case slices.Contains(n.Nameservers, ip):
		return "a DNS server"
	}
	return ""
}

// Assignable yields, in order, the addresses of a range that could be a node's or the VIP.
func (n Network) Assignable(r Range) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for ip := r.From; r.Contains(ip); ip = ip.Next() {
			if n.IsHost(ip) && n.Reserved(ip) == "" && !yield(ip) {
				return
			}
		}
	}
}
