package kube

import "net/netip"

// Addresses lists the node's addresses, its internal ones first.
func (n Node) Addresses() (list []netip.Addr) {
	for _, kind := range []string{"InternalIP", "ExternalIP"} {
		for _, a := range n.object.Status.Addresses {
			if ip, err := netip.ParseAddr(a.Address); err == nil && string(a.Type) == kind {
				list = append(list, ip)
			}
		}
	}
	return list
}
