package node

import (
	"errors"
	"net/netip"
	"slices"
	"time"
)

// election is the contest in etcd for one VIP.
type election struct {
	holder *system
	lapsed time.Time // when the holder stopped renewing its lease
}

// candidates returns the systems that stand for each VIP, in member order.
func (c *etcdCluster) candidates() map[netip.Addr][]*system {
	all := map[netip.Addr][]*system{}
	for _, m := range c.members {
		if s := m.system(); m.healthy() && s.kubelet.running {
			for _, l := range s.net.links {
				for _, vip := range l.vips {
					all[vip] = append(all[vip], s)
				}
			}
		}
	}
	return all
}

func (c *etcdCluster) advanceVIPs() {
	candidates := c.candidates()
	for vip := range candidates {
		if c.vips[vip] == nil {
			c.vips[vip] = &election{}
		}
	}
	for vip, e := range c.vips {
		if slices.Contains(candidates[vip], e.holder) {
			continue
		}
		// A holder that is still there resigns. One that crashed keeps its lease.
		crashed := e.holder != nil && e.holder.machine.sys != e.holder
		if crashed && !c.fleet.held(&e.lapsed, true, vipLeaseTime) {
			continue
		}
		var next *system
		if len(candidates[vip]) > 0 {
			next = candidates[vip][0]
		}
		c.hand(vip, next)
	}
}

func (c *etcdCluster) hand(vip netip.Addr, to *system) {
	e := c.vips[vip]
	if e.holder == to {
		return
	}
	if from := e.holder; from != nil {
		from.vips = slices.DeleteFunc(from.vips, func(a netip.Addr) bool { return a == vip })
		from.kernel("[talos] removing shared IP %s", vip)
	}
	if to != nil {
		to.vips = append(to.vips, vip)
		to.kernel("[talos] enabled shared IP %s", vip)
	}
	*e, c.fleet.moved = election{holder: to}, true
}

// failOverVIPs has each holder resign. With no rival it wins again.
func (f *Fleet) failOverVIPs() error {
	err := errors.New("no machine holds a VIP")
	for _, c := range f.clusters {
		for vip, candidates := range c.candidates() {
			if e := c.vips[vip]; e != nil {
				c.hand(vip, candidates[(slices.Index(candidates, e.holder)+1)%len(candidates)])
				err = nil
			}
		}
	}
	return err
}
