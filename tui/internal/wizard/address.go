package wizard

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/form"
)

const (
	vipQuestion   = "Control plane VIP"
	firstQuestion = "First node address"
	// batch is how many addresses are probed at once when looking for free ones.
	batch = 32
)

// addressing is what the steps that hand out addresses know.
type addressing struct {
	offered status.Network
	// first is where the nodes' addresses begin.
	first spec.Address
	// answered holds each address that was probed, and whether something answered.
	answered map[netip.Addr]bool
}

// suggestAddresses proposes a VIP and the nodes' addresses, keeping those that still suit the subnet.
func (f *Flow) suggestAddresses() task {
	f.answered = nil
	l := f.lan()
	from := l.Subnet.Addr().Next()
	if l.Subnet.Bits() <= 26 {
		from = plus(l.Subnet.Addr(), 10) // the first few are usually routers and hosts
	}
	return task{"Looking for free addresses", func(ctx context.Context) func() error {
		l.probe(ctx, f.Engine, following(from, batch)...)
		return func() error {
			f.answered = l.answered
			given := map[netip.Addr]bool{l.VIP: true}
			for node := range nodesOf(&f.cluster) {
				if a := node.Address; !a.DHCP && (!l.IsHost(a.IP) || given[a.IP]) {
					node.Address = spec.Address{}
				} else if f.first == (spec.Address{}) {
					f.first = a // from a draft
				}
				given[node.Address.IP] = true
			}
			if !l.IsHost(l.VIP) {
				f.cluster.Network.VIP = l.free(from, addressesOf(&f.cluster)...)
			}
			if !f.first.DHCP && !l.IsHost(f.first.IP) {
				f.first = spec.Address{IP: l.free(from, f.cluster.Network.VIP)}
			}
			f.lan().number(&f.cluster, f.first)
			return nil
		}
	}}
}

func (f *Flow) addressPage() form.Page {
	n, l := &f.cluster.Network, lan{Network: f.cluster.Network}
	renumber := func() { f.lan().renumber(&f.cluster, f.first, f.addressedByHand) }
	return form.Page{Title: "Addresses", Intro: "Keep all of them outside the range that your router hands out by DHCP.", Questions: []form.Question{
		f.bind("network.vip", address(&n.VIP), form.Question{
			Title: vipQuestion, Help: "One address for the Kubernetes API. It moves to a healthy control plane.",
			Changed: renumber,
			Check: func(answer string) error {
				if err := required(plus(n.Subnet.Addr(), 10).String())(answer); err != nil {
					return err
				}
				return f.lan().refuse(n.VIP)
			},
		}),
		f.bind("first", parsed(&f.first), form.Question{
			Title: firstQuestion, Help: "The others follow it. Or write dhcp to leave them to your router.",
			Note: f.numbering(), Changed: renumber, Check: func(string) error { return f.checkFirst() },
		}),
		f.bind("network.addressRange", parsed(&n.AddressRange), form.Question{
			Title: "Range for later nodes", Placeholder: "anywhere in the subnet",
			Help: fmt.Sprintf("Addresses that DHCP leaves alone, the VIP among them, like %s.", spec.Range{From: n.VIP, To: l.upTo(n.VIP, 40)}),
		}),
	}}
}

func (f *Flow) checkFirst() error {
	l := f.lan()
	switch ip := f.first.IP; {
	case f.first.DHCP:
		return nil
	case !l.IsHost(ip):
		return form.Refusal{Message: "this is not an address in " + l.Subnet.String(), Fix: "write it like " + l.VIP.Next().String()}
	case ip == l.VIP:
		return form.Refusal{Message: ip.String() + " is the VIP", Fix: "no node may have it as its own; try " + ip.Next().String()}
	case slices.ContainsFunc(f.cluster.Members(), func(m spec.Member) bool { return m.Address == spec.Address{} }):
		return form.Refusal{Message: fmt.Sprintf("%d nodes do not fit between %s and the end of the subnet", len(f.cluster.Members()), ip), Fix: "start lower"}
	}
	return l.refuse(f.first.IP, l.VIP)
}

// numbering says which addresses each pool gets.
func (f *Flow) numbering() string {
	var lines []string
	for _, pool := range f.cluster.Pools {
		if len(pool.Nodes) == 0 {
			continue
		}
		switch a, b := pool.Nodes[0], pool.Nodes[len(pool.Nodes)-1]; {
		case a.Address.DHCP && pool.Role == spec.ControlPlane:
			return "! Reserve the control planes' leases: etcd breaks if their addresses change."
		case !a.Address.IP.IsValid() || !b.Address.IP.IsValid():
		case len(pool.Nodes) == 1:
			lines = append(lines, fmt.Sprintf("%s gets %s", a.Name, a.Address))
		default:
			lines = append(lines, fmt.Sprintf("%s to %s get %s to %s", a.Name, b.Name, a.Address, b.Address))
		}
	}
	return strings.Join(lines, "\n")
}

// checkAddresses probes the chosen addresses. Nodes step over those that turn out to be taken.
func (f *Flow) checkAddresses() task {
	l, c, first, byHand := f.lan(), f.snapshot(), f.first, maps.Clone(f.addressedByHand)
	return task{"Checking that the addresses are free", func(ctx context.Context) func() error {
		l.probe(ctx, f.Engine, slices.Concat(following(l.VIP, 4), following(first.IP, 4), addressesOf(&c))...)
		taken := func(m spec.Member) bool { return !byHand[m.Path] && l.answered[m.Address.IP] }
		for ctx.Err() == nil && slices.ContainsFunc(c.Members(), taken) {
			l.renumber(&c, first, byHand)
			l.probe(ctx, f.Engine, addressesOf(&c)...)
		}
		return func() error {
			f.answered, f.cluster.Pools = l.answered, c.Pools
			if err := l.refuse(l.VIP); err != nil {
				return refusal{err, vipQuestion}
			}
			if err := f.checkFirst(); err != nil {
				return refusal{err, firstQuestion}
			}
			return nil
		}
	}}
}
