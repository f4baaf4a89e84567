package engine

import (
	"context"
	"strings"
	"time"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/spec"
)

// Backup writes one age-encrypted file with a verified etcd snapshot and the
// cluster's folder. The key that opens secrets.age opens it. It replaces only this cluster's earlier backup.
func (e *Engine) Backup(ctx context.Context, path string) error {
	unlock, err := e.env.Folder.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	c, err := e.env.OpenBuilt()
	if err != nil {
		return err
	}
	if err := c.CheckFiles(); err != nil {
		return err
	}
	contents, err := c.BackupContents()
	if err != nil {
		return err
	}
	if err := c.SaveBackup(ctx, path, contents, health.Target{Members: c.Existing()}); err != nil {
		return e.env.Scrub.Error(err)
	}
	return e.env.Folder.Write(lastBackupFile, []byte(time.Now().UTC().Format(time.RFC3339)+"\n"))
}

// lastBackupFile is kept out of git, so that a nightly backup does not dirty the folder.
const lastBackupFile = ".talwiz.last-backup"

// LastBackup says when Backup last succeeded in this folder. It is zero if it never has.
func (e *Engine) LastBackup() time.Time {
	text, _ := e.env.Folder.Read(lastBackupFile)
	at, _ := time.Parse(time.RFC3339, strings.TrimSpace(string(text)))
	return at
}

// Unpack makes the folder ready for a restore, and returns its spec.
// It writes those files of a backup that the folder lacks, and replaces none.
func (e *Engine) Unpack(ctx context.Context, path string) (*spec.File, error) {
	unlock, err := e.env.Folder.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	b, err := e.env.OwnBackup(ctx, path)
	if err != nil {
		return nil, err
	}
	if err := b.Unpack(e.env.Folder); err != nil {
		return nil, err
	}
	return e.Spec()
}
