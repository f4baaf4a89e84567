package engine

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/backup"
	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// PlanOptions holds the wishes that a spec cannot express.
type PlanOptions struct {
	// Replace names nodes to delete and build again.
	Replace []string
	// Destroy takes down the whole cluster. With Purge, what it says it keeps goes too, such as a snapshot.
	Destroy, Purge bool
	// Restore names a backup from which to bring back a cluster whose etcd is lost. See Engine.Unpack.
	Restore string
	// IgnoreBudgets deletes the pods that a disruption budget will not let be evicted.
	IgnoreBudgets bool
	// Peek only finds whether changes are pending. It takes no lock, skips
	// preflight and writes nothing, and its plan cannot be applied.
	Peek bool
}

// Plan is what an apply would do. If its Problems have Failed, it cannot be applied.
type Plan struct {
	plan.Plan
	planner *planner
}

// Explain shows a node's patches and its final config, with secrets hidden.
// Lines that differ from the live node's are marked.
func (p *Plan) Explain(node string) (plan.Config, error) {
	if p.planner == nil || p.planner.configs[node] == nil {
		return plan.Config{}, fmt.Errorf("the plan has no config for %s", node)
	}
	w := p.planner.work(node)
	live := w.live.config.Provider
	if w.discard {
		live = nil
	}
	config, err := p.planner.configs[node].Explain(live)
	for i := range config.Lines {
		config.Lines[i].Text = unassigned(config.Lines[i].Text)
	}
	for i := range config.Patches {
		config.Patches[i].YAML = unassigned(config.Patches[i].YAML)
	}
	return config, err
}

func unassigned(text string) string {
	return strings.ReplaceAll(text, platform.Unassigned().String(), "(known after apply)")
}

// planner is one comparison of a spec with what exists. Apply carries on from it.
type planner struct {
	*cluster
	options PlanOptions
	driver  platform.Driver

	// What exists.
	observed []platform.Resource
	live     map[string]observation
	quorum   health.Quorum
	api      *kube.Client // nil if no API server answers
	nodes    map[string]kube.Node

	// What should exist.
	designed []platform.Resource
	configs  map[string]*render.Config

	// What it takes to get there.
	works []*work
	// ensure and drop are the resources, other than machines, to make or change and to delete.
	ensure, drop []platform.Resource
	hops         []release.Hop
	// kubernetes is the oldest version that runs now.
	kubernetes string
	// restore is set while etcd has yet to be brought back from a backup.
	restore     *backup.Contents
	restorePath string
	// formerSecrets says that the backup is from before a destroy, so its CAs come back with it.
	formerSecrets bool
	// renew says that a destroy ends by renewing the secrets.
	renew   bool
	addons  addonPlan
	changes []plan.Change
	platform.Findings

	// unblocking says that the only change is the one that lets this computer reach the nodes.
	unblocking bool

	// seen is the folder as the plan left it.
	seen [][]byte
}

// Plan runs preflight and works out the changes. It changes nothing remote. The
// spec may be an edited one that is not on disk yet: Apply writes it.
func (e *Engine) Plan(ctx context.Context, f *spec.File, o PlanOptions) (*Plan, error) {
	p, err := e.plan(ctx, f, o)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return p, e.public(err, f.Cluster.Platform)
}

func (e *Engine) plan(ctx context.Context, f *spec.File, o PlanOptions) (*Plan, error) {
	if !o.Peek {
		unlock, err := e.folder.Lock()
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	p, err := e.newPlanner(f, o)
	if err != nil {
		return nil, err
	}
	if o.Destroy {
		err = p.planDestroy(ctx)
	} else {
		err = p.planChanges(ctx)
	}
	if err != nil {
		return nil, err
	}
	// An edited spec may yet be cancelled, and a refused one be mended, so neither pins anything.
	if !o.Peek && !o.Destroy && !p.formerSecrets && !p.Problems.Failed() && e.isOnDisk(f) && ctx.Err() == nil {
		if err := p.keep(); err != nil {
			return nil, err
		}
	}
	p.seen = e.look()
	return p.publish(), nil
}

func (e *Engine) newPlanner(f *spec.File, o PlanOptions) (*planner, error) {
	p := &planner{options: o}
	if !o.Destroy { // it must be possible to take down a cluster whose spec no longer passes
		if p.Problems = f.Validate(); p.Problems.Failed() {
			return nil, p.Problems
		}
	}
	for _, name := range o.Replace {
		if _, err := f.Cluster.Member(name); err != nil {
			return nil, err
		}
	}
	var err error
	if p.cluster, err = e.open(f); err != nil {
		return nil, err
	}
	if p.state.Destroying && !o.Destroy {
		return nil, hint.Errorf("finish that with talwiz destroy; then you can build it again", "%s is half destroyed", f.Cluster.Name)
	}
	return p, nil
}

func (p *planner) planChanges(ctx context.Context) error {
	// Mistakes in patches are found first, as they need no network.
	if problems := p.Validate(p.file); problems.Failed() && !p.options.Peek {
		return problems
	}
	if err := p.place(ctx); err != nil || p.Problems.Failed() {
		return err
	}
	if p.Problems = append(p.Problems, p.checkFirstUse()...); p.Problems.Failed() {
		return nil
	}
	for _, name := range p.file.Cluster.Files() {
		if source := p.folder.Source(name); source != name {
			p.Problems.Warn("", "copy it back there", "%s is missing, so its copy from the backup is used: %s", name, source)
		}
	}
	configs, problems := p.render(false)
	if problems = append(problems, p.checkPins()...); problems.Failed() {
		return p.file.Locate(problems)
	}
	p.configs, p.Problems = configs, append(p.Problems, problems...)
	if p.isBlocked() {
		return p.planUnblock(ctx)
	}
	p.compare()
	if p.restore == nil { // the next plan finds an upgrade that is due
		p.planUpgrade(ctx)
	}
	if err := p.planAddons(ctx); err != nil {
		return err
	}
	if p.state.Unfinished && len(p.changes) == 0 {
		p.change(plan.Change{Action: plan.Update, Kind: plan.KindCluster, Name: p.want.Spec.Name, Impact: plan.None, Summary: "finish the run that stopped, and check health"})
	}
	if p.options.Peek {
		return nil
	}
	return p.preflight(ctx)
}

// place observes what exists, and gives each node its address, host and id.
func (p *planner) place(ctx context.Context) (err error) {
	p.chooseTalos(ctx)
	if err := p.takeSecretsOfBackup(ctx); err != nil {
		return err
	}
	if err := p.observe(ctx); err != nil {
		return err
	}
	p.survey(ctx)
	p.adopt()
	if err := p.planRestore(ctx); err != nil {
		return err
	}
	p.Problems = append(p.Problems, p.allocate(p.prober(ctx, p.driver))...)
	if p.Problems.Failed() {
		return nil
	}
	p.listWork()
	if p.designed, err = p.driver.Design(ctx, p.want); err != nil {
		return err
	}
	for _, w := range p.works {
		if w.want = find(p.designed, plan.KindMachine, w.name); w.node != nil && !w.discard {
			p.edit(w.name, func(record *workspace.Node) {
				record.Host, record.ID, record.Facts = w.node.Host, w.node.VMID, w.node.Facts
			})
		}
	}
	return nil
}

func (p *planner) change(c plan.Change) {
	c.Diff = unassigned(c.Diff)
	p.changes = append(p.changes, c)
}

func (p *planner) publish() *Plan {
	out := plan.Plan{
		Cluster: p.file.Cluster.Name, Platform: string(p.kind.Name), Destroy: p.options.Destroy,
		Changes: append([]plan.Change{}, p.changes...), Passed: append([]status.Check{}, p.Passed...),
		Problems: p.scrubbed(p.file.Locate(p.Problems)), Nodes: []plan.Node{}, Cost: p.cost(),
	}
	for _, w := range p.works {
		record := p.state.Nodes[w.name]
		n := plan.Node{Name: w.name, Role: record.Role, Host: record.Host, Address: record.Address, Leaving: w.node == nil}
		if w.node != nil {
			n.Role, n.Host, n.Address = w.node.Role, w.node.Host, w.node.Address.String()
		}
		out.Nodes = append(out.Nodes, n)
	}
	return &Plan{out, p}
}

// cost adds up what exists, and what will. It is nil on a platform without prices.
func (p *planner) cost() *plan.Cost {
	var c plan.Cost
	for _, have := range p.observed {
		c.Before = c.Before.Plus(have.Monthly)
		if (have.Cached || have.Kept != "") && !p.options.Purge && find(p.designed, have.Kind, have.Name) == nil {
			c.After = c.After.Plus(have.Monthly)
		}
	}
	for _, want := range p.designed {
		c.After = c.After.Plus(want.Monthly)
	}
	if c == (plan.Cost{}) {
		return nil
	}
	return &c
}

// look reads the files that a plan rests on.
func (e *Engine) look() (files [][]byte) {
	for _, name := range []string{spec.FileName, workspace.StateFile, workspace.SecretsFile} {
		text, _ := e.folder.Read(name)
		files = append(files, text)
	}
	return files
}

// isStale reports whether the folder has changed since the plan, other than by saving the plan's own spec.
func (p *planner) isStale() bool {
	now := p.look()
	if p.isOnDisk(p.file) {
		now[0] = p.seen[0]
	}
	return !slices.EqualFunc(now, p.seen, bytes.Equal)
}
