package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/talwiz/talwiz/engine/internal/backup"
	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
	"github.com/talwiz/talwiz/engine/spec"
)

// Backup writes one age-encrypted file with a verified etcd snapshot and the
// cluster's folder. The key that opens secrets.age opens it. It replaces only an earlier backup.
func (e *Engine) Backup(ctx context.Context, path string) error {
	unlock, err := e.folder.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	c, err := e.openBuilt()
	if err != nil {
		return err
	}
	for _, name := range c.file.Cluster.Files() {
		if text, err := c.readOnce(name); err != nil {
			return hint.Errorf("put it back, or take it out of "+spec.FileName, "the backup would not restore without %s: %w", name, err)
		} else if len(text) > yamltext.MaxBytes {
			return hint.Errorf("split it up", "%s is larger than 4 MiB", name)
		}
	}
	contents, err := c.contents()
	if err != nil {
		return err
	}
	if err := c.saveBackup(ctx, path, contents, health.Target{Members: c.existing()}); err != nil {
		return e.scrub.Error(err)
	}
	return e.folder.Write(lastBackupFile, []byte(time.Now().UTC().Format(time.RFC3339)+"\n"))
}

// lastBackupFile is kept out of git, so that a nightly backup does not dirty the folder.
const lastBackupFile = ".talwiz.last-backup"

// LastBackup says when Backup last succeeded in this folder. It is zero if it never has.
func (e *Engine) LastBackup() time.Time {
	text, _ := e.folder.Read(lastBackupFile)
	at, _ := time.Parse(time.RFC3339, strings.TrimSpace(string(text)))
	return at
}

// contents gives the folder as a backup holds it.
func (c *cluster) contents() (backup.Contents, error) {
	sealed, err := c.folder.Read(workspace.SecretsFile)
	if err != nil {
		return backup.Contents{}, err
	}
	b := backup.Contents{
		Header: backup.Header{Cluster: c.file.Cluster.Name, Owner: c.secrets.Owner(), Taken: time.Now().UTC()},
		Files:  map[string][]byte{spec.FileName: c.file.Text, workspace.StateFile: c.state.Encode(), workspace.SecretsFile: sealed},
	}
	for _, name := range c.file.Cluster.Files() {
		// A plan has read all that a node needs, so one that is missing is an empty pool's.
		if text, err := c.readOnce(name); err == nil {
			b.Files[workspace.NameInside(name)] = text
		} else if !errors.Is(err, fs.ErrNotExist) {
			return b, err
		}
	}
	b.AddOtherFiles(c.folder)
	return b, nil
}

// safetyBackup writes a backup into the cluster's folder.
func (r *run) safetyBackup(ctx context.Context, reason string, say task.Say) error {
	name := filepath.Join(workspace.BackupsDir, time.Now().UTC().Format("20060102-150405-")+reason+".age")
	r.mu.Lock()
	contents, err := r.contents()
	r.mu.Unlock()
	if err != nil {
		return err
	}
	err = r.poll(ctx, shortWait, say, func(ctx context.Context) error {
		err := r.saveBackup(ctx, r.folder.Path(name), contents, r.planes(""))
		if _, disk := errors.AsType[*fs.PathError](err); disk {
			return task.Permanent(err)
		}
		return err
	})
	if err == nil {
		say("saved " + name)
	}
	return err
}

// saveBackup writes a backup with a snapshot from a healthy member.
func (c *cluster) saveBackup(ctx context.Context, path string, contents backup.Contents, t health.Target) error {
	return backup.File{Path: path, Folder: c.folder}.Write(ctx, contents, func(w io.Writer) error {
		q := c.sampler().Quorum(ctx, t)
		if err := q.Works(); err != nil {
			return err
		}
		for _, m := range t.Members {
			if member, _ := q.Member(m.Name); member.Healthy && !member.Learner {
				return c.talos.Call(ctx, m.Reach, longWait, func(ctx context.Context, n *talos.Node) error { return n.Snapshot(ctx, w) })
			}
		}
		return errors.New("no member of etcd answers")
	})
}
