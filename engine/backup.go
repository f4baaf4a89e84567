package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/talwiz/talwiz/engine/internal/archive"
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
	if _, err := os.Stat(path); err == nil {
		if _, err := e.readBackup(path); err != nil {
			return hint.Errorf("name another file; nothing was changed", "%s exists, and is not a backup that this key opens", path)
		}
	}
	_, _ = c.render(true)     // reads the patch files
	_, _ = c.readAddons(true) // and the values files
	snapshot, err := c.snapshot(ctx, health.Target{Members: c.existing()})
	if err != nil {
		return e.scrub.Error(err)
	}
	if err := workspace.WriteWith(path, 0o600, func(w io.Writer) error { return c.writeBackup(w, snapshot) }); err != nil {
		return err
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

func (c *cluster) writeBackup(w io.Writer, snapshot []byte) error {
	b := archive.Backup{
		Header:   archive.Header{Cluster: c.file.Cluster.Name, Owner: c.secrets.Owner(), Taken: time.Now().UTC()},
		Snapshot: snapshot, Files: map[string][]byte{spec.FileName: c.file.Text, workspace.StateFile: c.state.Encode()},
	}
	var err error
	if b.Files[workspace.SecretsFile], err = c.folder.Read(workspace.SecretsFile); err != nil {
		return err
	}
	for name, text := range c.files {
		if filepath.IsLocal(name) {
			b.Files[filepath.ToSlash(filepath.Clean(name))] = text
		}
	}
	c.addYAMLFiles(b.Files)
	sealed, err := c.folder.Seal(w)
	if err != nil {
		return err
	}
	return errors.Join(b.Write(sealed), sealed.Close())
}

// addYAMLFiles adds the folder's other YAML, such as values and manifests. The
// folder may be the root of something much larger, so it takes only so much.
func (c *cluster) addYAMLFiles(files map[string][]byte) {
	room := 4 * yamltext.MaxBytes
	_ = fs.WalkDir(os.DirFS(c.folder.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch ext := filepath.Ext(name); {
		case err != nil || (entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || strings.Count(name, "/") > 2)):
			return fs.SkipDir
		case entry.Type().IsRegular() && (ext == ".yaml" || ext == ".yml") && files[name] == nil:
			if text, err := c.folder.Read(name); err == nil && len(text) <= min(room, yamltext.MaxBytes) {
				files[name], room = text, room-len(text)
			}
		}
		return nil
	})
}

func (e *Engine) readBackup(path string) (archive.Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return archive.Backup{}, hint.Errorf("name a file that talwiz backup wrote", "read the backup: %w", err)
	}
	defer func() { _ = file.Close() }()
	plain, err := e.folder.Unseal(path, file)
	if err != nil {
		return archive.Backup{}, err
	}
	b, err := archive.Read(plain)
	if err != nil {
		return b, hint.Errorf("use another backup; nothing was changed", "%s: %w", path, err)
	}
	return b, nil
}

// safetyBackup writes a backup into the cluster's folder.
func (r *run) safetyBackup(ctx context.Context, reason string, say task.Say) error {
	name := filepath.Join(workspace.BackupsDir, time.Now().UTC().Format("20060102-150405-")+reason+".age")
	var snapshot []byte
	err := r.poll(ctx, shortWait, say, func(ctx context.Context) (err error) {
		snapshot, err = r.snapshot(ctx, r.planes(""))
		return err
	})
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	err = workspace.WriteWith(r.folder.Path(name), 0o600, func(w io.Writer) error { return r.writeBackup(w, snapshot) })
	if err == nil {
		say("saved " + name)
	}
	return err
}

// snapshot takes a verified snapshot from a healthy member.
func (c *cluster) snapshot(ctx context.Context, t health.Target) (snapshot []byte, err error) {
	q := c.sampler().Quorum(ctx, t)
	if err := q.Works(); err != nil {
		return nil, err
	}
	for _, m := range t.Members {
		if member, _ := q.Member(m.Name); member.Healthy && !member.Learner {
			err = c.talos.Call(ctx, m.Reach, longWait, func(ctx context.Context, n *talos.Node) error {
				snapshot, err = n.Snapshot(ctx)
				return err
			})
			return snapshot, err
		}
	}
	return nil, errors.New("no member of etcd answers")
}
