// Package loopback is the dialer that tests use, so that none of them reaches a real network.
package loopback

import (
	"context"
	"fmt"
	"net"
	"net/netip"
)

// Dial connects to a loopback address, and refuses any other address and every name.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return nil, fmt.Errorf("a test dialled %s, which is not loopback", address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
