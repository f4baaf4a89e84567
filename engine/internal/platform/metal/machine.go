package metal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/scan"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/status"
)

const (
	// rebootWait allows for a server's firmware.
	rebootWait     = 15 * time.Minute
	resetWait      = 5 * time.Minute
	requestTimeout = 30 * time.Second
)

// Ensure finds the node's machine, and checks once more that it is as the plan showed.
func (d *driver) Ensure(ctx context.Context, c *platform.Cluster, req platform.Request, say task.Say) (platform.Resource, error) {
	n, r := c.Node(req.Resource.Name), req.Resource
	q := queryFor(c, n.Name)
	q.facts = readFacts(n.Facts)
	if waiting := r.Machine.Waiting; waiting.IsValid() {
		q.addresses = append(q.addresses, waiting)
	}
	d.mu.Lock()
	first, rebooting := !d.awaited[n.Name], d.reset[n.Name]
	d.awaited[n.Name] = true
	d.mu.Unlock()

	var own scan.Sighting
	err := task.Poll(ctx, d.env.Deadline(rebootWait), say, func(ctx context.Context) error {
		t := d.look(ctx, q)
		if own = t.own; own.Silent() && (n.Address.DHCP || (first && !req.Installed && q.facts.known())) {
			own = d.search(ctx, c, q)
		}
		switch there := t.at(r.Machine.Waiting); {
		case own.Standing == status.Unclaimed && !req.Installed && (q.facts.diskID() != "" || q.facts.size != ""):
			_, err := pinnedDisk(own, q.facts)
			return task.Permanent(err)
		case !own.Silent() || !first || n.Exists || req.Installed: // the engine waits for one that is installing
			return nil
		case there.Standing == status.Unclaimed:
			return task.Permanent(errStranger(n, there.Address))
		case there.Standing == status.Foreign:
			return task.Permanent(errNotWaiting(n, there))
		case rebooting:
			const fix = "start it if it is off; if it waits already, set found to the address on its console and apply again"
			return hint.Errorf(fix, "waiting for it to start again")
		}
		return hint.Errorf("look at its console", "it no longer answers at %s", contact(n))
	})
	if err != nil {
		return r, err
	}
	if req.Restart && own.Standing == status.Ours {
		reboot := func(ctx context.Context, node *talos.Node) error { return node.Reboot(ctx) }
		if err := d.env.Talos.Call(ctx, own.Address, requestTimeout, reboot); err != nil {
			return r, err
		}
	}
	if own.Standing == status.Ours {
		r.Machine = platform.Machine{Running: true, Address: own.Address, Role: n.Role}
	} else {
		r.Machine = platform.Machine{Running: true, Address: cmp.Or(n.Address.IP, own.Address), Waiting: own.Address}
	}
	if r.Machine.Identity = q.facts.identity(); own.Standing == status.Unclaimed {
		say("it waits at " + own.Address.String())
	}
	return r, nil
}

// Delete resets a node to maintenance mode, and returns once it has gone down.
func (d *driver) Delete(ctx context.Context, c *platform.Cluster, r platform.Resource, say task.Say) error {
	if r.Kind != plan.KindMachine {
		return fmt.Errorf("%s is not a bare metal resource", r.Key())
	}
	q := queryFor(c, r.Name)
	reset := (*talos.Node).Reset
	if mayHaveUserData(d.seen[r.Name].own) {
		reset = (*talos.Node).ResetAndStop
	}
	boot := "" // the one that was told to reset
	err := task.Poll(ctx, d.env.Deadline(resetWait), say, func(ctx context.Context) error {
		err := d.env.Talos.Call(ctx, r.Machine.Address, requestTimeout, func(ctx context.Context, n *talos.Node) error {
			return resetOnce(ctx, n, q, r, reset, &boot)
		})
		switch {
		case errors.Is(err, talos.ErrUnconfigured), errors.Is(err, talos.ErrForeign), errors.Is(err, errOtherNode):
			return nil
		case !errors.Is(err, talos.ErrSilent):
			return err
		case boot != "" || r.Unreachable || d.isReset(r.Name) || d.look(ctx, q).own.Standing == status.Unclaimed:
			return nil
		}
		return hint.Errorf("run this again; a node that stays silent is only forgotten", "%w", err)
	})
	if err != nil {
		return err
	}
	if boot == "" {
		say("nothing to reset")
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reset[r.Name], d.awaited[r.Name] = true, false
	clear(d.sweeps)
	say("reset")
	return nil
}

func (d *driver) isReset(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.reset[name]
}

var errOtherNode = errors.New("another of the cluster's nodes holds its address")

// resetOnce returns nil only for a node that has booted again since its reset.
func resetOnce(ctx context.Context, n *talos.Node, q machineQuery, r platform.Resource, reset func(*talos.Node, context.Context) error, boot *string) error {
	hostname, err1 := n.Hostname(ctx)
	id, err2 := n.BootID(ctx)
	stage, err3 := n.Stage(ctx)
	switch err := cmp.Or(err1, err2, err3); {
	case err != nil:
		return err
	case !hasName(hostname, r.Name) && r.Machine.Address != q.unnamed:
		return errOtherNode
	case *boot != "" && id != *boot:
		return nil
	case stage == "resetting":
		*boot = id
	default:
		*boot = id
		if err := reset(n, ctx); err != nil {
			return err
		}
	}
	return errors.New("erasing its config and data")
}
