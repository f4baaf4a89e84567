package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
)

// The steps that set up a new node, in order.

func (r *run) create(ctx context.Context, w *work, say task.Say) error {
	_, record := r.now(w.name)
	// A machine that waits for its first config can be restarted at no cost.
	restart := w.node.Exists && errors.Is(w.live.Err, talos.ErrUnconfigured) && r.changesMachine(w)
	if err := r.ensureMachine(ctx, w, platform.Request{Installed: record.Configured, Restart: restart}, say); err != nil {
		return err
	}
	say("its machine runs")
	return nil
}

func (r *run) ensureMachine(ctx context.Context, w *work, req platform.Request, say task.Say) error {
	req.Resource = *w.want
	made, err := r.driver.Ensure(ctx, r.want, req, say)
	if err != nil {
		return err
	}
	return r.record(w.name, func(record *workspace.Node) {
		r.machines[w.name], record.Fixed = made.Machine, fixedFields(*w.want)
		noteMachine(record, made)
	})
}

// locate asks the platform again for the address of a machine that has none, or whose lease may have changed.
func (r *run) locate(ctx context.Context, w *work) {
	if m, record := r.now(w.name); w.want != nil && (w.node.Address.DHCP || !m.Reach.IsValid()) {
		_ = r.ensureMachine(ctx, w, platform.Request{Installed: record.Configured}, task.Quiet) // the caller keeps waiting
	}
}

func (r *run) boot(ctx context.Context, w *work, say task.Say) error {
	err := r.poll(ctx, longWait, reword(say, "booting Talos"), func(ctx context.Context) error {
		return r.visitNew(ctx, w, func(context.Context, *talos.Node) error { return nil })
	})
	if err == nil {
		say("identity checked")
	}
	return err
}

// configure sends the first config. If the reply is lost, the next try finds
// the node ours, or checks its identity again before it sends anything.
func (r *run) configure(ctx context.Context, w *work, say task.Say) error {
	config, err := r.config(w, nil)
	if err != nil {
		return err
	}
	err = r.poll(ctx, longWait, reword(say, "installing Talos"), func(ctx context.Context) error {
		return r.visitNew(ctx, w, func(ctx context.Context, n *talos.Node) error {
			if !n.Maintenance {
				return nil
			}
			return n.Apply(ctx, config.YAML, talos.FirstConfig)
		})
	})
	if err == nil {
		say("config applied")
	}
	return err
}

// install waits until the node answers under our CA, and lets its install medium go.
func (r *run) install(ctx context.Context, w *work, say task.Say) error {
	r.mu.Lock()
	disk := r.machines[w.name].Identity.Disk
	r.mu.Unlock()
	version := ""
	err := r.poll(ctx, longWait, reword(say, "installing Talos"), func(ctx context.Context) error {
		err := r.call(ctx, w.name, patience, func(ctx context.Context, n *talos.Node) (err error) {
			if err := n.Installed(ctx); err != nil {
				return err
			}
			if version, err = n.Version(ctx); err != nil || disk == "" {
				return err
			}
			hardware, err := n.Hardware(ctx)
			if err == nil && !slices.ContainsFunc(disksOf(hardware, disk), func(d talos.Disk) bool { return d.System }) {
				return hint.Errorf("check its boot order, and whether another disk holds an older Talos", "it does not run from the disk %s", disk)
			}
			return err
		})
		if errors.Is(err, talos.ErrSilent) {
			r.locate(ctx, w)
		}
		return err
	})
	if timeout, ok := errors.AsType[*task.TimeoutError](err); ok && (errors.Is(err, talos.ErrSilent) || errors.Is(err, talos.ErrUnconfigured) || errors.Is(err, talos.ErrInstalling)) {
		fix := "check its install disk and registry access; its console shows why"
		if !w.isControlPlane() {
			fix += ". A worker must also reach the cluster's endpoint on port 50001"
		}
		return hint.Errorf(fix, "it took its config but has not installed after %s: %w", task.Span(timeout.After), timeout.Last)
	} else if err != nil {
		return err
	}
	if err := r.record(w.name, func(record *workspace.Node) { record.Configured, record.Talos = true, version }); err != nil {
		return err
	}
	if err := r.ensureMachine(ctx, w, platform.Request{Installed: true}, say); err != nil {
		return err
	}
	if w.node.Exists && r.restore == nil { // an earlier run's config may be what kept it from joining
		if err := r.sendConfig(ctx, w, talos.Now, nil, say); err != nil && !errors.Is(err, errNeedsReboot) {
			return err
		}
	}
	say("Talos " + version + " runs")
	return nil
}
