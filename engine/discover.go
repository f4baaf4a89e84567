package engine

import (
	"context"
	"net/netip"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/ipam"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// Discover lists what a platform offers. The spec needs only the platform and how to reach it.
func (e *Engine) Discover(ctx context.Context, c spec.Cluster) (*status.Inventory, error) {
	kind, err := kindOf(c.Platform)
	if err != nil {
		return nil, err
	}
	opened := e.openSecrets()
	driver, err := e.connect(kind, c, opened.secrets, opened.talos)
	if err != nil {
		return nil, e.public(err, c.Platform)
	}
	inventory, err := driver.Discover(ctx)
	return inventory, e.public(err, c.Platform)
}

// InUse probes addresses and returns those that are taken. Silence does not prove the others free.
func (e *Engine) InUse(ctx context.Context, addresses ...netip.Addr) map[netip.Addr]bool {
	used := map[netip.Addr]bool{}
	for _, ip := range ipam.InUse(ctx, e.dialer, addresses) {
		used[ip] = true
	}
	return used
}

// SuggestNodes proposes a name, an address, a host and a VM id for more nodes in one of the spec's pools.
func (e *Engine) SuggestNodes(ctx context.Context, f *spec.File, pool string, count int) (nodes []spec.Node, err error) {
	var inPool []spec.Member
	for _, m := range f.Cluster.Members() {
		if m.Pool == pool {
			inPool = append(inPool, m)
		}
	}
	dhcp := len(inPool) > 0 && !slices.ContainsFunc(inPool, func(m spec.Member) bool { return !m.Address.DHCP })
	for range count {
		node := spec.Node{Name: f.Cluster.NextName(pool), Address: spec.Address{DHCP: dhcp}}
		if f, err = f.AddNode(pool, node); err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	p, err := e.newPlanner(f, PlanOptions{Peek: true})
	if err == nil {
		err = p.place(ctx)
	}
	if err != nil {
		return nil, e.public(err, f.Cluster.Platform)
	}
	for i, node := range nodes {
		n := p.want.Node(node.Name)
		nodes[i].Address, nodes[i].Host, nodes[i].VMID = n.Address, n.Host, n.VMID
	}
	return nodes, nil
}
