package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// join ends a new node's setup.
func (r *run) join(ctx context.Context, w *work, say task.Say) error {
	if err := r.awaitReady(ctx, w, say); err != nil {
		return err
	}
	return r.record(w.name, func(record *workspace.Node) { record.Joined = true })
}

// awaitUp waits until a node has booted and, if it is a control plane, votes.
func (r *run) awaitUp(ctx context.Context, w *work, say task.Say) error {
	return r.poll(ctx, longWait, reword(say, "booting Talos"), func(ctx context.Context) error {
		m, _ := r.now(w.name)
		sample := r.sampler().Node(ctx, m, false)
		if errors.Is(sample.Err, talos.ErrSilent) {
			r.locate(ctx, w)
		}
		if err := sample.Up(m); err != nil || !w.isControlPlane() {
			return err
		}
		return sample.Voting()
	})
}

// awaitReady waits until a node does its work, and keeps its labels and taints.
func (r *run) awaitReady(ctx context.Context, w *work, say task.Say) error {
	say("checking the node")
	if err := r.awaitUp(ctx, w, say); err != nil {
		return r.withLog(ctx, w, err)
	}
	var n kube.Node
	err := r.poll(ctx, longWait, say, func(ctx context.Context) error {
		return r.withAPI(ctx, "", func(api *kube.Client) (err error) {
			n, err = r.checkReady(ctx, api, w)
			return err
		})
	})
	if err == nil && n.Ready {
		say("ready")
	} else if err == nil {
		say("joined; it needs your CNI")
	}
	return r.withLog(ctx, w, err)
}

// withLog adds to a wait that ran out the last line that the likeliest service logged.
func (r *run) withLog(ctx context.Context, w *work, err error) error {
	if _, ranOut := errors.AsType[*task.TimeoutError](err); !ranOut {
		return err
	}
	service := "kubelet"
	if strings.Contains(err.Error(), "etcd") {
		service = "etcd"
	}
	for _, source := range []string{service, "machined"} { // a service that never started has no log
		var log strings.Builder
		_ = r.call(ctx, w.name, patience, func(ctx context.Context, n *talos.Node) error { return n.Log(ctx, source, 1, false, &log) })
		if line := strings.TrimSpace(log.String()); line != "" {
			return fmt.Errorf("%w; the log of %s ends: %.300s", err, source, r.scrub.Text(line))
		}
	}
	return err
}

func (r *run) checkReady(ctx context.Context, api *kube.Client, w *work) (kube.Node, error) {
	n, registered, err := api.Node(ctx, w.name)
	if err != nil {
		return n, err
	} else if !registered {
		return n, health.Kubernetes{}.Ready(w.name)
	}
	if !n.Has(marksOf(w.node)) {
		if err := api.Mark(ctx, w.name, marksOf(w.node)); err != nil {
			return n, fmt.Errorf("set its labels and taints: %w", err)
		}
	}
	if _, record := r.now(w.name); w.rebooted && n.BootID == record.Restarting {
		return n, errors.New("its kubelet has not reported since the reboot")
	}
	if w.isControlPlane() {
		if err := r.checkServing(ctx, api, w); err != nil {
			return n, err
		}
	}
	if r.want.Spec.Kubernetes.CNI == spec.NoCNI && !r.nodes[w.name].Ready {
		return n, nil
	}
	return n, health.Kubernetes{Nodes: map[string]kube.Node{w.name: n}}.Ready(w.name)
}

// checkServing says why a control plane's components are not at work. After a
// change of config the old pods still look ready for a while, and going on to
// the next node then would restart every API server at once.
func (r *run) checkServing(ctx context.Context, api *kube.Client, w *work) error {
	pods, err := api.ControlPlanePods(ctx)
	if err != nil {
		return err
	}
	k := health.Kubernetes{Pods: pods, Disabled: map[string][]string{w.name: health.Disabled(r.configs[w.name].Provider)}}
	if err := k.Serving(w.name); err != nil || w.config == "" || w.build {
		return err
	}
	return r.call(ctx, w.name, patience, func(ctx context.Context, n *talos.Node) error {
		revisions, err := n.Revisions(ctx)
		for _, pod := range pods {
			if err == nil && pod.Node == w.name && pod.Revision != revisions[pod.Component] {
				return fmt.Errorf("%s is restarting with its new settings", pod.Component)
			}
		}
		return err
	})
}
