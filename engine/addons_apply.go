package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/addon"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
)

// pinAddons puts the charts' versions in the state, just before it is saved for an apply.
func (r *run) pinAddons() {
	if r.addons.unknown {
		return
	}
	r.state.Addons = map[string]workspace.Addon{}
	for _, w := range r.addons.wanted {
		r.pinAddon(w)
	}
}

// scheduleAddons adds the steps of the early add-ons, which start once etcd is
// up, and the removals. It returns the step that nodes need to become Ready.
func (r *run) scheduleAddons(etcd *task.Task) (network *task.Task) {
	g := &r.graph
	// In a new cluster no pod can start until all of these are in, so they are waited for only in a working one.
	working := len(r.nodes) > 0 && len(r.worksWhere(func(w *work) bool { return w.build || w.discard || !r.nodes[w.name].Ready })) == 0
	early := r.dueAddons(true)
	slices.SortStableFunc(early, func(a, b *addonWork) int { return len(a.Needs) - len(b.Needs) })
	steps := map[string]*task.Task{}
	for _, w := range early {
		needs := []*task.Task{etcd}
		for _, name := range w.Needs {
			needs = append(needs, steps[name])
		}
		steps[w.Name] = g.Add("", "add-on "+w.Name, r.installAddon(w, working), needs...)
	}
	if len(early) > 0 {
		var names []string
		var all []*task.Task
		for _, w := range early {
			names, all = append(names, w.Name), append(all, steps[w.Name])
		}
		network = g.Add("", "network add-ons", func(_ context.Context, say task.Say) error {
			say(strings.Join(names, ", "))
			return nil
		}, all...)
	}
	for _, name := range r.addons.unmanage {
		g.Add("", "stop managing "+name, r.addonStep("it runs on by itself", func(ctx context.Context, api *kube.Client, _ task.Say) error {
			return addon.Unmanage(ctx, api, name)
		}))
	}
	// Removals follow Cilium, which must stop using Gateway API before that goes,
	// and precede the nodes' updates, which may take away what an add-on needs.
	for _, name := range r.addons.remove {
		g.Add("", "uninstall "+name, r.addonStep("uninstalled", func(ctx context.Context, api *kube.Client, _ task.Say) error {
			return addon.Uninstall(ctx, api, name, r.deadline(longWait))
		}), network)
	}
	return network
}

// scheduleLateAddons adds the steps of the add-ons that need working nodes. The
// built-in ones go side by side; a chart of the user's follows those listed above it.
func (r *run) scheduleLateAddons(after []*task.Task) {
	above := slices.Clone(after)
	for _, w := range r.dueAddons(false) {
		needs := above
		if w.BuiltIn {
			needs = after
		}
		above = append(above, r.graph.Add("", "add-on "+w.Name, r.installAddon(w, r.podsRun()), needs...))
	}
}

func (r *run) dueAddons(early bool) []*addonWork {
	return slices.DeleteFunc(slices.Clone(r.addons.wanted), func(w *addonWork) bool { return !w.due || w.Early != early })
}

func (r *run) installAddon(w *addonWork, wait bool) task.Func {
	return r.addonStep(w.Version+" is installed", func(ctx context.Context, api *kube.Client, say task.Say) error {
		return addon.Install(ctx, api, w.Addon, w.download, addon.Options{Wait: wait, Deadline: r.deadline(longWait), Say: say})
	})
}

// addonStep tries until the API is up and has taken the change.
func (r *run) addonStep(outcome string, try func(context.Context, *kube.Client, task.Say) error) task.Func {
	return func(ctx context.Context, say task.Say) error {
		err := task.Poll(ctx, r.deadline(longWait), say, func(ctx context.Context) error {
			return r.withAPI(ctx, "", func(api *kube.Client) error { return try(ctx, api, say) })
		})
		if err == nil {
			say(outcome)
		}
		return err
	}
}
