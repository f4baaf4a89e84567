// Package archive reads and writes the content of a backup: a gzipped tar of an
// etcd snapshot and a cluster's folder. The caller encrypts it.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// formatVersion is the format of a backup.
const formatVersion = 1

// Names in the tar.
const (
	headerName   = "backup.yaml"
	snapshotName = "etcd.snapshot"
	folderPrefix = "folder/"
)

// Header says whose backup it is.
type Header struct {
	Version int       `yaml:"version"`
	Cluster string    `yaml:"cluster"`
	Owner   string    `yaml:"owner"`
	Taken   time.Time `yaml:"taken"`
}

// Backup is a cluster at one moment.
type Backup struct {
	Header
	Snapshot []byte
	// Files holds the folder's files, by their slash-separated paths within it.
	Files map[string][]byte
}

// Write writes a backup.
func (b Backup) Write(w io.Writer) error {
	b.Version = formatVersion
	header, err := yaml.Marshal(b.Header)
	if err != nil {
		return err
	}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for an unknown level
	archive := tar.NewWriter(zipped)
	add := func(name string, content []byte) {
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: b.Taken})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
	}
	add(headerName, header)
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		add(folderPrefix+name, b.Files[name])
	}
	add(snapshotName, b.Snapshot)
	return errors.Join(err, archive.Close(), zipped.Close())
}

// Read reads a whole backup, so that damage anywhere is an error.
func Read(r io.Reader) (Backup, error) {
	b := Backup{Files: map[string][]byte{}}
	zipped, err := gzip.NewReader(r)
	if errors.Is(err, gzip.ErrHeader) {
		return b, errors.New("it is not a talwiz backup")
	} else if err != nil {
		return b, fmt.Errorf("it is damaged: %w", err)
	}
	archive := tar.NewReader(zipped)
	for err == nil {
		var entry *tar.Header
		if entry, err = archive.Next(); err == nil {
			err = b.take(entry.Name, archive)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, zipped) // the checksums come last
	}
	switch {
	case b.Version > formatVersion:
		return b, fmt.Errorf("it has format version %d, which is newer than this talwiz reads", b.Version)
	case err != nil:
		return b, fmt.Errorf("it is damaged: %w", err)
	case b.Version < 1 || b.Snapshot == nil:
		return b, errors.New("it is not a talwiz backup")
	}
	return b, nil
}

func (b *Backup) take(name string, r io.Reader) error {
	content, err := io.ReadAll(r)
	switch inFolder, isFile := strings.CutPrefix(name, folderPrefix); {
	case err != nil:
		return err
	case name == headerName:
		return yaml.Unmarshal(content, &b.Header)
	case name == snapshotName:
		b.Snapshot = content
	case isFile && !filepath.IsLocal(inFolder):
		return fmt.Errorf("it names %q, which is outside the folder", inFolder)
	case isFile:
		b.Files[inFolder] = content
	}
	return nil
}
