package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// Result is how an apply left the cluster.
type Result struct {
	Cluster   string
	Destroyed bool
	Changes   int
	Elapsed   time.Duration
	Health    status.Cluster
	// More says that the run only made the nodes reachable, and that a new plan has further changes.
	More bool
	// Notes says what is left for the user to do or know.
	Notes []string
	// These are absolute paths. KeyFile is set when the user should be told to back it up.
	Spec, Kubeconfig, Talosconfig, KeyFile, Log string
}

// Apply carries out a plan, and reports events one at a time. A failure rolls
// nothing back: planning and applying again resumes. With an error there may
// still be a result, which names the log.
func (e *Engine) Apply(ctx context.Context, p *Plan, report func(status.Event)) (*Result, error) {
	switch {
	case p.planner == nil || p.planner.Engine != e || p.planner.options.Peek:
		return nil, errors.New("this plan cannot be applied")
	case p.Problems.Failed():
		return nil, fmt.Errorf("preflight refused the plan: %s", p.Problems[0])
	}
	unlock, err := e.folder.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	if p.planner.isStale() {
		return nil, hint.Errorf("run it again, to plan afresh; nothing was changed", "the cluster's folder has changed since this plan was made")
	}
	p.planner.seen = make([][]byte, len(p.planner.seen)) // a plan is good for one run
	start := time.Now()
	r := &run{planner: p.planner, initial: !p.planner.state.EtcdWasHealthy || p.planner.restore != nil, final: p.planner.configs, machines: map[string]platform.Machine{}}
	r.result = Result{Cluster: p.Cluster, Destroyed: p.Destroy, Changes: len(p.Changes), Spec: e.folder.Path(spec.FileName)}
	err = r.carryOut(ctx, report)
	r.result.Elapsed = time.Since(start)
	if ctx.Err() != nil && err != nil {
		return &r.result, context.Cause(ctx)
	}
	return &r.result, e.public(err, r.kind.Name)
}

func (r *run) carryOut(ctx context.Context, report func(status.Event)) error {
	if len(r.changes) == 0 && !r.options.Destroy {
		return r.leaveAsIs(ctx)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	log, err := r.folder.NewLog(time.Now())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	r.result.Log = log.Name()
	report = r.reporter(log, report)
	if r.options.Destroy {
		return r.destroy(ctx, report)
	}
	if r.unblocking {
		return r.unblock(ctx, report)
	}
	if err := r.begin(); err != nil {
		return err
	}
	r.schedule()
	return r.runGraph(ctx, report)
}

// runGraph runs the scheduled steps under the eye of a health watcher, and ends the run.
func (r *run) runGraph(ctx context.Context, report func(status.Event)) error {
	watching, stop := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() { r.watch(watching, report) })
	err := r.graph.Run(ctx, report)
	stop()
	wg.Wait()
	if err != nil {
		r.writeAccess() // talosctl helps to find what went wrong
		return err
	}
	report(status.Event{Time: time.Now(), Kind: status.HealthEvent, Health: &r.result.Health})
	r.state.Unfinished, r.state.Restoring, r.state.Recovering = false, "", false
	return r.finish()
}

// begin saves the spec, the secrets and the intents, before anything remote changes.
func (r *run) begin() error {
	if !r.state.Created || (r.state.Unfinished && slices.ContainsFunc(r.works, func(w *work) bool { return w.build })) { // perhaps the first build, resumed
		r.result.KeyFile = r.folder.KeyFile
	}
	if r.formerSecrets {
		if _, err := r.folder.KeepOldSecrets(); err != nil {
			return err
		}
		r.secretsChanged = true
	}
	r.claimSecrets()
	for _, c := range r.kind.Credentials {
		if c.InCluster {
			r.setValue(inCluster(c.Variable), r.clusterCredential(c.Variable))
		}
	}
	if r.initial {
		r.state.BootstrapNode = r.bootstrapNode().Name
	}
	if r.restore != nil {
		r.beginRestore()
	}
	r.pinAddons()
	r.state.Created, r.state.Unfinished, r.state.Pins = true, true, r.pins
	r.state.StaleManifests = r.state.StaleManifests || slices.ContainsFunc(r.hops, isKubernetesHop)
	for _, w := range r.works {
		r.edit(w.name, func(record *workspace.Node) {
			record.Replacing = w.discard && w.node != nil
			if w.build && !w.discard && record.Installer == "" {
				record.Installer = installerOf(w.node)
			}
		})
	}
	if err := r.keep(); err != nil {
		return err
	}
	return r.writeSpec(r.file)
}

func (r *run) leaveAsIs(ctx context.Context) error {
	r.state.Pins = r.pins
	r.pinAddons()
	r.claimSecrets()
	if err := r.keepSecrets(); err != nil {
		return err
	}
	if err := r.writeSpec(r.file); err != nil {
		return err
	}
	return r.finishAsFound(ctx)
}

// finishAsFound ends a run that does not wait for health, but reports it.
func (r *run) finishAsFound(ctx context.Context) error {
	if r.result.Health = r.sampler().Snapshot(ctx, r.target()); !r.result.Health.Healthy && !r.result.More {
		r.note("The cluster is not healthy; talwiz status says why.")
	}
	return r.finish()
}

func (r *run) finish() error {
	if slices.ContainsFunc(r.result.Health.Checks, func(c status.Check) bool { return c.Detail == health.NoCNI }) {
		r.note("Nodes stay NotReady until you install a CNI.")
	}
	files := r.writeAccess()
	r.result.Kubeconfig, r.result.Talosconfig = files.kubeconfig, files.talosconfig
	r.result.Notes = append(r.result.Notes, files.notes...)
	return r.keep()
}
