package metal

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/scan"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// Observe asks each node of the spec and the state. A machine that has never
// been configured and still waits is not listed, so the plan asks again before it erases a disk.
func (d *driver) Observe(ctx context.Context, c *platform.Cluster) (resources []platform.Resource, _ error) {
	names, anyBuilt := map[string]bool{}, false
	for _, n := range c.Nodes {
		names[n.Name] = true
	}
	for name, record := range c.Remembered {
		if record.Built || record.Configured {
			names[name], anyBuilt = true, true
		}
	}
	order := slices.Sorted(maps.Keys(names))
	traces := make([]trace, len(order))
	var group errgroup.Group
	group.SetLimit(64)
	for i, name := range order {
		group.Go(func() error {
			traces[i] = d.trace(ctx, c, name, anyBuilt)
			return nil
		})
	}
	_ = group.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// With nodes of ours that the state does not know, it was lost, and then any silent node may be ours too.
	lost := !anyBuilt && slices.ContainsFunc(traces, func(t trace) bool { return t.own.Standing == status.Ours })
	d.seen = map[string]trace{}
	for i, name := range order {
		t, record := traces[i], c.Remembered[name]
		switch d.seen[name] = t; {
		case t.own.Standing == status.Ours, t.own.Standing == status.Unclaimed && record.Configured:
			resources = append(resources, observed(c, name, t.own))
		case t.own.Silent() && !record.Configured && t.at(record.Dial()).Standing == status.Foreign:
			// It never answered under our CA, and what answers now is not ours.
		case t.own.Silent() && (record.Built || record.Configured || (lost && mayBeOurs(c.Node(name), t))):
			resources = append(resources, unreachable(c, name))
		}
	}
	return resources, nil
}

func mayBeOurs(n *platform.Node, t trace) bool {
	return contact(n).IsValid() && !slices.ContainsFunc(t.others, func(s scan.Sighting) bool { return s.Err == nil })
}

// trace searches the subnet only for a node whose address nothing records.
func (d *driver) trace(ctx context.Context, c *platform.Cluster, name string, anyBuilt bool) trace {
	q, n, record := queryFor(c, name), c.Node(name), c.Remembered[name]
	t := d.look(ctx, q)
	leased := record.Built && record.Address == ""
	forgotten := !anyBuilt && n != nil && !n.Address.IP.IsValid() && t.at(n.Found).Standing != status.Unclaimed
	if t.own.Silent() && (leased || forgotten) {
		t.own = d.search(ctx, c, q)
	}
	return t
}

// clusterName matches what a spec can call a cluster. An imported one may be called anything.
var clusterName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

func observed(c *platform.Cluster, name string, s scan.Sighting) platform.Resource {
	n, record := c.Node(name), c.Remembered[name]
	address := record.Address
	switch {
	case s.Standing != status.Ours:
	case n != nil && n.Address.IP == s.Address, n != nil && !record.Built && n.Address == spec.Address{}:
		address = s.Address.String()
	case n != nil && !record.Built && n.Address.DHCP:
		address = ""
	}
	r := platform.Resource{
		Kind: plan.KindMachine, Name: name, Fields: fields(address, s), Summary: "it waits in maintenance mode already; nothing is erased",
		Machine: platform.Machine{Running: true, Address: s.Address, Identity: readFacts(record.Facts).identity()},
	}
	if s.Standing != status.Ours {
		return r
	}
	r.Summary = "erase its config and data (STATE and EPHEMERAL), and keep Talos and other disks; it boots into maintenance mode"
	if mayHaveUserData(s) {
		r.Summary = "erase its config and data (STATE and EPHEMERAL), and power it off; started again, it reads its user data"
	}
	if cfg := s.Config.Provider; cfg != nil {
		if r.Machine.Role = spec.Worker; cfg.Machine().Type().IsControlPlane() {
			r.Machine.Role = spec.ControlPlane
		}
		if called := cfg.Cluster().Name(); !record.Built && clusterName.MatchString(called) {
			r.Machine.Cluster = called
		}
	}
	return r
}

func unreachable(c *platform.Cluster, name string) platform.Resource {
	record := c.Remembered[name]
	r := platform.Resource{
		Kind: plan.KindMachine, Name: name, Unreachable: true, Summary: "it does not answer, so it is only forgotten; nothing is erased",
		Machine: platform.Machine{Address: record.Dial()},
	}
	if n := c.Node(name); n != nil && !record.Built {
		if r.Machine.Address = cmp.Or(n.Address.IP, n.Found); n.Address.IP.IsValid() {
			r.Fields = fields(n.Address.IP.String(), scan.Sighting{})
		}
	} else if own, err := netip.ParseAddr(record.Address); err == nil {
		r.Machine.Address = own // not where it may once have waited
	}
	return r
}

// fields describes a machine that has, or will have, Talos on its disk. An empty address means DHCP.
func fields(address string, s scan.Sighting) []plan.Field {
	disk := ""
	if system, ok := systemDisk(s.Hardware); ok {
		disk = scan.DescribeDisk(system).String()
	}
	return []plan.Field{
		{Name: "address", Value: cmp.Or(address, "dhcp"), Impact: plan.Wipe},
		platform.Shown(diskField, disk), platform.Shown("model", s.Product), platform.Shown("serial", s.Serial),
	}
}

const diskField = "installDisk"
