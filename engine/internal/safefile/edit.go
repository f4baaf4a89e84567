package safefile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

// maxEdited bounds a file that Edit reads.
const maxEdited = 16 << 20

var errOvertaken = errors.New("another program keeps changing it")

// Edit changes a file that others write too. Other runs of talwiz wait for a
// lock; if another program writes meanwhile, change is called again. An absent
// file is given as nil, and a nil result removes the file.
func (f File) Edit(change func(old []byte) ([]byte, error)) error {
	f.Path = Target(f.Path)
	if err := MustBeRegular(f.Path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return f.failed(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	// Not FILE.lock: kubectl refuses to write while that exists.
	lock := flock.New(filepath.Join(filepath.Dir(f.Path), ".talwiz.edit.lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return hint.Errorf("wait for the other talwiz to end, or "+CheckDisk, "lock %s: %w", f.Path, err)
	}
	defer func() { _ = lock.Unlock() }()

	err := errOvertaken
	for tries := 0; tries < 5 && errors.Is(err, errOvertaken); tries++ {
		err = f.editOnce(change)
	}
	return err
}

// protect gives a file that stays as it is the access that a write would.
func (f File) protect() error {
	if err := os.Chmod(f.Path, f.mode()); err != nil {
		return f.failed(err)
	}
	return f.hide()
}

func (f File) editOnce(change func(old []byte) ([]byte, error)) error {
	old, err := Read(f.Path, maxEdited)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return f.failed(err)
	}
	if len(old) > maxEdited {
		return hint.Errorf("name another file; nothing was changed", "%s is larger than 16 MiB", f.Path)
	}
	text, err := change(old)
	switch {
	case err != nil || (text == nil && old == nil):
		return err
	case text != nil && bytes.Equal(text, old):
		return f.protect()
	case text == nil:
		return os.Remove(f.Path)
	}
	f.Check = func(io.Reader) error {
		if now, _ := Read(f.Path, maxEdited); !bytes.Equal(now, old) {
			return errOvertaken
		}
		return nil
	}
	return f.Write(text)
}
