package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/step"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/plan"
)

// renderAgain puts the addresses that the platform assigned into the configs.
func (r *run) renderAgain() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	configs, problems := r.cluster.RenderWith(maps.Clone(r.cluster.State.Assigned))
	if problems.Failed() {
		return errors.New(problems.Error())
	}
	r.final = configs
	return nil
}

// config gives a node's config. While an upgrade is due, Kubernetes stays at
// the versions given, or else at the cluster's oldest.
func (r *run) config(node *step.Node, versions render.Versions) (*render.Config, error) {
	r.mu.Lock()
	config := r.final[node.Name]
	r.mu.Unlock()
	if r.program.HoldKubernetes == "" {
		return config, nil
	}
	if versions == nil {
		versions = render.VersionsOf(config.Provider)
		for component := range versions {
			versions[component] = r.program.HoldKubernetes
		}
	}
	return config.At(versions)
}

var errNeedsReboot = errors.New("its config now differs in a way that needs a reboot")

// sendConfig sends the node its whole config, if the live one differs. Kubernetes
// stays at the versions that the node has, but for those in move.
func (r *run) sendConfig(ctx context.Context, node *step.Node, mode talos.Mode, move render.Versions, say task.Say) error {
	return r.poll(ctx, shortWait, say, func(ctx context.Context) error {
		return r.call(ctx, node.Name, time.Minute, func(ctx context.Context, n *talos.Node) error {
			live, err := n.Config(ctx)
			if err != nil {
				return err
			}
			if live.Provider == nil || live.Unread != nil {
				return task.Permanent(hint.Errorf("install a newer talwiz", "it has a config that this talwiz cannot read in full"))
			}
			versions := render.VersionsOf(live.Provider)
			maps.Copy(versions, move)
			config, err := r.config(node, versions)
			if err != nil {
				return task.Permanent(err)
			}
			switch drift, err := config.Compare(live.Provider); {
			case err != nil || drift.Diff == "":
				return task.Permanent(err)
			case drift.Forbidden != "":
				return task.Permanent(fmt.Errorf("its config would change %s", drift.Forbidden))
			case drift.Impact == plan.Reboot && mode == talos.Now:
				return task.Permanent(hint.Errorf("apply again, to see it in the plan", "%w", errNeedsReboot))
			}
			return n.Apply(ctx, config.YAML, mode)
		})
	})
}
