package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/takeover"
	"github.com/talwiz/talwiz/engine/internal/talhelper"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// Imported is what an import wrote.
type Imported struct {
	// Spec is nil if the folder had one, and only its secrets were recovered.
	Spec *spec.File
	// Patches names the patch files in the folder, and Secrets what they refer to.
	Patches, Secrets []string
	// KeyFile opens secrets.age.
	KeyFile  string
	Warnings spec.Problems
}

// TalhelperFiles names the files of a talhelper setup.
type TalhelperFiles struct {
	Config string
	// EnvFiles and SecretFile default to the talenv and talsecret files beside Config.
	EnvFiles   []string
	SecretFile string
}

// ImportTalhelper writes a spec, patches and secrets that render the configs
// that a talconfig describes. It works offline, and runs sops for encrypted files.
func (e *Engine) ImportTalhelper(ctx context.Context, from TalhelperFiles) (*Imported, error) {
	if err := e.mustBeNew(); err != nil {
		return nil, err
	}
	source, err := talhelper.Read(ctx, talhelper.Options{
		File: from.Config, EnvFiles: from.EnvFiles, SecretFile: from.SecretFile,
		Getenv: e.getenv, ReadFile: workspace.Folder{}.Read, Decrypt: sops,
		Fresh: func() (*secrets.Bundle, error) {
			s, _, err := e.secrets(workspace.State{})
			if err != nil {
				return nil, err
			}
			return s.Talos, nil
		},
	})
	e.scrub.Add(slices.Collect(maps.Values(source.Hidden))...)
	var imported *Imported
	if err == nil {
		imported, err = e.takeOver(source)
	}
	return imported, e.public(err, "")
}

func sops(ctx context.Context, path string) ([]byte, error) {
	const fix = "see that  sops decrypt  opens it, or decrypt it yourself and import the plain file"
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	text, err := exec.CommandContext(ctx, "sops", "--decrypt", path).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		cause, _, _ := strings.Cut(strings.TrimSpace(string(failed.Stderr)), "\n")
		return nil, hint.Errorf(fix, "sops could not decrypt it: %s", cause)
	} else if err != nil {
		return nil, hint.Errorf("install sops, or decrypt the file yourself and import the plain one", "it is encrypted, and sops could not be run")
	}
	return text, nil
}

func (e *Engine) has(name string) bool {
	_, err := e.folder.Read(name)
	return !errors.Is(err, fs.ErrNotExist)
}

func (e *Engine) mustBeNew() error {
	for _, name := range []string{spec.FileName, workspace.StateFile} {
		if e.has(name) {
			return hint.Errorf("name another folder with -C", "%s already exists; nothing was changed", e.folder.Path(name))
		}
	}
	return nil
}

// offline resolves a spec for rendering, with these secrets and this state.
func (e *Engine) offline(f *spec.File, s *workspace.Secrets, state workspace.State) render.Input {
	c := &cluster{Engine: e, file: f, secrets: s, state: state.Clone(), files: map[string][]byte{}}
	c.kind, _ = kindOf(f.Cluster.Platform) // the callers have a platform
	c.resolve()
	return c.renderInput(false)
}

// takeOver fills an empty folder. The spec comes last, so an import that was stopped can be run again.
func (e *Engine) takeOver(source takeover.Source) (*Imported, error) {
	bundle, err := source.Bundle()
	if err != nil {
		return nil, err
	}
	s := &workspace.Secrets{Talos: bundle, Values: map[string]string{}}
	e.hide(s)
	folder := takeover.Folder{ReadFile: e.folder.Read}
	folder.Input = func(f *spec.File) render.Input { return e.offline(f, s, workspace.State{}) }
	if old, _ := e.folder.Secrets(); old != nil { // an error is reported below, under the lock
		folder.Secrets = old.Values
	}
	result, err := takeover.Describe(source, folder)
	if err != nil {
		return nil, err
	}
	unlock, err := e.folder.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := e.mustBeNew(); err != nil {
		return nil, err
	}
	switch old, err := e.folder.Secrets(); {
	case err != nil, old != nil && old.Owner() != s.Owner():
		return nil, hint.Errorf("name another folder with -C", "%s may hold the secrets of another cluster; nothing was changed", e.folder.Path(workspace.SecretsFile))
	case old != nil:
		s.Values = old.Values
	}
	maps.Copy(s.Values, result.Values)
	e.hide(s)
	s.UsedBy = workspace.Identity{Name: result.Spec.Cluster.Name, Platform: result.Spec.Cluster.Platform}
	if err := e.folder.SaveSecrets(s); err != nil {
		return nil, err
	}
	for name, text := range result.Files {
		if old, _ := e.folder.Read(name); !bytes.Equal(old, text) {
			if err := e.folder.WriteShared(name, text); err != nil {
				return nil, err
			}
		}
	}
	if err := e.writeSpec(result.Spec); err != nil {
		return nil, fmt.Errorf("write the spec: %w", err)
	}
	return &Imported{
		Spec: result.Spec, Patches: slices.Sorted(maps.Keys(result.Files)), Secrets: slices.Sorted(maps.Keys(result.Values)),
		KeyFile: e.folder.KeyFile, Warnings: result.Notes,
	}, nil
}
