package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// Deadlines, for what involves no download and for what does.
const (
	shortWait = 5 * time.Minute
	longWait  = 10 * time.Minute
)

// step binds one of a node's steps to its work. Every step is safe to repeat.
func (r *run) step(w *work, do func(context.Context, *work, task.Say) error) task.Func {
	return func(ctx context.Context, say task.Say) error { return do(ctx, w, say) }
}

// poll is task.Poll with the deadline in force. What a node rejects ends it at once.
func (r *run) poll(ctx context.Context, usual time.Duration, say task.Say, try func(context.Context) error) error {
	// A build is a chain of waits, and each pause adds to it. Nodes are not rationed as a platform is, but many take CPU here.
	longest := min(400*time.Millisecond+time.Duration(len(r.works))*20*time.Millisecond, time.Second)
	return task.PollEvery(ctx, r.deadline(usual), longest, say, func(ctx context.Context) error {
		err := try(ctx)
		if talos.Rejected(err) {
			return task.Permanent(err)
		}
		return err
	})
}

// call talks to one of our nodes.
func (r *run) call(ctx context.Context, name string, limit time.Duration, use func(context.Context, *talos.Node) error) error {
	m, _ := r.now(name)
	return r.talos.Call(ctx, m.Reach, limit, use)
}

// planes lists the control planes that exist now, those that leave too.
func (r *run) planes(except string) (t health.Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.Members = slices.DeleteFunc(r.existing(), func(m health.Member) bool { return m.Role != spec.ControlPlane || m.Name == except })
	return t
}

// withAPI talks to Kubernetes at a control plane's own address, since the VIP
// may be on the move. If there is another, it avoids the named node.
func (r *run) withAPI(ctx context.Context, avoid string, use func(*kube.Client) error) (err error) {
	servers := r.planes(avoid).Servers()
	if len(servers) == 0 {
		servers = r.planes("").Servers()
	}
	r.mu.Lock()
	client := r.current
	r.mu.Unlock()
	if client == nil || !slices.Contains(servers, client.Endpoint) {
		if client, err = r.kube.Any(ctx, patience, servers...); err != nil {
			return hint.Errorf(hint.Of(err), "waiting for the Kubernetes API")
		}
	}
	if err = use(client); kube.Failing(err) {
		client = nil
	}
	r.mu.Lock()
	r.current = client
	r.mu.Unlock()
	return err
}

func (r *run) registerSchematics(ctx context.Context, say task.Say) error {
	client := factory.New(r.dialer, r.want.Spec.Talos.Factory)
	done := map[string]bool{}
	for _, n := range r.needsImage() {
		if schematic := n.Image.Schematic; !done[schematic.ID()] {
			done[schematic.ID()] = true
			if err := r.poll(ctx, time.Minute, say, func(ctx context.Context) error { return client.Register(ctx, schematic) }); err != nil {
				return err
			}
		}
	}
	say("the Image Factory knows the extensions")
	return nil
}

func (r *run) ensureResource(want platform.Resource) task.Func {
	return func(ctx context.Context, say task.Say) error {
		made, err := r.driver.Ensure(ctx, r.want, platform.Request{Resource: want}, say)
		if err != nil {
			return err
		}
		if say("done"); !made.Address.IsValid() {
			return nil
		}
		return r.save(func(s *workspace.State) { s.Assigned[want.Key()] = made.Address })
	}
}

func (r *run) deleteResource(have platform.Resource) task.Func {
	return func(ctx context.Context, say task.Say) error {
		if err := r.driver.Delete(ctx, r.want, have, say); err != nil {
			return err
		}
		say("done")
		return r.save(func(s *workspace.State) { delete(s.Assigned, have.Key()) })
	}
}

// renderAgain puts the addresses that the platform assigned into the configs.
func (r *run) renderAgain(context.Context, task.Say) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	known, want := *r.cluster, *r.want // drivers are reading r.want
	want.Assigned, known.want = maps.Clone(r.state.Assigned), &want
	configs, problems := known.render(false)
	if problems.Failed() {
		return errors.New(problems.Error())
	}
	r.final = configs
	return nil
}

// gate ends a run only when every check passes, through the kubeconfig's own endpoint.
func (r *run) gate(ctx context.Context, say task.Say) error {
	err := r.poll(ctx, shortWait, say, func(ctx context.Context) error {
		snapshot := r.sampler().Snapshot(ctx, r.aim())
		r.result.Health = snapshot
		for _, check := range snapshot.Checks {
			if check.State == status.Failed || check.State == status.Pending {
				return hint.Errorf(check.Hint, "%s: %s", check.Name, check.Detail)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, check := range r.result.Health.Checks {
		if check.State == status.Warning {
			r.note("%s: %s.", check.Name, check.Detail)
			r.result.Health.Healthy = r.result.Health.Healthy && !slices.ContainsFunc(r.aim().Members, func(m health.Member) bool { return m.Excused })
		}
	}
	say(fmt.Sprintf("%d checks done", len(r.result.Health.Checks)))
	return nil
}

// reword shows a node's silence as the normal wait that it is.
func reword(say task.Say, normal string) task.Say {
	return func(message string) {
		if strings.Contains(message, talos.ErrSilent.Error()) {
			message = normal
		}
		say(message)
	}
}

// config gives a node's config. While an upgrade is due, Kubernetes stays at
// the versions given, or else at the cluster's oldest.
func (r *run) config(w *work, versions render.Versions) (*render.Config, error) {
	r.mu.Lock()
	config := r.final[w.name]
	r.mu.Unlock()
	if !slices.ContainsFunc(r.hops, isKubernetesHop) {
		return config, nil
	}
	if versions == nil {
		versions = render.VersionsOf(config.Provider)
		for component := range versions {
			versions[component] = r.kubernetes
		}
	}
	return config.At(versions)
}
