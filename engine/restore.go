package engine

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/backup"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

// Unpack makes the folder ready for PlanOptions.Restore, and returns its spec.
// It writes those files of a backup that the folder lacks, and replaces none.
func (e *Engine) Unpack(ctx context.Context, path string) (*spec.File, error) {
	unlock, err := e.folder.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	b, err := e.ownBackup(ctx, path)
	if err != nil {
		return nil, err
	}
	if err := b.Unpack(e.folder); err != nil {
		return nil, err
	}
	return e.Spec()
}

// ownBackup reads a whole backup, and refuses one of another cluster than the folder's.
func (e *Engine) ownBackup(ctx context.Context, path string) (backup.Contents, error) {
	b, err := backup.File{Path: path, Folder: e.folder}.Read(ctx, io.Discard)
	if err != nil {
		return b, err
	}
	secrets, err := e.folder.Secrets()
	if err != nil {
		return b, err
	}
	f, _ := e.Spec()
	if (secrets != nil && secrets.Owner() != b.Owner) || (f != nil && f.Cluster.Name != b.Cluster) {
		return b, hint.Errorf("restore it in that cluster's folder, or in an empty one; nothing was changed", "%s is a backup of another cluster, named %s", path, b.Cluster)
	}
	return b, nil
}

// takeSecretsOfBackup goes back to the CAs that a destroy renewed, as only they fit the backup's etcd.
func (p *planner) takeSecretsOfBackup(ctx context.Context) error {
	if p.options.Restore == "" {
		return nil
	}
	b, err := p.ownBackup(ctx, p.options.Restore)
	if err != nil {
		return err
	}
	old, err := b.Secrets(p.folder)
	if err != nil || old.SameCAs(p.secrets) {
		return err
	}
	if p.state.Created || p.secrets.UsedBy.Name != "" {
		return hint.Errorf("use a newer backup, or run talwiz destroy first; nothing was changed",
			"%s is from before %s was destroyed and built again, with other CAs", p.options.Restore, b.Cluster)
	}
	p.formerSecrets = true
	p.hide(old)
	return p.use(p.secrets.WithCAsOf(old))
}

// planRestore marks every control plane to start with no etcd data, as a recovery needs.
func (p *planner) planRestore(ctx context.Context) error {
	path := p.state.Restoring
	if p.options.Restore != "" {
		path, _ = filepath.Abs(p.options.Restore)
	}
	works := len(p.quorum.Members) > 0
	switch {
	case path == "" || (works && p.state.Recovering):
		return nil
	case works:
		p.Problems.Refuse("", "a restore would throw away all that changed since the backup; to mend a node, run talwiz node replace",
			"%s is alive: etcd has its quorum on %s", p.file.Cluster.Name, strings.Join(p.quorum.Healthy(), ", "))
		return nil
	}
	b, err := p.ownBackup(ctx, path)
	if err != nil {
		return err
	}
	p.restore, p.restorePath = &b, path
	p.change(plan.Change{
		Action: plan.Update, Kind: plan.KindCluster, Name: b.Cluster, Impact: plan.Wipe,
		Summary: "bring etcd back to " + b.Taken.Format("2006-01-02 15:04 UTC") + "; what changed in Kubernetes since is lost",
	})
	return nil
}

// restoreWork decides how a node comes through a restore.
func (p *planner) restoreWork(w *work) {
	switch {
	case !w.isControlPlane():
		w.wake = w.live.answers() && !w.build
	case w.discard || !w.was.Configured || (p.state.Recovering && !w.was.Joined):
	case w.live.answers():
		w.build, w.wipe = true, true
	case errors.Is(w.live.Err, talos.ErrUnconfigured):
		w.build, w.was.Configured = true, false
	case w.was.Joined: // it may hold data and come back at any time
		w.discard, w.build = true, true
	default: // a stopped restore was wiping it
		w.wipe = true
	}
}

// beginRestore saves the intent, so that apply finishes a restore that stopped.
func (r *run) beginRestore() {
	r.state.Restoring = r.restorePath
	for _, w := range r.works {
		if w.isControlPlane() && !w.discard {
			r.edit(w.name, func(record *workspace.Node) { record.Configured, record.Joined = w.was.Configured, false })
		}
	}
}

// wipe erases a control plane's etcd data, with the rest of its EPHEMERAL partition.
func (r *run) wipe(ctx context.Context, w *work, say task.Say) error {
	return r.poll(ctx, longWait, reword(say, "rebooting"), func(ctx context.Context) error {
		return r.call(ctx, w.name, patience, func(ctx context.Context, n *talos.Node) error {
			stage, err := n.Stage(ctx)
			if err != nil {
				return err
			} else if stage != talos.Running && stage != talos.Booting {
				return errors.New("it is " + stage)
			}
			if has, err := n.HasEtcdData(ctx); err != nil || !has {
				return err
			}
			if err := n.ResetData(ctx); err != nil {
				return err
			}
			return errors.New("erasing its etcd data")
		})
	})
}

// recoverEtcd is the one way to bootstrap a cluster that has been up before.
func (r *run) recoverEtcd(ctx context.Context, n *talos.Node) error {
	if err := r.save(func(s *workspace.State) { s.Recovering = true }); err != nil {
		return task.Permanent(err)
	}
	err := n.UploadSnapshot(ctx, func(w io.Writer) error {
		b, err := backup.File{Path: r.restorePath, Folder: r.folder}.Read(ctx, w)
		if err == nil && b.Header != r.restore.Header {
			err = hint.Errorf("apply again, to see it in the plan", "%s has been replaced since the plan", r.restorePath)
		}
		return task.Permanent(err)
	})
	if err != nil {
		return err
	}
	return n.Bootstrap(ctx, true)
}
