package vsphere

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
)

// search finds a node with DHCP whose tools have long been silent, as they may
// be until it has a config. It asks each Talos machine on the node's subnet for its UUID.
func (d *driver) search(ctx context.Context, c *platform.Cluster, n *platform.Node, say task.Say) (found netip.Addr) {
	uuid, subnet := uuidOf(c, n.Name), n.Network.Subnet
	d.mu.Lock()
	if d.silent[uuid].IsZero() {
		d.silent[uuid] = time.Now()
	}
	due := time.Since(d.silent[uuid]) > d.env.Deadline(bootDeadline)/10
	d.mu.Unlock()
	if !due || d.env.Talos == nil || subnet.Bits() < 22 {
		return found
	}
	say("VMware's tools report no address; looking for it in " + subnet.String())
	d.sweeping.Lock()
	defer d.sweeping.Unlock()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	hits := make(chan netip.Addr, 1)
	var group errgroup.Group
	group.SetLimit(128)
	for ip := subnet.Addr().Next(); subnet.Contains(ip.Next()) && ctx.Err() == nil; ip = ip.Next() {
		if ip == c.Spec.Network.VIP {
			continue
		}
		group.Go(func() error {
			return d.env.Talos.Visit(ctx, ip, 3*time.Second, func(ctx context.Context, node *talos.Node) error {
				hardware, err := node.Hardware(ctx)
				if err == nil && strings.EqualFold(hardware.UUID, uuid) {
					select {
					case hits <- ip:
					default:
					}
					stop()
				}
				return err
			})
		})
	}
	_ = group.Wait() // most addresses are silent
	select {
	case found = <-hits:
	default:
		d.mu.Lock()
		d.silent[uuid] = time.Now()
		d.mu.Unlock()
	}
	return found
}
