package world

import (
	"net/netip"
	"strings"
	"sync"
)

// LAN is one network that links can be plugged into.
type LAN struct {
	Subnet  netip.Prefix
	Gateway netip.Addr // also the DNS server that DHCP hands out
	// DHCPFirst and DHCPLast bound the pool. Without them there is no server.
	DHCPFirst, DHCPLast netip.Addr
	// Routed is a cloud's layer-3 network. It delivers only the addresses that
	// the platform assigned, so a layer-2 VIP does not work on it.
	Routed bool
	// Private has no way in or out: the door does not reach it, and its DHCP
	// gives no default route. Two private LANs may use the same addresses.
	Private bool

	mu     sync.Mutex
	leases map[netip.Addr]string
}

// Reserve makes DHCP give addr to mac and to nobody else.
func (l *LAN) Reserve(mac string, addr netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserve(strings.ToLower(mac), addr)
}

func (l *LAN) reserve(mac string, addr netip.Addr) {
	if l.leases == nil {
		l.leases = map[netip.Addr]string{}
	}
	l.leases[addr] = mac
}

// Lease returns the address of mac, the same one each time. It reports false
// when there is no DHCP server or its pool is used up.
func (l *LAN) Lease(mac string) (netip.Prefix, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mac = strings.ToLower(mac)
	for addr, holder := range l.leases {
		if holder == mac {
			return netip.PrefixFrom(addr, l.Subnet.Bits()), true
		}
	}
	for addr := l.DHCPFirst; addr.IsValid() && addr.Compare(l.DHCPLast) <= 0; addr = addr.Next() {
		if _, taken := l.leases[addr]; !taken {
			l.reserve(mac, addr)
			return netip.PrefixFrom(addr, l.Subnet.Bits()), true
		}
	}
	return netip.Prefix{}, false
}
