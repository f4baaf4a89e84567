package engine

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

func installerOf(n *platform.Node) string { return cmp.Or(n.Talos.Installer, n.Image.Installer()) }

func isKubernetesHop(h release.Hop) bool { return h.Kubernetes != "" }

func older(a, b string) string {
	if b != "" && (a == "" || release.Compare(b, a) < 0) {
		return b
	}
	return a
}

// planUpgrade compares every node and component with the spec's versions, so
// that an upgrade that stopped halfway is finished.
func (p *planner) planUpgrade(ctx context.Context) {
	to := release.Pair{Talos: string(p.pins.Talos), Kubernetes: string(p.pins.Kubernetes)}
	var from release.Pair
	members := p.worksWhere(func(w *work) bool { return w.node != nil && w.node.Exists && w.was.Configured })
	for _, w := range members {
		if w.upgrade = p.needsTalos(w); w.upgrade {
			from.Talos = older(from.Talos, w.was.Talos)
		}
		from.Kubernetes = older(from.Kubernetes, p.otherKubernetes(w))
	}
	if from == (release.Pair{}) && !p.state.StaleManifests {
		return
	}
	for _, w := range members {
		if !w.live.answers() && !w.wake && !w.build {
			p.Problems.Refuse(w.node.Path, "bring it back, or replace or remove it first", "%s does not answer, and an upgrade needs every node", w.name)
		}
	}
	talosDue := from.Talos != ""
	from = release.Pair{Talos: cmp.Or(from.Talos, to.Talos), Kubernetes: cmp.Or(from.Kubernetes, to.Kubernetes)}
	hops, err := release.Path(from, to, func(minor release.Talos) string {
		offered, _ := factory.New(p.dialer, p.want.Spec.Talos.Factory).Versions(ctx)
		newest, _ := factory.NewestStable(offered, minor.Minor)
		return cmp.Or(string(newest), minor.Known)
	})
	if err != nil {
		p.Problems.Refuse("talos.version", "talwiz upgrade offers the versions that can be reached", "%v", err)
		return
	}
	if talosDue && from.Talos == to.Talos { // only the extensions change
		hops = append([]release.Hop{{Talos: to.Talos}}, hops...)
	}
	if p.state.StaleManifests && !slices.ContainsFunc(hops, isKubernetesHop) {
		hops = append(hops, release.Hop{Kubernetes: to.Kubernetes})
	}
	p.hops, p.kubernetes = hops, from.Kubernetes
	// The order of the hops is what a person must read, so it stands above the diffs that follow from it.
	others := p.changes
	p.changes = nil
	p.describeUpgrade(from)
	p.changes = append(p.changes, others...)
}

// needsTalos reports whether the node must be given another Talos image.
func (p *planner) needsTalos(w *work) bool {
	n, runs := w.node, w.was.Talos
	wanted := string(n.Image.Version)
	asked := w.was.Installer != "" && w.was.Installer != installerOf(n)
	stock := w.live.answers() && w.live.schematic == "" && len(w.live.extensions) == 0 // not from a factory, and as good as its plain image
	sameImage := runs == wanted && (w.live.schematic == n.Image.Schematic.ID() || (stock && !asked && n.Image.Schematic.ID() == factory.Schematic{}.ID()))
	switch {
	case runs == "":
		return false
	case n.Talos.Image != "" || n.Talos.Installer != "" || !w.live.answers(): // only the spec's history can tell
		if !asked || sameImage {
			return false
		}
	case sameImage:
		return false
	case !asked && release.Compare(runs, wanted) >= 0:
		p.Problems.Warn("talos", "write its version and extensions under talos: in "+spec.FileName, "%s runs Talos %s with %s, which is not what the spec says; it is left as it is", w.name, runs, extensionList(w.live.extensions))
		return false
	}
	if release.Minor(runs) > release.Minor(wanted) {
		p.Problems.Refuse("talos.version", "put it back; talosctl rollback undoes a node's last upgrade", "%s runs Talos %s, and cannot go back to %s", w.name, runs, wanted)
		return false
	}
	if n.Talos.Installer != "" && release.Minor(wanted) > release.Minor(runs)+1 {
		p.Problems.Refuse("talos.version", fmt.Sprintf("go to 1.%d first, with its installer", release.Minor(runs)+1), "with talos.installer set, %s cannot skip from %s to %s", w.name, runs, wanted)
	}
	p.checkExtensionsKept(w)
	return true
}

// checkExtensionsKept refuses to drop extensions that the spec never named, as the user may not know of them.
func (p *planner) checkExtensionsKept(w *work) {
	ours := w.live.schematic != "" && (strings.Contains(w.was.Installer, w.live.schematic) || w.live.schematic == w.node.Image.Schematic.ID())
	lost := slices.DeleteFunc(slices.Clone(w.live.extensions), func(name string) bool {
		return slices.ContainsFunc(w.node.Image.Schematic.Extensions, func(e spec.Extension) bool { return strings.HasPrefix(path.Base(string(e)), name) })
	})
	if len(lost) > 0 && !ours && w.node.Talos.Installer == "" {
		p.Problems.Refuse(p.file.Cluster.PathOf(w.node.Member, "talos.extensions"), "add them to talos.extensions; you can take them out again after the upgrade",
			"the upgrade would take %s from %s", extensionList(lost), w.name)
	}
}

func extensionList(names []string) string {
	if len(names) == 0 {
		return "no extensions"
	}
	return strings.Join(slices.Sorted(slices.Values(names)), ", ")
}

// otherKubernetes gives the oldest version on the node that is not the spec's, or "".
func (p *planner) otherKubernetes(w *work) (oldest string) {
	if !w.live.answers() || w.live.config.Provider == nil {
		return ""
	}
	wanted := string(p.pins.Kubernetes)
	asked := p.state.Pins.Kubernetes != p.pins.Kubernetes || p.state.StaleManifests
	for component, version := range render.VersionsOf(w.live.config.Provider) {
		switch {
		case version == wanted || !p.configs[w.name].Follows(component):
		case release.Minor(version) > release.Minor(wanted) || (release.Compare(version, wanted) > 0 && !asked):
			p.Problems.Refuse("kubernetes.version", "write under kubernetes:  version: "+version, "the cluster runs Kubernetes %s, and cannot go back to %s", version, wanted)
		default:
			oldest = older(oldest, version)
		}
	}
	return oldest
}

// describeUpgrade lists the hops in order, each Talos one node by node.
func (p *planner) describeUpgrade(at release.Pair) {
	for _, hop := range p.hops {
		if isKubernetesHop(hop) {
			p.change(plan.Change{
				Action: plan.Update, Kind: plan.KindKubernetes, Name: p.want.Spec.Name, Impact: plan.Live,
				Summary: fmt.Sprintf("%s on Talos %s: the control plane, the kubelets, then kube-proxy and CoreDNS", hop, at.Talos),
				Fields:  []plan.FieldChange{{Name: "version", From: at.Kubernetes, To: hop.Kubernetes}},
			})
			at.Kubernetes = hop.Kubernetes
			continue
		}
		for _, w := range p.upgradedBy(hop) {
			c := plan.Change{Action: plan.Update, Kind: plan.KindTalos, Name: w.name, Impact: plan.Reboot, Summary: fmt.Sprintf("%s under Kubernetes %s", hop, at.Kubernetes)}
			if from := cmp.Or(w.was.Talos, at.Talos); from != hop.Talos {
				if release.Compare(at.Talos, from) > 0 {
					from = at.Talos
				}
				c.Fields = append(c.Fields, plan.FieldChange{Name: "version", From: from, To: hop.Talos})
			}
			if w.live.schematic != w.node.Image.Schematic.ID() {
				var wanted []string
				for _, e := range w.node.Image.Schematic.Extensions {
					wanted = append(wanted, path.Base(string(e)))
				}
				c.Fields = append(c.Fields, plan.FieldChange{Name: "extensions", From: extensionList(w.live.extensions), To: extensionList(slices.Compact(slices.Sorted(slices.Values(wanted))))})
			}
			p.change(c)
		}
		at.Talos = hop.Talos
	}
}

// upgradedBy lists the nodes that a Talos hop reboots, control planes first.
func (p *planner) upgradedBy(hop release.Hop) []*work {
	last := hop.Talos == string(p.pins.Talos)
	return planesFirst(p.worksWhere(func(w *work) bool {
		return w.upgrade && (last || release.Minor(w.was.Talos) < release.Minor(hop.Talos))
	}))
}
