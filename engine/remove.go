package engine

import (
	"context"

	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
)

// The steps that take a node away.

func (r *run) deleteMachine(ctx context.Context, w *work, say task.Say) error {
	if err := r.record(w.name, func(record *workspace.Node) { record.Leaving = true }); err != nil || w.have == nil {
		return err
	}
	if w.have.Unreachable && !r.kind.Unmarked {
		r.note("The machine of %s is out of reach, so it was left. When it is back, apply again to delete it.", w.name)
		return nil
	}
	return r.deleteResource(*w.have)(ctx, say)
}

// forget removes the last traces of a node whose machine is gone.
func (r *run) forget(ctx context.Context, w *work, say task.Say) error {
	if w.wasControlPlane() && !r.initial {
		if err := r.removeMember(ctx, w.name, say); err != nil { // a reboot after leaving would have let it in again
			return err
		}
	}
	if !r.initial {
		err := r.poll(ctx, shortWait, say, func(ctx context.Context) error {
			return r.withAPI(ctx, w.name, func(api *kube.Client) error { return api.DeleteNode(ctx, w.name) })
		})
		if err != nil {
			return err
		}
	}
	say("removed")
	return r.save(func(s *workspace.State) {
		if delete(s.Nodes, w.name); w.node != nil {
			s.Nodes[w.name] = freshRecord(w)
		}
	})
}

// freshRecord is the record of a node that is about to be built again.
func freshRecord(w *work) workspace.Node {
	n := w.node
	return workspace.Node{
		Role: n.Role, Address: text(n.Address.IP), Allocated: w.was.Allocated && text(n.Address.IP) == w.was.Address,
		Host: n.Host, ID: n.VMID, Facts: n.Facts, Installer: installerOf(n),
	}
}
