package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/talwiz/talwiz/engine/internal/addon"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

// addonPlan is what must happen to the add-ons.
type addonPlan struct {
	// wanted holds the spec's add-ons that we manage, in its order.
	wanted []*addonWork
	// remove and unmanage name those that are ours now, and will not be.
	remove, unmanage []string
	// unknown says that the cluster could not be asked, so nothing is done or pinned.
	unknown bool
}

// addonWork is one add-on, as it is and as it should be.
type addonWork struct {
	addon.Addon
	live     addon.Live
	due      bool
	download *addon.Download
}

// readAddons works out the add-ons offline. Lenient takes any ${secret:NAME} for set.
func (c *cluster) readAddons(lenient bool) ([]addon.Addon, spec.Problems) {
	in := addon.Input{
		Spec: c.want.Spec, Written: c.file.Cluster.Addons, Owner: c.want.Owner, Credentials: map[string]string{}, ReadFile: c.readOnce,
		Secret: func(name string) (string, bool) {
			value, ok := c.secrets.Values[name]
			return value, ok || lenient
		},
	}
	for _, credential := range c.kind.Credentials {
		if credential.InCluster {
			in.Credentials[credential.Variable] = c.clusterCredential(credential.Variable)
		}
	}
	return addon.Read(in)
}

// checkAddons runs the offline checks.
func (c *cluster) checkAddons(lenient bool) spec.Problems {
	_, problems := c.readAddons(lenient)
	for i, a := range c.file.Cluster.Addons {
		for _, name := range slices.Sorted(maps.Keys(c.state.Nodes)) {
			// The spec's own checks cannot know the addresses that were allocated.
			if record, ip := c.state.Nodes[name], c.member(name).Address; record.Built && ip.IsValid() && a.Addresses.Contains(ip) {
				problems.Refuse(fmt.Sprintf("addons[%d].addresses", i), "choose addresses that nothing else uses", "the range %s holds %s, the address of %s", a.Addresses, ip, name)
			}
		}
	}
	return problems
}

// planAddons compares the add-ons with the cluster's releases.
func (p *planner) planAddons(ctx context.Context) error {
	all, problems := p.readAddons(false)
	if problems.Failed() {
		return p.file.Locate(problems)
	}
	for _, a := range all {
		if !a.Unmanaged {
			p.addons.wanted = append(p.addons.wanted, &addonWork{Addon: a})
		}
	}
	receipts, err := p.observeAddons(ctx)
	// A run that stopped may have left nodes without their network, so it goes on unseen. Each step looks again.
	unseen := err != nil && p.state.EtcdWasHealthy
	if p.addons.unknown = unseen && !p.state.Unfinished; p.addons.unknown {
		if len(all)+len(p.state.Addons) > 0 {
			p.Problems.Warn("addons", hint.Of(err), "the add-ons are left out of this plan: %v", err)
		}
		return nil
	}
	for _, w := range p.addons.wanted {
		w.Version = p.addonVersion(w)
		w.due = !w.live.Has(w.Addon)
	}
	if !p.options.Peek {
		p.fetchAddons(ctx, err == nil)
	}
	for _, name := range slices.Sorted(maps.Keys(receipts)) {
		if i := slices.IndexFunc(all, func(a addon.Addon) bool { return a.Name == name }); i < 0 {
			p.planAddonRemoval(receipts[name])
		} else if all[i].Unmanaged {
			p.addons.unmanage = append(p.addons.unmanage, name)
			p.change(plan.Change{Action: plan.Update, Kind: kindAddon, Name: name, Impact: plan.None, Summary: "stop managing it, and leave it running"})
		}
	}
	for _, w := range p.addons.wanted {
		if w.due {
			p.change(p.describeAddon(w, unseen))
		} else {
			p.pinAddon(w) // the state may have been lost
		}
		if w.due && w.After != nil && !p.podsRun() {
			p.Problems.Warn(w.Path, "install your pod network meanwhile, or add this one afterwards", "%s cannot be set up until its pods run, so the apply will wait for a pod network", w.Name)
		}
	}
	return nil
}

// observeAddons asks the cluster what it has. With an error, it has learnt nothing.
func (p *planner) observeAddons(ctx context.Context) (map[string]*addon.Receipt, error) {
	if p.api == nil {
		return nil, hint.Errorf("talwiz status says why", "the Kubernetes API does not answer")
	}
	receipts, err := addon.Receipts(ctx, p.api)
	if err != nil {
		return nil, err
	}
	found, errs := make([]addon.Live, len(p.addons.wanted)), make([]error, len(p.addons.wanted))
	var wg sync.WaitGroup
	for i, w := range p.addons.wanted {
		wg.Go(func() { found[i], errs[i] = addon.Observe(ctx, p.api, w.Installation, receipts[w.Name]) })
	}
	wg.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	for i, w := range p.addons.wanted {
		w.live = found[i]
	}
	return receipts, nil
}

// podsRun reports whether there is a pod network, or will be once the early add-ons are in.
func (p *planner) podsRun() bool {
	return p.want.Spec.Kubernetes.CNI != spec.NoCNI || slices.ContainsFunc(slices.Collect(maps.Values(p.nodes)), func(n kube.Node) bool { return n.Ready })
}

// addonVersion keeps an add-on at its version until the spec names another. It
// is empty for a chart of the user's that has yet to be looked up.
func (p *planner) addonVersion(w *addonWork) string {
	var pinned, applied, running string
	if pin := p.state.Addons[w.Name]; pin.Chart == w.Chart {
		pinned = pin.Version
	}
	if r := w.live.Receipt; r != nil && r.Chart == w.Chart {
		applied = r.Version
	}
	if r := w.live.Release; r != nil && r.Chart == w.Chart {
		running = r.Version
	}
	if pinned == "" {
		return cmp.Or(w.Version, running, applied, w.DefaultVersion)
	}
	return cmp.Or(w.Version, applied, pinned) // the state file may be older than the last apply
}

func (p *planner) pinAddon(w *addonWork) {
	if p.state.Addons == nil {
		p.state.Addons = map[string]workspace.Addon{}
	}
	p.state.Addons[w.Name] = workspace.Addon{Chart: w.Chart, Version: w.Version}
}

// fetchAddons downloads what is due, so that a wrong version or value stops the plan before anything is built.
func (p *planner) fetchAddons(ctx context.Context, seen bool) {
	due := slices.DeleteFunc(slices.Clone(p.addons.wanted), func(w *addonWork) bool { return !w.due })
	if len(due) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	var all []addon.Installation
	for _, w := range due {
		all = append(all, w.Installation)
	}
	fetcher := addon.NewFetcher(ctx, p.dialer, all...)
	errs := make([]error, len(due))
	var group errgroup.Group
	group.SetLimit(addonsAtOnce)
	for i, w := range due {
		group.Go(func() error {
			errs[i] = p.fetchAddon(ctx, fetcher, w, seen)
			return nil
		})
	}
	_ = group.Wait()
	p.Run("Add-ons", func() string {
		for i, err := range errs {
			if err != nil {
				p.Problems.Refuse(due[i].Path, hint.Of(err), "add-on %s: %v", due[i].Name, err)
			}
		}
		return "downloaded, and their values checked"
	})
}

// addonsAtOnce bounds memory, as each chart is unpacked to be checked.
const addonsAtOnce = 8

func (p *planner) fetchAddon(ctx context.Context, fetcher *addon.Fetcher, w *addonWork, seen bool) (err error) {
	if w.download, err = fetcher.Fetch(ctx, w.Installation); err != nil {
		return err
	}
	w.Version = w.download.Version
	if err := w.download.Check(w.Addon, string(p.want.Spec.Kubernetes.Version)); err != nil || !seen {
		return err
	}
	return addon.CheckPlace(ctx, p.api, w.Addon, w.download, w.live)
}
