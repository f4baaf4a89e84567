package platform

import (
	"os"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

// Scratch is a temporary file for an image on its way to a platform.
type Scratch struct{ *os.File }

// NewScratch makes an empty one.
func NewScratch() (*Scratch, error) {
	file, err := os.CreateTemp("", "talwiz-image-*")
	if err != nil {
		return nil, hint.Errorf("point TMPDIR at a folder with 1 GiB free", "keep the Talos image: %w", err)
	}
	_ = os.Remove(file.Name()) // where an open file can be unlinked, not even a kill leaves it behind
	return &Scratch{file}, nil
}

// Discard closes and removes the file, if there is one.
func (s *Scratch) Discard() {
	if s != nil {
		_ = s.Close()
		_ = os.Remove(s.Name())
	}
}
