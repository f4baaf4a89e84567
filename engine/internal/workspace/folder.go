// Package workspace keeps a cluster's folder: its state, its encrypted secrets
// and the lock that lets one run change them at a time.
package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// Files in a cluster's folder.
const (
	StateFile   = "talwiz.state.yaml"
	SecretsFile = "secrets.age"
	Kubeconfig  = "kubeconfig"
	Talosconfig = "talosconfig"
	DraftFile   = ".talwiz.draft"
	BackupsDir  = "backups"
	logsDir     = "logs"
	lockFile    = ".talwiz.lock"
	tempPrefix  = ".talwiz.tmp-"
)

const checkDisk = "check that the folder is writable and its disk is not full"

// Folder is a cluster's folder. It need not exist yet.
type Folder struct {
	Dir string
	// KeyFile holds the age identity that opens the secrets.
	KeyFile string
}

// Path returns where a file of the folder is. An absolute name stays as it is.
func (f Folder) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.Dir, name)
}

// Read returns a file, stopping just past the size that yamltext refuses.
// The secrets have no such limit, as they may hold whole manifests.
func (f Folder) Read(name string) ([]byte, error) {
	if name == SecretsFile {
		return os.ReadFile(f.Path(name))
	}
	file, err := os.Open(f.Path(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, yamltext.MaxBytes+1))
}

// Write replaces a file atomically. Only its owner can read it.
func (f Folder) Write(name string, data []byte) error { return WriteFile(f.Path(name), data, 0o600) }

// WriteShared is Write for a file without secrets: it keeps the mode that the file has.
func (f Folder) WriteShared(name string, data []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(f.Path(name)); err == nil {
		mode = info.Mode().Perm()
	}
	return WriteFile(f.Path(name), data, mode)
}

// Remove deletes a file if it is there.
func (f Folder) Remove(name string) error {
	if err := os.Remove(f.Path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// WriteFile replaces a file so that a crash leaves the old or the new one, whole.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	return WriteWith(path, mode, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteWith is WriteFile for a stream. If fill fails, the file is left alone.
func WriteWith(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return stage(path, mode, fill, os.Rename)
}

// stage fills and syncs a temporary file beside path, then has publish put it there.
func stage(path string, mode fs.FileMode, fill func(io.Writer) error, publish func(from, to string) error) error {
	fail := func(err error) error {
		return hint.Errorf(checkDisk, "write %s: %w", path, err)
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fail(err)
	}
	temp, err := os.CreateTemp(dir, tempPrefix)
	if err != nil {
		return fail(err)
	}
	defer func() { _, _ = temp.Close(), os.Remove(temp.Name()) }()
	if err := fill(temp); err != nil {
		if _, disk := errors.AsType[*fs.PathError](err); disk {
			return fail(err)
		}
		return err
	}
	if err := errors.Join(temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return fail(err)
	}
	if err := publish(temp.Name(), path); err != nil {
		return fail(err)
	}
	if parent, err := os.Open(dir); err == nil {
		_, _ = parent.Sync(), parent.Close() // not every system can sync a folder
	}
	return nil
}

// Ignore adds what must stay out of git to the folder's .gitignore.
func (f Folder) Ignore() error {
	old, err := f.Read(".gitignore")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	text := string(old)
	var have []string
	for line := range strings.Lines(string(yamltext.Clean(old))) {
		have = append(have, strings.TrimRight(line, " \r\n"))
	}
	for _, pattern := range []string{Kubeconfig, Talosconfig, logsDir + "/", BackupsDir + "/", ".talwiz.*"} {
		if !slices.Contains(have, pattern) && !slices.Contains(have, "/"+pattern) {
			if text != "" && !strings.HasSuffix(text, "\n") {
				text += "\n"
			}
			text += pattern + "\n"
		}
	}
	if text == string(old) {
		return nil
	}
	return f.WriteShared(".gitignore", []byte(text))
}

// Lock takes the run lock, which the system releases if the process dies.
func (f Folder) Lock() (unlock func(), err error) {
	if err := os.MkdirAll(f.Dir, 0o755); err != nil {
		return nil, hint.Errorf(checkDisk, "create the cluster's folder: %w", err)
	}
	lock := flock.New(f.Path(lockFile))
	switch held, err := lock.TryLock(); {
	case err != nil:
		return nil, hint.Errorf(checkDisk, "lock the cluster's folder: %w", err)
	case !held:
		return nil, hint.Errorf("wait for it to end, or stop it; talwiz status works meanwhile", "another talwiz is working in %s", f.Dir)
	}
	return func() { _ = lock.Unlock() }, nil
}

// NewLog creates the log of a run, and prunes all but the newest few.
func (f Folder) NewLog(now time.Time) (*os.File, error) {
	const keep = 20
	if err := os.MkdirAll(f.Path(logsDir), 0o700); err != nil {
		return nil, hint.Errorf(checkDisk, "create the log folder: %w", err)
	}
	entries, _ := os.ReadDir(f.Path(logsDir))
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), "talwiz-") })
	for _, old := range entries[:max(len(entries)-keep+1, 0)] {
		_ = os.Remove(filepath.Join(f.Path(logsDir), old.Name()))
	}
	name := filepath.Join(f.Path(logsDir), now.UTC().Format("talwiz-20060102-150405.log"))
	return os.OpenFile(name, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}
