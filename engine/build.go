package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/render"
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

// visitNew reaches a node that is ours by now, or that waits for its config. In
// the second case it has been checked to be the machine that we mean.
func (r *run) visitNew(ctx context.Context, w *work, use func(context.Context, *talos.Node) error) error {
	m, _ := r.now(w.name)
	r.mu.Lock()
	machine := r.machines[w.name]
	r.mu.Unlock()
	traits := r.kind.Traits(r.want, *w.node)
	identity := cmp.Or(machine.Identity, platform.Identity{UUID: traits.UUID, MAC: traits.MAC})
	visit := func(ctx context.Context, n *talos.Node) error {
		if n.Maintenance {
			hardware, err := n.Hardware(ctx)
			if err != nil {
				return err
			}
			if identity.InstanceID != "" && hardware.Platform == "" {
				return errors.New("waiting for it to read its platform's metadata")
			}
			if err := checkHardware(hardware, identity, w.node); err != nil {
				return task.Permanent(err)
			}
		}
		return use(ctx, n)
	}
	err := r.talos.Visit(ctx, m.Reach, 2*patience, visit)
	if errors.Is(err, talos.ErrSilent) && machine.Waiting.IsValid() && machine.Waiting != m.Reach {
		err = r.talos.Visit(ctx, machine.Waiting, 2*patience, visit)
	}
	if errors.Is(err, talos.ErrForeign) {
		return task.Permanent(hint.Errorf("give the node another address; no secret was sent", "a node of another cluster answers at its address"))
	}
	if errors.Is(err, talos.ErrSilent) {
		r.locate(ctx, w)
		return hint.Errorf("look at its console, and check its network (bridge, VLAN, address) and that this computer can reach port 50000", "%w", err)
	}
	return err
}

// checkHardware says why a machine must not be sent this node's config.
func checkHardware(h talos.Hardware, want platform.Identity, n *platform.Node) error {
	const other = "another machine holds that address; no secret was sent"
	var links []string
	matches := 0
	for _, link := range h.Links {
		if links = append(links, link.Name+" ("+link.MAC+")"); strings.EqualFold(link.MAC, want.MAC) {
			matches++
		}
	}
	switch {
	case want.UUID == "" && want.MAC == "" && want.InstanceID == "":
		return errors.New("the platform gave nothing to tell its machine by, so no secret was sent")
	case want.UUID != "" && !strings.EqualFold(h.UUID, want.UUID):
		return hint.Errorf(other, "the machine that answers has the UUID %s, not %s", cmp.Or(h.UUID, "none"), want.UUID)
	case want.InstanceID != "" && h.InstanceID != want.InstanceID:
		return hint.Errorf(other, "the machine that answers has the id %s, not %s", cmp.Or(h.InstanceID, "none"), want.InstanceID)
	case want.MAC != "" && matches != 1:
		return hint.Errorf("check its network devices; no secret was sent", "%d of its links have the MAC %s, and one must; it has %s", matches, want.MAC, strings.Join(links, ", "))
	case want.Disk != "" && len(disksOf(h, want.Disk)) != 1:
		return hint.Errorf("check its disks; no secret was sent and nothing was erased", "%d of its disks are %s, and one must be", len(disksOf(h, want.Disk)), want.Disk)
	}
	return checkPlatform(h, n)
}

// checkPlatform refuses an installer that would turn a node into one of another platform.
func checkPlatform(h talos.Hardware, n *platform.Node) error {
	if h.Platform == "" || h.Platform == n.Image.Platform {
		return nil
	}
	return hint.Errorf("write under talos:  platform: "+h.Platform, "it runs Talos's %s platform, but its installer is for %s", h.Platform, n.Image.Platform)
}

func disksOf(h talos.Hardware, id string) []talos.Disk {
	return slices.DeleteFunc(slices.Clone(h.Disks), func(d talos.Disk) bool { return d.Serial != id && d.WWID != id })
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

// reword shows a node's silence as the normal wait that it is.
func reword(say task.Say, normal string) task.Say {
	return func(message string) {
		if strings.Contains(message, talos.ErrSilent.Error()) {
			message = normal
		}
		say(message)
	}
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
