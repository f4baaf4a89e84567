package planner

import (
	"bytes"
	"context"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/cluster"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
)

// checkClusterCredentials tries a new credential of the cluster's own before any node gets it.
func (k checker) checkClusterCredentials(ctx context.Context, f *platform.Findings) {
	for _, credential := range k.c.Kind.Credentials {
		if !credential.InCluster || !k.isNewCredential(credential.Variable) {
			continue
		}
		name := cluster.InCluster(credential.Variable)
		f.Run("New "+name, func() string {
			c := *k.c.Want
			if len(k.facts.world.Resources) == 0 { // nothing is left by which to know the project
				c.Remembered = nil
			}
			env := platform.Env{Dialer: k.c.Env.Dialer, Talos: k.c.Talos, Deadline: k.c.Env.Deadline, Credential: k.c.ClusterCredential}
			if err := k.c.Kind.TryCredentials(ctx, &c, env); err != nil {
				fix := hint.Of(err) + "\nsave the right one with: talwiz secret set " + name
				f.Problems.Refuse("", fix, "the saved %s would not work, so no node gets it: %v", name, err)
			}
			return k.c.Kind.Title + " accepts it for this cluster"
		})
	}
}

// isNewCredential reports whether the cluster has yet to get the saved value.
// If the cluster cannot be asked, the value that made this plan is not doubted.
func (k checker) isNewCredential(variable string) bool {
	value := k.c.ClusterCredential(variable)
	for _, o := range k.facts.world.live {
		if bytes.Contains(o.config.YAML, []byte(value)) {
			return false
		}
	}
	if slices.ContainsFunc(k.facts.addons.wanted, func(w *addonWork) bool { return w.live.Receipt.Holds(value) }) {
		return false
	}
	return k.facts.world.api != nil || value != k.c.Env.Credential(k.c.Secrets, variable)
}
