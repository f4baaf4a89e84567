package engine

import (
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// Platform describes one of the places where machines can run.
type Platform struct {
	Name           spec.Platform
	Title, Summary string
	// URLVariable is the variable in which other tools keep its address.
	URLVariable string
	Credentials []Credential
	// Setup is the lines that make a credential with the right privileges.
	Setup string
}

// Credential is an environment variable that a platform needs.
type Credential struct {
	Variable, Title, Example string
	Secret                   bool
}

// Platforms lists the platforms that talwiz can build on.
func Platforms() (list []Platform) {
	for _, k := range kinds() {
		p := Platform{Name: k.Name, Title: k.Title, Summary: k.Summary, URLVariable: k.URLVariable, Setup: k.Setup}
		for _, c := range k.Credentials {
			p.Credentials = append(p.Credentials, Credential{Variable: c.Variable, Title: c.Title, Example: c.Example, Secret: c.Secret})
		}
		list = append(list, p)
	}
	return list
}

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
