package metal

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/scan"
	"github.com/talwiz/talwiz/engine/status"
)

// machineQuery is what a node's machine is looked for by.
type machineQuery struct {
	name  string
	facts facts
	// addresses are where it may be, the likeliest first.
	addresses []netip.Addr
	// unnamed is the address of a node whose host name we do not set.
	unnamed netip.Addr
	// subnet is where its lease would come from.
	subnet netip.Prefix
}

// queryFor describes a node that is in the spec, in the state or in both.
func queryFor(c *platform.Cluster, name string) machineQuery {
	record := c.Remembered[name]
	q := machineQuery{name: name, facts: readFacts(record.Facts), subnet: c.Spec.Network.Subnet}
	first, _ := netip.ParseAddr(q.facts.found)
	own, _ := netip.ParseAddr(record.Address)
	addresses := []netip.Addr{record.Dial(), own}
	if n := c.Node(name); n != nil {
		addresses, q.subnet = append(addresses, n.Address.IP, n.Found), n.Network.Subnet
		if n.Found.IsValid() && !first.IsValid() {
			first = n.Found
		}
		if slices.Contains(n.OmitPatches, "node/hostname") {
			q.unnamed = n.Address.IP
		}
	}
	for _, ip := range append(addresses, first) {
		if ip.IsValid() && !slices.Contains(q.addresses, ip) {
			q.addresses = append(q.addresses, ip)
		}
	}
	if q.subnet.IsValid() && first.IsValid() && (!q.subnet.Contains(first) || q.subnet.Bits() < scan.MinBits) {
		q.subnet = netip.Prefix{}
		if first.IsPrivate() || c.Spec.Network.Subnet.Contains(first) { // a public address's neighbours are strangers
			q.subnet, _ = first.Prefix(24)
		}
	}
	return q
}

func hasName(hostname, name string) bool {
	short, _, _ := strings.Cut(hostname, ".")
	return strings.EqualFold(short, name)
}

func (q machineQuery) is(s scan.Sighting) bool {
	switch s.Standing {
	case status.Ours:
		return hasName(s.Hostname, q.name) || s.Address == q.unnamed || (s.Hostname == "" && q.facts.describes(s))
	case status.Unclaimed:
		return q.facts.describes(s)
	}
	return false
}

// look asks the addresses that a machine is known by. A node that is well answers at the first.
func (d *driver) look(ctx context.Context, q machineQuery) (t trace) {
	if len(q.addresses) == 0 {
		return t
	}
	all := make([]scan.Sighting, len(q.addresses))
	if all[0] = scan.At(ctx, d.env.Talos, q.addresses[0]); all[0].Standing == status.Ours && q.is(all[0]) {
		return trace{own: all[0]}
	}
	var wg sync.WaitGroup
	for i := 1; i < len(all); i++ {
		wg.Go(func() { all[i] = scan.At(ctx, d.env.Talos, q.addresses[i]) })
	}
	wg.Wait()
	for _, s := range all {
		if q.is(s) && t.own.Silent() {
			t.own = s
		} else if !s.Silent() {
			t.others = append(t.others, s)
		}
	}
	return t
}

// search finds a machine whose lease is not known. The result is silent if it is not there.
func (d *driver) search(ctx context.Context, c *platform.Cluster, q machineQuery) scan.Sighting {
	for _, s := range d.sweep(ctx, q.subnet) {
		if q.is(s) && s.Address != c.Spec.Network.VIP {
			return s
		}
	}
	return scan.Sighting{}
}

// sweep is one look at a whole subnet, which all who ask at about that time share.
type sweep struct {
	sync.Mutex
	at    time.Time
	found []scan.Sighting
}

const sweepPause = 10 * time.Second

func (d *driver) sweep(ctx context.Context, subnet netip.Prefix) []scan.Sighting {
	if !subnet.IsValid() || !subnet.Addr().Is4() || subnet.Bits() < scan.MinBits {
		return nil
	}
	d.mu.Lock()
	s := d.sweeps[subnet]
	if s == nil {
		s = &sweep{}
		d.sweeps[subnet] = s
	}
	d.mu.Unlock()
	s.Lock()
	defer s.Unlock()
	if time.Since(s.at) > sweepPause {
		s.found, s.at = scan.All(ctx, d.env.Talos, scan.Hosts(subnet)), time.Now()
	}
	return s.found
}
