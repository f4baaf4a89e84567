package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// MachineConfig is a node's Talos config. It holds the cluster's secrets.
type MachineConfig struct {
	Node string
	YAML []byte
}

// Validate runs every check that needs no network and no credentials. It writes nothing.
func (e *Engine) Validate(f *spec.File) spec.Problems {
	problems := f.Validate()
	if problems.Failed() {
		return problems
	}
	c := &cluster{Engine: e, file: f, files: map[string][]byte{}}
	c.kind, _ = kindOf(f.Cluster.Platform) // it is valid
	var err error
	if c.state, err = e.folder.State(); err != nil {
		problems.Refuse("", Hint(err), "%v", err)
		return problems
	}
	// Someone who cannot open the secrets, such as a CI job, can still check the rest.
	c.secrets, err = e.folder.Secrets()
	lenient := err != nil
	if c.secrets == nil {
		if c.secrets, err = workspace.ThrowawaySecrets(); err != nil {
			problems.Refuse("", "", "%v", err)
			return problems
		}
	}
	e.hide(c.secrets)
	c.resolve()
	if problems = append(problems, c.allocate(nil)...); !problems.Failed() {
		_, found := c.render(lenient)
		problems = slices.Concat(problems, c.checkPins(), found, c.checkAddons(lenient))
	}
	return f.Locate(problems)
}

// Render gives the machine configs of the named nodes, or of all. It works
// offline. The first call creates the secrets and the state, so later ones repeat it.
func (e *Engine) Render(ctx context.Context, f *spec.File, nodes ...string) (list []MachineConfig, warnings spec.Problems, _ error) {
	if warnings = f.Validate(); warnings.Failed() {
		return nil, nil, warnings.Err()
	}
	for _, name := range nodes {
		if _, err := f.Cluster.Member(name); err != nil {
			return nil, nil, err
		}
	}
	unlock, err := e.folder.Lock()
	if err != nil {
		return nil, nil, err
	}
	defer unlock()
	c, err := e.open(f)
	if err != nil {
		return nil, nil, err
	}
	c.chooseTalos(ctx)
	c.resolve()
	if err := f.Locate(append(c.allocate(nil), c.checkPins()...)).Err(); err != nil {
		return nil, nil, err
	}
	configs, problems := c.render(false)
	if err := cmp.Or(ctx.Err(), f.Locate(problems).Err()); err != nil {
		return nil, nil, err
	}
	for _, n := range c.want.Nodes {
		if len(nodes) == 0 || slices.Contains(nodes, n.Name) {
			list = append(list, MachineConfig{n.Name, configs[n.Name].YAML})
		}
	}
	return list, e.scrubbed(f.Locate(append(warnings, problems...))), c.keep()
}

// renderInput is what rendering needs. Lenient takes any ${secret:NAME} for set.
func (c *cluster) renderInput(lenient bool) render.Input {
	return render.Input{
		Cluster: c.want, Given: &c.file.Cluster, Traits: c.kind.Traits, Bundle: c.secrets.Talos, Scrubber: c.scrub, ReadFile: c.readOnce,
		Secret: func(name string) (string, bool) {
			if value, ok := c.secrets.Values[name]; ok || !lenient {
				return value, ok
			}
			return "unknown", true
		},
	}
}

// render renders every node.
func (c *cluster) render(lenient bool) (map[string]*render.Config, spec.Problems) {
	list, problems := render.All(c.renderInput(lenient))
	configs := map[string]*render.Config{}
	for _, config := range list {
		configs[config.Node] = config
	}
	return configs, problems
}

func (c *cluster) readOnce(name string) ([]byte, error) {
	if text, ok := c.files[name]; ok {
		return text, nil
	}
	text, err := c.folder.Read(c.folder.Source(name))
	if err == nil {
		c.files[name] = text
	}
	return text, err
}
