package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
)

// The steps that change a node that exists.

func (p *planner) changesMachine(w *work) bool {
	return slices.ContainsFunc(p.changes, func(c plan.Change) bool { return c.Kind == plan.KindMachine && c.Name == w.name })
}

// wake brings up a node that the plan could not compare, and then gives it
// whatever of its config needs no reboot.
func (r *run) wake(ctx context.Context, w *work, say task.Say) error {
	if !w.have.Unreachable && !w.have.Machine.Running {
		if err := r.ensureMachine(ctx, w, platform.Request{Installed: true}, say); err != nil {
			return err
		}
	}
	if err := r.awaitUp(ctx, w, say); err != nil || w.live.answers() {
		return err
	}
	err := r.sendConfig(ctx, w, talos.Now, nil, say)
	if errors.Is(err, errNeedsReboot) {
		r.note("%s has a change of config left that needs a reboot; apply again to make it.", w.name)
		return nil
	}
	return err
}

var errNeedsReboot = errors.New("its config now differs in a way that needs a reboot")

// sendConfig sends the node its whole config, if the live one differs. Kubernetes
// stays at the versions that the node has, but for those in move.
func (r *run) sendConfig(ctx context.Context, w *work, mode talos.Mode, move render.Versions, say task.Say) error {
	return r.poll(ctx, shortWait, say, func(ctx context.Context) error {
		return r.call(ctx, w.name, time.Minute, func(ctx context.Context, n *talos.Node) error {
			live, err := n.Config(ctx)
			if err != nil {
				return err
			}
			if live.Provider == nil || live.Unread != nil {
				return task.Permanent(hint.Errorf("install a newer talwiz", "it has a config that this talwiz cannot read in full"))
			}
			versions := render.VersionsOf(live.Provider)
			maps.Copy(versions, move)
			config, err := r.config(w, versions)
			if err != nil {
				return task.Permanent(err)
			}
			switch drift, err := config.Compare(live.Provider); {
			case err != nil || drift.Diff == "":
				return task.Permanent(err)
			case drift.Forbidden != "":
				return task.Permanent(fmt.Errorf("its config would change %s", drift.Forbidden))
			case drift.Impact == plan.Reboot && mode == talos.Now:
				return task.Permanent(hint.Errorf("apply again, to see it in the plan", "%w", errNeedsReboot))
			}
			return n.Apply(ctx, config.YAML, mode)
		})
	})
}

func (r *run) update(ctx context.Context, w *work, say task.Say) error {
	if w.machine != "" {
		if err := r.ensureMachine(ctx, w, platform.Request{Installed: true}, say); err != nil {
			return err
		}
	}
	if w.config == "" {
		return nil
	}
	if err := r.sendConfig(ctx, w, talos.Now, nil, say); err != nil {
		return err
	}
	say("config applied")
	return nil
}

// restart runs what makes a node reboot, and waits until it is back. Trigger
// may be called again for as long as the node has not gone down.
func (r *run) restart(ctx context.Context, w *work, say task.Say, trigger func(context.Context) error) error {
	if err := r.mayStop(ctx, w, say); err != nil {
		return err
	}
	var before string
	bootID := func(ctx context.Context) (id, stage string, err error) {
		err = r.call(ctx, w.name, patience, func(ctx context.Context, n *talos.Node) error {
			if id, err = n.BootID(ctx); err == nil {
				stage, err = n.Stage(ctx)
			}
			return err
		})
		return id, stage, err
	}
	err := r.poll(ctx, shortWait, say, func(ctx context.Context) (err error) {
		before, _, err = bootID(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.record(w.name, func(record *workspace.Node) { record.Restarting = before }); err != nil {
		return err
	}
	triggered := false
	// An upgrade may first spend 5 minutes on Talos's own drain, and a server as long in its firmware.
	err = r.poll(ctx, 2*longWait, reword(say, "rebooting"), func(ctx context.Context) error {
		id, stage, err := bootID(ctx)
		switch {
		case err != nil:
			if triggered && errors.Is(err, talos.ErrSilent) {
				r.locate(ctx, w)
			}
			return hint.Errorf("look at its console; no other node was touched", "it has not come back: %w", err)
		case id != before:
			return nil
		case !triggered && (stage == talos.Running || stage == talos.Booting):
			if err := trigger(ctx); err != nil {
				return err
			}
			triggered = true
		}
		return hint.Errorf("look at its console; no other node was touched", "waiting for it to go down")
	})
	if w.rebooted = err == nil; w.rebooted {
		say("rebooted")
	}
	return err
}

// reboot stages the config and restarts the node. New CPU and memory need the
// platform to stop and start the machine; a reboot from inside would keep the old.
func (r *run) reboot(ctx context.Context, w *work, say task.Say) error {
	if w.config != "" {
		if err := r.sendConfig(ctx, w, talos.AtNextBoot, nil, say); err != nil {
			return err
		}
	}
	return r.restart(ctx, w, say, func(ctx context.Context) error {
		if w.machine != "" {
			err := r.ensureMachine(ctx, w, platform.Request{Installed: true, Restart: w.machine == plan.Reboot}, say)
			if err != nil || w.machine == plan.Reboot {
				return task.Permanent(err)
			}
		}
		return r.call(ctx, w.name, patience, func(ctx context.Context, n *talos.Node) error { return n.Reboot(ctx) })
	})
}

// rejoin waits for a node that was disturbed, and lifts our cordon.
func (r *run) rejoin(ctx context.Context, w *work, say task.Say) error {
	if err := r.awaitReady(ctx, w, say); err != nil {
		return err
	}
	if _, record := r.now(w.name); record.Cordoned {
		err := r.poll(ctx, shortWait, say, func(ctx context.Context) error {
			return r.withAPI(ctx, "", func(api *kube.Client) error { return api.Cordon(ctx, w.name, false) })
		})
		if err != nil {
			return err
		}
	}
	w.rebooted = false
	return r.record(w.name, func(record *workspace.Node) { record.Cordoned, record.Restarting = false, "" })
}
