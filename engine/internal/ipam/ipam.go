// Package ipam finds free addresses on a network that keeps no record of them.
package ipam

import (
	"context"
	"errors"
	"iter"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/spec"
)

// InUse returns the addresses at which something answers or refuses directly.
// Silence proves nothing, and neither does a proxy's refusal.
func InUse(ctx context.Context, d *dial.Dialer, addresses []netip.Addr) []netip.Addr {
	used := make([]bool, len(addresses))
	var group errgroup.Group
	group.SetLimit(32) // six sockets each, within macOS's 256 open files
	for i, ip := range addresses {
		group.Go(func() error {
			used[i] = answers(ctx, d, ip)
			return nil
		})
	}
	_ = group.Wait()
	var list []netip.Addr
	for i, ip := range addresses {
		if used[i] {
			list = append(list, ip)
		}
	}
	return list
}

func answers(ctx context.Context, d *dial.Dialer, ip netip.Addr) bool {
	ctx, cancel := context.WithTimeout(ctx, 1500*time.Millisecond)
	defer cancel()
	var found atomic.Bool
	var wg sync.WaitGroup
	for _, port := range []uint16{22, 80, 443, 445, 8006, 50000} {
		wg.Go(func() {
			conn, err := d.DialContext(ctx, "tcp", netip.AddrPortFrom(ip, port).String())
			if err == nil {
				_ = conn.Close()
			}
			if err == nil || refused(err) {
				found.Store(true)
				cancel()
			}
		})
	}
	wg.Wait()
	return found.Load()
}

func refused(err error) bool {
	const windowsRefused = syscall.Errno(10061)
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, windowsRefused)
}

// Candidates yields the addresses that a new node may take, best first: on from
// the last of its neighbours, then from the start of the range.
func Candidates(n spec.Network, neighbours []netip.Addr) iter.Seq[netip.Addr] {
	subnet := spec.RangeOf(n.Subnet)
	allowed := n.AddressRange
	start := allowed.From
	if !start.IsValid() {
		allowed, start = subnet, subnet.From
		for range 11 { // the first few are usually routers and hosts
			start = start.Next()
		}
	}
	if inside := slices.DeleteFunc(slices.Clone(neighbours), func(ip netip.Addr) bool { return !allowed.Contains(ip) }); len(inside) > 0 {
		start = slices.MaxFunc(inside, netip.Addr.Compare).Next()
	}
	return func(yield func(netip.Addr) bool) {
		for _, part := range []spec.Range{{From: start, To: allowed.To}, {From: allowed.From, To: start.Prev()}} {
			for ip := range n.Assignable(part) {
				if allowed.Contains(ip) && ip != n.VIP && !yield(ip) {
					return
				}
			}
		}
	}
}
