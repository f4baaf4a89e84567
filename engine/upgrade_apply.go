package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// scheduleUpgrade lays the hops out as one chain, so that the first failure stops the rest.
func (r *run) scheduleUpgrade(after []*task.Task) {
	then := func(node, step string, do task.Func) { after = []*task.Task{r.graph.Add(node, step, do, after...)} }
	if len(r.hops) > 0 {
		then("", "snapshot", func(ctx context.Context, say task.Say) error { return r.safetyBackup(ctx, "before-upgrade", say) })
	}
	nodes := planesFirst(r.worksWhere(func(w *work) bool { return w.node != nil }))
	for i, hop := range r.hops {
		if !isKubernetesHop(hop) {
			for _, w := range r.upgradedBy(hop) {
				then(w.name, "Talos "+hop.Talos, func(ctx context.Context, say task.Say) error { return r.upgradeTalos(ctx, w, hop.Talos, say) })
				then(w.name, "ready", r.step(w, r.rejoin))
			}
			continue
		}
		for _, component := range append(kube.Components(), render.Proxy, render.Kubelet) {
			for _, w := range nodes {
				if r.configs[w.name].Follows(component) {
					then(w.name, component, func(ctx context.Context, say task.Say) error {
						return r.upgradeComponent(ctx, w, component, hop.Kubernetes, say)
					})
				}
			}
		}
		last := !slices.ContainsFunc(r.hops[i+1:], isKubernetesHop)
		then("", "manifests", func(ctx context.Context, say task.Say) error {
			return r.syncManifests(ctx, nodes[0], hop.Kubernetes, last, say)
		})
	}
}

func (r *run) upgradeTalos(ctx context.Context, w *work, version string, say task.Say) error {
	image := w.node.Image
	image.Version = spec.Version(version)
	installer := cmp.Or(w.node.Talos.Installer, image.Installer())
	own := w.node.Talos.Installer != ""
	var runs, schematic string
	look := func(ctx context.Context) error {
		return r.call(ctx, w.name, patience, func(ctx context.Context, n *talos.Node) (err error) {
			if runs, err = n.Version(ctx); err != nil {
				return err
			}
			if schematic, _, err = n.Extensions(ctx); err != nil {
				return err
			}
			hardware, err := n.Hardware(ctx)
			return cmp.Or(err, task.Permanent(checkPlatform(hardware, w.node)))
		})
	}
	if err := r.poll(ctx, longWait, say, look); err != nil {
		return err
	}
	before := runs
	ahead := release.Minor(runs) >= release.Minor(version) && image.Version != w.node.Image.Version
	if !ahead && (runs != version || schematic != image.Schematic.ID()) {
		if err := r.installTalos(ctx, w, installer, say); err != nil {
			return err
		}
		if err := r.poll(ctx, shortWait, say, look); err != nil {
			return err
		}
	}
	const fix = "no further node was touched; look at its console, take any ISO out, and apply again"
	switch {
	case !ahead && runs != version && (!own || (runs == before && release.Minor(runs) != release.Minor(version))):
		return hint.Errorf(fix, "it came back on %s, not %s; it rolled back or booted from the ISO", runs, version)
	case !ahead && !own && schematic != image.Schematic.ID():
		return hint.Errorf(fix, "it came back without the extensions that the spec names")
	}
	say("runs " + runs)
	return r.record(w.name, func(record *workspace.Node) { record.Talos, record.Installer = runs, installer })
}

func (r *run) installTalos(ctx context.Context, w *work, installer string, say task.Say) error {
	if err := r.pull(ctx, w, installer, false, say); err != nil {
		return err
	}
	if w.isControlPlane() { // Talos itself refuses otherwise
		if _, err := r.awaitQuorum(ctx, say, health.Quorum.Whole); err != nil {
			return err
		}
	}
	if err := r.drainForReboot(ctx, w, say); err != nil {
		return err
	}
	return r.restart(ctx, w, say, func(ctx context.Context) error {
		say("installing")
		return r.call(ctx, w.name, longWait, func(ctx context.Context, n *talos.Node) error { return n.Upgrade(ctx, installer) })
	})
}

// pull fetches an image before anything is disturbed. A registry gets a few tries.
func (r *run) pull(ctx context.Context, w *work, image string, forPods bool, say task.Say) error {
	say("pulling " + image)
	tries := 0
	return r.poll(ctx, longWait, say, func(ctx context.Context) error {
		return r.call(ctx, w.name, longWait, func(ctx context.Context, n *talos.Node) error {
			err := n.Pull(ctx, image, forPods)
			if tries++; err != nil && tries >= 3 {
				return task.Permanent(hint.Errorf("check the version, and that the node can reach the registry; it was not disturbed", "%w", err))
			}
			return err
		})
	})
}

// upgradeComponent moves one component on one node, and waits until it runs at that version.
func (r *run) upgradeComponent(ctx context.Context, w *work, component, version string, say task.Say) error {
	if cfg := w.live.config.Provider; cfg != nil && !w.discard && version != string(r.pins.Kubernetes) {
		if release.Minor(render.VersionsOf(cfg)[component]) >= release.Minor(version) {
			return nil // a run that stopped had taken it this far
		}
	}
	image := r.configs[w.name].Image(component, version)
	runsHere := component != render.Proxy && !slices.Contains(health.Disabled(r.configs[w.name].Provider), component)
	if runsHere {
		if err := r.pull(ctx, w, image, component != render.Kubelet, say); err != nil {
			return err
		}
	}
	if err := r.sendConfig(ctx, w, talos.Now, render.Versions{component: version}, say); err != nil || !runsHere {
		return err
	}
	err := r.poll(ctx, shortWait, say, func(ctx context.Context) error {
		return r.withAPI(ctx, w.name, func(api *kube.Client) error {
			waiting := hint.Errorf("no further node was touched; read its log, and apply again", "waiting for %s %s", component, version)
			if component == render.Kubelet {
				n, _, err := api.Node(ctx, w.name)
				if err == nil && n.Kubelet != version {
					return waiting
				}
				return err
			}
			pods, err := api.ControlPlanePods(ctx)
			if err == nil && !slices.ContainsFunc(pods, func(p kube.Pod) bool { return p.Node == w.name && p.Image == image && p.Ready }) {
				return waiting
			}
			return err
		})
	})
	if err == nil && component == render.Kubelet {
		return r.awaitReady(ctx, w, say)
	}
	if err == nil {
		say(component + " " + version)
	}
	return err
}

// syncManifests updates kube-proxy, CoreDNS and Flannel, which Talos creates but never changes.
func (r *run) syncManifests(ctx context.Context, w *work, version string, last bool, say task.Say) error {
	err := r.poll(ctx, shortWait, say, func(ctx context.Context) error {
		var objects []map[string]any
		err := r.call(ctx, w.name, patience, func(ctx context.Context, n *talos.Node) (err error) {
			objects, err = n.Manifests(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if config := r.configs[w.name]; config.Follows(render.Proxy) && config.Provider.Cluster().Proxy().Enabled() &&
			!strings.Contains(fmt.Sprint(objects), config.Image(render.Proxy, version)) {
			return errors.New("waiting for Talos to render the new manifests")
		}
		return r.withAPI(ctx, "", func(api *kube.Client) error { return api.Apply(ctx, "talos", objects) })
	})
	if err != nil || !last {
		return err
	}
	say("kube-proxy and CoreDNS are up to date")
	return r.save(func(s *workspace.State) { s.StaleManifests = false })
}
