// Package engine builds and looks after a Talos cluster. It knows no terminal.
//
// There is one path: Plan compares a spec with what exists, and Apply carries
// that plan out. Adding, removing or upgrading is an edit of the spec.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/redact"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// Options says where a cluster's folder is and how to reach the world.
type Options struct {
	// Dir is the cluster's folder. It need not exist yet.
	Dir string
	// Getenv gives credentials, proxy settings and the key's place. The default is os.Getenv.
	Getenv func(string) string
	// Timeout, if set, replaces the deadline of every wait.
	Timeout time.Duration
	// Dial, if set, opens every TCP connection, those to a proxy too.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Engine works on one cluster's folder. It is safe for concurrent use.
type Engine struct {
	folder  workspace.Folder
	getenv  func(string) string
	timeout time.Duration
	dialer  *dial.Dialer
	scrub   *redact.Scrubber
	// fresh gives the secrets of a cluster that has none on disk yet.
	fresh func() (*workspace.Secrets, error)

	mu    sync.Mutex
	typed map[string]typedCredential
}

// Open returns the engine of a folder. It reads nothing yet.
func Open(o Options) *Engine {
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	if dir, err := filepath.Abs(o.Dir); err == nil {
		o.Dir = dir
	}
	return &Engine{
		folder: workspace.Folder{Dir: o.Dir, KeyFile: workspace.KeyFile(o.Getenv)},
		getenv: o.Getenv, timeout: o.Timeout, dialer: dial.New(o.Getenv, o.Dial), scrub: &redact.Scrubber{},
		fresh: sync.OnceValues(workspace.NewSecrets), typed: map[string]typedCredential{},
	}
}

// Dir returns the cluster's folder as an absolute path.
func (e *Engine) Dir() string { return e.folder.Dir }

func (e *Engine) deadline(usual time.Duration) time.Duration { return cmp.Or(e.timeout, usual) }

// Spec reads cluster.yaml.
func (e *Engine) Spec() (*spec.File, error) {
	text, err := e.folder.Read(spec.FileName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.Errorf("run talwiz for the wizard, or name the cluster's folder with -C", "%w in %s", ErrNoSpec, e.Dir())
	} else if err != nil {
		return nil, fmt.Errorf("read the spec: %w", err)
	}
	return spec.Parse(text)
}

// SaveSpec writes cluster.yaml and any credential that is to be saved, and removes the draft.
func (e *Engine) SaveSpec(f *spec.File) error {
	unlock, err := e.folder.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if values := e.credentialsToSave(); len(values) > 0 {
		if err := e.saveValues(values); err != nil {
			return err
		}
	}
	return e.writeSpec(f)
}

func (e *Engine) writeSpec(f *spec.File) error {
	if !e.isOnDisk(f) {
		if err := e.folder.WriteShared(spec.FileName, f.Text); err != nil {
			return err
		}
	}
	return errors.Join(e.folder.Ignore(), e.folder.Remove(workspace.DraftFile))
}

func (e *Engine) isOnDisk(f *spec.File) bool {
	text, err := e.folder.Read(spec.FileName)
	return err == nil && string(text) == string(f.Text)
}

// Draft returns the answers of a wizard that was left early, or nil.
func (e *Engine) Draft() (*spec.Cluster, error) {
	text, err := e.folder.Read(workspace.DraftFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the draft: %w", err)
	}
	f, err := spec.Parse(text)
	if err != nil {
		return nil, hint.Errorf("delete it to start afresh", "the draft %s is damaged", e.folder.Path(workspace.DraftFile))
	}
	return &f.Cluster, nil
}

// SaveDraft keeps a wizard's answers, which need not be complete, and returns the file's path.
func (e *Engine) SaveDraft(c spec.Cluster) (path string, err error) {
	f, err := spec.Format(c)
	if err != nil {
		return "", err
	}
	return e.folder.Path(workspace.DraftFile), e.folder.Write(workspace.DraftFile, f.Text)
}

// Phase is how far a cluster has come.
type Phase int

// The phases.
const (
	NotBuilt Phase = iota
	// Unfinished says that an apply failed or was stopped.
	Unfinished
	// Destroying says that a destroy failed or was stopped.
	Destroying
	Built
)

// Phase reads the state file only. A cluster whose state was lost counts as
// NotBuilt until a plan has rebuilt it.
func (e *Engine) Phase() (Phase, error) {
	state, err := e.folder.State()
	switch {
	case state.Destroying:
		return Destroying, err
	case state.Unfinished:
		return Unfinished, err
	case state.Created:
		return Built, err
	}
	return NotBuilt, err
}
