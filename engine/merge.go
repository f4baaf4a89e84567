package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/talwiz/talwiz/engine/internal/access"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/workspace"
)

// Merged says where credentials were merged. Backup is empty if there was no file before.
type Merged struct{ Path, Backup, Context string }

// MergeKubeconfig adds the cluster to the first file of KUBECONFIG, or to ~/.kube/config.
func (e *Engine) MergeKubeconfig() (Merged, error) {
	c, err := e.openBuilt()
	if err != nil {
		return Merged{}, err
	}
	admin, server, err := c.kubeAccess()
	if err != nil {
		return Merged{}, err
	}
	return e.merge("KUBECONFIG", ".kube", func(theirs []byte) ([]byte, string, error) {
		return admin.MergeKubeconfig(theirs, c.want.Spec.Name, server)
	})
}

// MergeTalosconfig adds the cluster to TALOSCONFIG, or to ~/.talos/config.
func (e *Engine) MergeTalosconfig() (Merged, error) {
	c, err := e.openBuilt()
	if err != nil {
		return Merged{}, err
	}
	admin, err := access.ForTalos(c.secrets.Talos)
	if err != nil {
		return Merged{}, err
	}
	endpoints, node := c.talosEndpoints()
	return e.merge("TALOSCONFIG", ".talos", func(theirs []byte) ([]byte, string, error) {
		return admin.MergeTalosconfig(theirs, c.want.Spec.Name, endpoints, node)
	})
}

func (e *Engine) merge(variable, dir string, merge func(theirs []byte) ([]byte, string, error)) (m Merged, err error) {
	m.Path = cmp.Or(filepath.SplitList(e.getenv(variable))...)
	if home := cmp.Or(e.getenv("HOME"), e.getenv("USERPROFILE")); m.Path == "" && home != "" {
		m.Path = filepath.Join(home, dir, "config")
	} else if m.Path == "" {
		return m, hint.Errorf("set "+variable+" or HOME", "there is no file to merge into")
	}
	theirs, err := os.ReadFile(m.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("read the file to merge into: %w", err)
	}
	merged, context, err := merge(theirs)
	if err != nil {
		return m, hint.Errorf("mend it, or name another file in "+variable+"; nothing was changed", "cannot merge into %s: %w", m.Path, err)
	}
	if m.Context = context; len(theirs) > 0 {
		m.Backup = m.Path + time.Now().UTC().Format(".20060102-150405.000.bak")
		if err := workspace.WriteFile(m.Backup, theirs, 0o600); err != nil {
			return m, err
		}
	}
	return m, workspace.WriteFile(m.Path, merged, 0o600)
}
