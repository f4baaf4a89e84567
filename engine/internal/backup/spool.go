package backup

import (
	"errors"
	"io"
	"os"

	"filippo.io/age"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/safefile"
	"github.com/talwiz/talwiz/engine/internal/talos"
)

// spool holds a snapshot on disk, since tar wants its size first and Talos does
// not say. It is encrypted with a key that ends with the process.
type spool struct {
	file  *os.File
	plain io.Reader
	size  int64
}

func newSpool(dir string, take func(io.Writer) error) (*spool, error) {
	err := os.MkdirAll(dir, 0o700)
	s := &spool{}
	if err == nil {
		s.file, err = os.CreateTemp(dir, safefile.TempPrefix)
	}
	if err != nil {
		return nil, hint.Errorf(safefile.CheckDisk, "keep the snapshot: %w", err)
	}
	_ = os.Remove(s.file.Name()) // where an open file can be unlinked, not even a kill leaves it behind
	if err := s.fill(take); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

func (s *spool) fill(take func(io.Writer) error) error {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	sealed, err := age.Encrypt(s.file, key.Recipient())
	if err != nil {
		return err
	}
	check := talos.NewSnapshotCheck()
	if err := take(io.MultiWriter(sealed, check)); err != nil {
		return err
	}
	if err := errors.Join(check.Err(), sealed.Close()); err != nil {
		return err
	}
	s.size = check.Size()
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	s.plain, err = age.Decrypt(s.file, key)
	return err
}

func (s *spool) discard() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}
