package engine

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/ipam"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// takenFunc reports whether someone else holds an address.
type takenFunc func(netip.Addr) bool

// allocate gives an address to each node that has none, records every node in
// the state, and resolves again. Offline, taken is nil.
func (c *cluster) allocate(taken takenFunc) spec.Problems {
	used := map[netip.Addr]bool{}
	for _, m := range c.file.Cluster.Members() {
		used[m.Address.IP] = true
	}
	for name, record := range c.state.Nodes {
		if n := c.want.Node(name); record.Built || record.Configured {
			used[c.member(name).Address] = true
		} else if n == nil {
			delete(c.state.Nodes, name) // it left the spec before anything was made for it
		}
	}

	// An address chosen for a node that is not built yet holds only while it is still free.
	var problems spec.Problems
	members := c.file.Cluster.Members()
	slices.SortStableFunc(members, func(a, b spec.Member) int {
		return boolOrder(c.state.Nodes[b.Name].Address != "") - boolOrder(c.state.Nodes[a.Name].Address != "")
	})
	for _, m := range members {
		record := c.state.Nodes[m.Name]
		if !record.Built && !record.Configured {
			previous := c.member(m.Name).Address
			record.Role, record.Allocated = m.Role, m.Address == spec.Address{}
			if record.Address = text(m.Address.IP); record.Allocated {
				ip, err := c.freeAddress(m, previous, used, taken)
				if err != nil {
					problems.Refuse(m.Path, "give it an address, or widen network.addressRange", "%v", err)
				}
				record.Address, used[ip] = text(ip), true
			}
		}
		c.state.Nodes[m.Name] = record
	}
	c.resolve()
	return problems
}

func boolOrder(b bool) int {
	if b {
		return 1
	}
	return 0
}

// freeAddress keeps the previous choice if it can, and else counts on from the node's pool.
func (c *cluster) freeAddress(m spec.Member, previous netip.Addr, used map[netip.Addr]bool, taken takenFunc) (netip.Addr, error) {
	network := c.want.Node(m.Name).Network
	free := func(ip netip.Addr) bool {
		forServices := slices.ContainsFunc(c.file.Cluster.Addons, func(a spec.Addon) bool { return a.Addresses.Contains(ip) })
		return !used[ip] && !forServices && ip != network.VIP && network.Subnet.Contains(ip) && (taken == nil || !taken(ip))
	}
	if previous.IsValid() && (!network.AddressRange.From.IsValid() || network.AddressRange.Contains(previous)) && free(previous) {
		return previous, nil
	}
	for ip := range ipam.Candidates(network, c.neighbours(m)) {
		if free(ip) {
			return ip, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("there is no free address for %s in %s", m.Name, network.Subnet)
}

// neighbours lists the addresses in the node's pool, or in the cluster if the pool has none.
func (c *cluster) neighbours(m spec.Member) []netip.Addr {
	var pool, all []netip.Addr
	for _, n := range c.want.Nodes {
		ip := n.Address.IP
		if !ip.IsValid() {
			ip = c.member(n.Name).Address
		}
		if n.Name != m.Name && m.Network.Subnet.Contains(ip) {
			if all = append(all, ip); n.Pool == m.Pool {
				pool = append(pool, ip)
			}
		}
	}
	if pool != nil {
		return pool
	}
	return all
}

// prober asks the platform and the network which addresses are taken. It asks
// about a few at a time, since silence takes a while, and about each only once.
func (c *cluster) prober(ctx context.Context, driver platform.Driver) takenFunc {
	var known map[netip.Addr]string
	probed := map[netip.Addr]bool{}
	return func(ip netip.Addr) bool {
		if known == nil {
			known = map[netip.Addr]string{}
			if inventory, err := driver.Discover(ctx); err == nil { // preflight reports what is wrong with the platform
				maps.Copy(known, inventory.UsedAddresses)
			}
		}
		if _, asked := probed[ip]; !asked && !c.kind.OwnNetwork {
			var ask []netip.Addr
			for next := ip; len(ask) < 16 && c.onOurNetwork(next); next = next.Next() {
				probed[next], ask = false, append(ask, next)
			}
			for _, used := range ipam.InUse(ctx, c.dialer, ask) {
				probed[used] = true
			}
		}
		return known[ip] != "" || probed[ip]
	}
}

func (c *cluster) onOurNetwork(ip netip.Addr) bool {
	return slices.ContainsFunc(c.want.Nodes, func(n platform.Node) bool { return n.Network.Subnet.Contains(ip) })
}

func (c *cluster) edit(node string, change func(*workspace.Node)) {
	record := c.state.Nodes[node]
	change(&record)
	c.state.Nodes[node] = record
}
