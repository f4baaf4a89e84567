package vsphere

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

var errDamaged = errors.New("the OVA is damaged")

// ova is a downloaded appliance whose files match its manifest.
type ova struct {
	file       *platform.Scratch
	descriptor string
	members    map[string]*io.SectionReader
}

// download fetches an OVA, and once more if it arrives damaged. vCenter would take such a disk without a word.
func (d *driver) download(ctx context.Context, image factory.Image, say task.Say) (o *ova, err error) {
	ctx, cancel := context.WithTimeout(ctx, imageDeadline)
	defer cancel()
	for range 2 {
		say("downloading Talos " + string(image.Version))
		o = &ova{}
		if o.file, err = platform.NewScratch(); err != nil {
			return nil, err
		}
		if _, err = factory.New(d.env.Dialer, image.Factory).Download(ctx, image.URL(arch, "ova"), o.file); err == nil {
			err = o.verify()
		}
		if err == nil {
			return o, nil
		}
		if o.file.Discard(); !errors.Is(err, errDamaged) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, err
		}
	}
	return nil, hint.Errorf("run this again; if it stays so, check any proxy on the way to the Image Factory", "download %s: %w", image.URL(arch, "ova"), err)
}

func (o *ova) verify() error {
	if _, err := o.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	o.members = map[string]*io.SectionReader{}
	sums := map[string]string{}
	var manifest, descriptor strings.Builder
	for archive := tar.NewReader(o.file); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		start, err := o.file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		name, sum := path.Base(header.Name), sha256.New()
		var to io.Writer = sum
		switch small := header.Size < 1<<20; {
		case small && path.Ext(name) == ".mf":
			to = &manifest
		case small && path.Ext(name) == ".ovf":
			to = io.MultiWriter(sum, &descriptor)
		}
		if _, err := io.Copy(to, archive); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		if path.Ext(name) != ".mf" {
			o.members[name], sums[name] = io.NewSectionReader(o.file, start, header.Size), fmt.Sprintf("%x", sum.Sum(nil))
		}
	}
	if o.descriptor = descriptor.String(); o.descriptor == "" {
		return fmt.Errorf("%w: it has no descriptor", errDamaged)
	}
	listed := strings.ToLower(strings.ReplaceAll(manifest.String(), " ", ""))
	for name, sum := range sums {
		if !strings.Contains(listed, strings.ToLower("sha256("+name+")="+sum)) {
			return fmt.Errorf("%w: %s does not match its manifest", errDamaged, platform.Clean(name))
		}
	}
	return nil
}
