package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/ipam"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/suggest"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/status"
)

// preflight finds what would stop the changes. The slow checks run side by side.
func (p *planner) preflight(ctx context.Context) error {
	if !p.Problems.Failed() {
		p.Passed = append(p.Passed, status.Check{Name: "Machine configs", State: status.OK, Detail: fmt.Sprintf("%d pass Talos's validation", len(p.configs))})
	}
	p.checkMembership()
	if len(p.changes) == 0 {
		return nil
	}
	var found [5]platform.Findings
	var err error
	var wg sync.WaitGroup
	wg.Go(func() { found[0], err = p.driver.Check(ctx, p.want, p.changes) })
	wg.Go(func() { p.checkImages(ctx, &found[1]) })
	wg.Go(func() { p.checkAddresses(ctx, &found[2]) })
	wg.Go(func() { p.checkBudgets(ctx, &found[3]) })
	wg.Go(func() { p.checkClusterCredentials(ctx, &found[4]) })
	wg.Wait()
	for _, f := range found {
		p.Problems, p.Passed = append(p.Problems, f.Problems...), append(p.Passed, f.Passed...)
	}
	return err
}

// needsImage lists the nodes that get a Talos image from the factory.
func (p *planner) needsImage() (nodes []*platform.Node) {
	for _, w := range p.works {
		if w.node != nil && ((w.build && !w.node.Installed && w.node.Talos.Image == "") || (w.upgrade && w.node.Talos.Installer == "")) {
			nodes = append(nodes, w.node)
		}
	}
	return nodes
}

// checkImages finds a version or extension that the factory lacks, which would otherwise fail only at the download.
func (p *planner) checkImages(ctx context.Context, f *platform.Findings) {
	nodes := p.needsImage()
	if len(nodes) == 0 {
		return
	}
	version := p.want.Spec.Talos.Version
	client := factory.New(p.dialer, p.want.Spec.Talos.Factory)
	f.Run("Image Factory", func() string {
		versions, err := client.Versions(ctx)
		if err == nil && !slices.Contains(versions, version) {
			offered, _ := p.TalosVersions(ctx, p.want.Spec)
			f.Problems.Refuse("talos.version", fmt.Sprintf("the newest of each minor are %v", offered), "the Image Factory has no Talos %s", version)
			return ""
		}
		var extensions []status.Extension
		if err == nil {
			extensions, err = client.Extensions(ctx, version)
		}
		if err != nil {
			f.Problems.Warn("talos", hint.Of(err), "the version and extensions were not checked: %v", err)
			return ""
		}
		var names []string
		for _, extension := range extensions {
			names = append(names, string(extension.Name))
		}
		for _, n := range nodes {
			for _, name := range n.Image.Schematic.Extensions {
				if !slices.Contains(names, string(name)) {
					f.Problems.Refuse(p.file.Cluster.PathOf(n.Member, "talos.extensions"), suggest.Fix(string(name), names), "Talos %s has no extension %s", version, name)
				}
			}
		}
		return "has Talos " + string(version) + " and the extensions"
	})
}

// checkAddresses probes the addresses that are about to be taken.
func (p *planner) checkAddresses(ctx context.Context, f *platform.Findings) {
	type claim struct{ path, what string }
	claims := map[netip.Addr]claim{}
	vip := p.want.Spec.Network.VIP
	ours := slices.ContainsFunc(p.works, func(w *work) bool { return w.was.Configured || w.was.Built })
	newVIP := vip.IsValid() && (!ours || p.state.Pins.VIP != vip.String())
	if newVIP {
		claims[vip] = claim{"network.vip", "the VIP"}
	}
	for _, w := range p.works {
		if n := w.node; n != nil && !n.Exists && n.Address.IP.IsValid() && w.want.Machine.Waiting != n.Address.IP {
			claims[n.Address.IP] = claim{n.Path + ".address", w.name + "'s address"}
		}
	}
	for _, w := range p.works {
		if w.have != nil {
			delete(claims, w.was.Dial())
		}
	}
	if len(claims) == 0 || p.kind.OwnNetwork {
		return
	}
	f.Run("Addresses", func() string {
		for _, ip := range ipam.InUse(ctx, p.dialer, slices.SortedFunc(maps.Keys(claims), netip.Addr.Compare)) {
			holder := "something"
			if err := p.talos.Call(ctx, ip, patience, func(context.Context, *talos.Node) error { return nil }); errors.Is(err, talos.ErrForeign) {
				holder = "a Talos node of another cluster"
			}
			f.Problems.Refuse(claims[ip].path, "choose an address that nothing else uses", "%s already answers at %s, which is to be %s", holder, ip, claims[ip].what)
		}
		return fmt.Sprintf("nothing answers at the %d new ones", len(claims))
	})
	if newVIP && !p.want.Spec.Network.AddressRange.Contains(vip) {
		f.Problems.Warn("network.vip", "once you have, set network.addressRange to a range outside that pool that holds the VIP",
			"talwiz cannot see your DHCP pool; keep the VIP %s and the nodes' addresses outside it", vip)
	}
}

// checkBudgets warns of a disruption budget that would block a drain now.
func (p *planner) checkBudgets(ctx context.Context, f *platform.Findings) {
	if p.api == nil || p.options.IgnoreBudgets || len(p.nodes) < 2 {
		return
	}
	for _, w := range p.works {
		if (w.discard || w.reboots() || w.upgrade) && p.nodes[w.name].Ready {
			if budget, _ := p.api.Blocker(ctx, w.name); budget != nil {
				f.Problems.Warn("", budget.Hint(), "%s may not drain: %v", w.name, budget)
			}
		}
	}
}
