package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/addon"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

const kindAddon = "addon"

// describeAddon words what is due. Unseen says that the cluster may have it already.
func (p *planner) describeAddon(w *addonWork, unseen bool) plan.Change {
	c := plan.Change{Action: plan.Update, Kind: kindAddon, Name: w.Name, Impact: plan.Live, Diff: addon.Diff(w.live, w.Addon, p.scrub)}
	var have addon.Installation
	receipt, release := w.live.Receipt, w.live.Release
	if receipt != nil {
		have = receipt.Installation
	}
	if release != nil {
		have.Chart, have.Version, have.Namespace = release.Chart, release.Version, w.Namespace
	} else if w.Chart != "" {
		have = addon.Installation{}
	}
	c.Fields = addonFields(have, w.Installation)
	what := strings.TrimSpace(w.Chart + " " + w.Version)
	switch {
	case unseen:
		c.Summary = "install " + what + ", unless the run that stopped did"
	case have.Version == "":
		c.Action, c.Impact, c.Summary = plan.Create, plan.None, "install "+what
	case receipt == nil:
		c.Summary = "take over its Helm release, as " + what
	case slices.ContainsFunc(c.Fields, func(f plan.FieldChange) bool { return f.Name == "version" }):
		c.Summary = "go from " + have.Version + " to " + w.Version
	case release != nil && !release.Deployed():
		c.Summary = "recover its Helm release, which is " + release.Status
	case !receipt.Finished:
		c.Summary = "finish installing " + what
	case w.live.Missing != "":
		c.Summary = "put back its " + w.live.Missing
	case c.Diff == "" && c.Fields == nil:
		c.Impact, c.Summary = plan.None, "record which of its values are secrets"
	default:
		c.Summary = "change its settings"
	}
	return c
}

func addonFields(have, want addon.Installation) (changes []plan.FieldChange) {
	flag := func(i addon.Installation) string {
		if i.Version == "" || (!have.Privileged && !want.Privileged) {
			return ""
		}
		return strconv.FormatBool(i.Privileged)
	}
	for _, f := range []plan.FieldChange{
		{Name: "manifest", From: have.URL(), To: want.URL()},
		{Name: "repository", From: have.Repository, To: want.Repository},
		{Name: "chart", From: have.Chart, To: want.Chart},
		{Name: "version", From: have.Version, To: want.Version},
		{Name: "namespace", From: have.Namespace, To: want.Namespace},
		{Name: "privileged", From: flag(have), To: flag(want)},
	} {
		if f.From != f.To && (f.Name != "version" || strings.TrimPrefix(f.From, "v") != strings.TrimPrefix(f.To, "v")) {
			changes = append(changes, f)
		}
	}
	return changes
}

func (p *planner) planAddonRemoval(have *addon.Receipt) {
	if have.Name == string(spec.Cilium) {
		p.Problems.Refuse("kubernetes.cni", "write under kubernetes:  cni: cilium", "the cluster's pod network is Cilium, and cannot be taken away")
		return
	}
	p.addons.remove = append(p.addons.remove, have.Name)
	c := plan.Change{Action: plan.Delete, Kind: kindAddon, Name: have.Name, Impact: plan.Live, Summary: "uninstall it", Fields: addonFields(have.Installation, addon.Installation{})}
	loses, first := addon.Removal(have.Name)
	if loses != "" {
		c.Impact, c.Summary = plan.Wipe, "uninstall it, and lose "+loses
	}
	p.change(c)
	fix := fmt.Sprintf("to leave it running for Flux or Argo CD, list it as  {name: %s, managed: false}", have.Name)
	p.Problems.Warn("addons", strings.TrimSpace(fix+"\n"+first), "%s is no longer listed, so it will be uninstalled with %s", have.Name, cmp.Or(loses, "all that its chart made"))
}
