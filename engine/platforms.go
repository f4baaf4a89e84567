package engine

import (
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// Platform describes one of the places where machines can run.
type Platform = platform.Kind

// Credential is an environment variable that a platform needs.
type Credential = platform.Credential

// Platforms lists the platforms that talwiz can build on.
func Platforms() []Platform { return kinds() }

func kindOf(name spec.Platform) (platform.Kind, error) {
	for _, k := range kinds() {
		if k.Name == name {
			return k, nil
		}
	}
	var problems spec.Problems
	problems.Refuse("platform", "add a line such as  platform: proxmox", "the spec names no platform")
	return platform.Kind{}, problems
}

func (e *Engine) connect(kind platform.Kind, c spec.Cluster, secrets *workspace.Secrets, nodes *talos.Client) (platform.Driver, error) {
	return kind.Connect(c, platform.Env{
		Dialer: e.dialer, Talos: nodes, Deadline: e.deadline,
		Credential: func(variable string) string { return e.credential(secrets, variable) },
	})
}
