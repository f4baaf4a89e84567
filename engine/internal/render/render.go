// Package render turns a resolved cluster and its secrets into machine configs.
// A config is always built from scratch by Talos machinery, as a generated base
// and an ordered list of named patches. It does no I/O of its own.
package render

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"golang.org/x/sync/errgroup"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/redact"
	"github.com/talwiz/talwiz/engine/spec"
)

// Input is all that a config depends on.
type Input struct {
	Cluster *platform.Cluster
	Traits  func(*platform.Cluster, platform.Node) platform.Traits
	Bundle  *secrets.Bundle
	// Secret resolves ${secret:NAME}.
	Secret func(name string) (string, bool)
	// ReadFile reads a patch file, by the name that the spec gives.
	ReadFile func(name string) ([]byte, error)
	// Scrubber learns the secrets that patches hold.
	Scrubber *redact.Scrubber
}

// Config is one node's machine config.
type Config struct {
	Node string
	// YAML holds the cluster's secrets.
	YAML     []byte
	Provider config.Provider

	base     config.Provider
	patches  []*patch
	scrubber *redact.Scrubber
}

// All renders every node, in the cluster's order. If the problems have Failed,
// there are no configs.
func All(in Input) ([]*Config, spec.Problems) {
	r := renderer{Input: in, loaded: map[spec.Patch]*patch{}}
	r.loadUserPatches()
	r.loadManifests()
	bases, err := r.bases()
	if err != nil {
		r.problems.Refuse("", "", "generate the base config: %v", err)
	}
	if r.problems.Failed() {
		return nil, r.problems
	}
	configs := make([]*Config, len(in.Cluster.Nodes))
	found := make([]spec.Problems, len(configs))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, n := range in.Cluster.Nodes {
		group.Go(func() error {
			configs[i], found[i] = r.node(n, bases[n.Role])
			return nil
		})
	}
	_ = group.Wait()
	for _, p := range slices.Concat(found...) {
		p.Message, p.Hint = in.Scrubber.Text(p.Message), in.Scrubber.Text(p.Hint)
		// One wrong patch is reported for the first node that it breaks.
		if !slices.ContainsFunc(r.problems, func(q spec.Problem) bool { return sameCause(p, q) }) {
			r.problems = append(r.problems, p)
		}
	}
	if r.problems.Failed() {
		return nil, r.problems
	}
	return configs, r.problems
}

func sameCause(p, q spec.Problem) bool {
	_, a, _ := strings.Cut(p.Message, ": ")
	_, b, _ := strings.Cut(q.Message, ": ")
	return p.File == q.File && p.Line == q.Line && p.Path == q.Path && a == b
}

type renderer struct {
	Input
	loaded        map[spec.Patch]*patch
	manifestFiles manifestFiles
	problems      spec.Problems
}

func (r *renderer) bases() (map[spec.Role]config.Provider, error) {
	s := r.Cluster.Spec
	contract, err := config.ParseContractFromVersion(string(s.Talos.Contract))
	if err != nil {
		return nil, err
	}
	in, err := generate.NewInput(s.Name, string(s.Kubernetes.Endpoint), strings.TrimPrefix(string(s.Kubernetes.Version), "v"),
		generate.WithSecretsBundle(r.Bundle), generate.WithVersionContract(contract), generate.WithDNSDomain(s.Kubernetes.Domain))
	if err != nil {
		return nil, err
	}
	in.PodNet, in.ServiceNet = []string{s.Kubernetes.PodSubnet.String()}, []string{s.Kubernetes.ServiceSubnet.String()}
	plane, err1 := in.Config(machine.TypeControlPlane)
	worker, err2 := in.Config(machine.TypeWorker)
	return map[spec.Role]config.Provider{spec.ControlPlane: plane, spec.Worker: worker}, cmp.Or(err1, err2)
}

func (r *renderer) node(n platform.Node, base config.Provider) (*Config, spec.Problems) {
	t := target{cluster: r.Cluster, Node: n, traits: r.Traits(r.Cluster, n), bundle: r.Bundle, manifestFiles: r.manifestFiles}
	c := &Config{Node: n.Name, base: base, scrubber: r.Scrubber}
	var problems spec.Problems
	c.patches, problems = r.patchesOf(t)
	if problems.Failed() {
		return nil, problems
	}
	stages, err := c.stages()
	if err != nil {
		return nil, append(problems, c.patches[len(stages)-1].problem(spec.Error, n.Name, err))
	}
	if c.YAML, c.Provider, err = reload(stages[len(stages)-1]); err != nil {
		problems.Refuse("patches", "look for a patch that deletes something that is not there", "%s: its patches leave an unreadable config: %v", n.Name, err)
		return nil, problems
	}
	for _, found := range t.check(c.Provider) {
		problems = append(problems, c.blame(t, stages, found))
	}
	return c, problems
}

// stages returns the base and the config after each patch, up to the one that fails.
func (c *Config) stages() ([]config.Provider, error) {
	stages := []config.Provider{c.base}
	for _, p := range c.patches {
		next, err := p.apply(stages[len(stages)-1])
		if err != nil {
			return stages, err
		}
		stages = append(stages, next)
	}
	return stages, nil
}

// blame names the patch since which the config has had a fault.
func (c *Config) blame(t target, stages []config.Provider, found finding) spec.Problem {
	i := len(c.patches)
	for i > 1 && slices.ContainsFunc(t.check(stages[i-1]), func(f finding) bool { return f.Error() == found.Error() }) {
		i--
	}
	if i == 0 {
		return spec.Problem{Severity: found.severity, Path: "omitPatches", Message: t.Name + ": " + found.Error()}
	}
	return c.patches[i-1].problem(found.severity, t.Name, found.error)
}

// reload encodes a config and reads it back, as a node will.
func reload(cfg config.Provider) ([]byte, config.Provider, error) {
	text, err := encode(cfg)
	if err != nil {
		return nil, nil, err
	}
	loaded, err := configloader.NewFromBytes(text)
	if err != nil {
		return nil, nil, withoutValues(err)
	}
	return text, loaded, nil
}

func encode(cfg config.Provider) (text []byte, err error) {
	defer recoverTo(&err)
	return cfg.EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
}

// recoverTo turns a panic into an error. Machinery panics on some odd patches.
func recoverTo(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("the Talos library cannot handle this: %v", r)
	}
}
