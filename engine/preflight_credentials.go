package engine

import (
	"bytes"
	"context"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
)

// checkClusterCredentials tries a new credential of the cluster's own before any node gets it.
func (p *planner) checkClusterCredentials(ctx context.Context, f *platform.Findings) {
	for _, credential := range p.kind.Credentials {
		if !credential.InCluster || !p.isNewCredential(credential.Variable) {
			continue
		}
		name := inCluster(credential.Variable)
		f.Run("New "+name, func() string {
			c := *p.want
			if len(p.observed) == 0 { // nothing is left by which to know the project
				c.Remembered = nil
			}
			env := platform.Env{Dialer: p.dialer, Talos: p.talos, Deadline: p.deadline, Credential: p.clusterCredential}
			if err := p.kind.TryCredentials(ctx, &c, env); err != nil {
				fix := hint.Of(err) + "\nsave the right one with: talwiz secret set " + name
				f.Problems.Refuse("", fix, "the saved %s would not work, so no node gets it: %v", name, err)
			}
			return p.kind.Title + " accepts it for this cluster"
		})
	}
}

// isNewCredential reports whether the cluster has yet to get the saved value.
// If the cluster cannot be asked, the value that made this plan is not doubted.
func (p *planner) isNewCredential(variable string) bool {
	value := p.clusterCredential(variable)
	for _, o := range p.live {
		if bytes.Contains(o.config.YAML, []byte(value)) {
			return false
		}
	}
	if slices.ContainsFunc(p.addons.wanted, func(w *addonWork) bool { return w.live.Receipt.Holds(value) }) {
		return false
	}
	return p.api != nil || value != p.credential(p.secrets, variable)
}
