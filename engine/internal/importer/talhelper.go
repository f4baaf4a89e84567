package importer

import (
	"context"
	"errors"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"

	"github.com/talwiz/talwiz/engine/internal/cluster"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/talhelper"
	"github.com/talwiz/talwiz/engine/internal/workspace"
)

// TalhelperFiles names the files of a talhelper setup.
type TalhelperFiles struct {
	Config string
	// EnvFiles and SecretFile default to the talenv and talsecret files beside Config.
	EnvFiles   []string
	SecretFile string
}

// Talhelper writes a spec, patches and secrets that render the configs
// that a talconfig describes. It works offline, and runs sops for encrypted files.
func Talhelper(ctx context.Context, e *cluster.Env, from TalhelperFiles) (*Result, error) {
	if err := mustBeNew(e); err != nil {
		return nil, err
	}
	source, err := talhelper.Read(ctx, talhelper.Options{
		File: from.Config, EnvFiles: from.EnvFiles, SecretFile: from.SecretFile,
		Getenv: e.Getenv, ReadFile: workspace.Folder{}.Read, Decrypt: sops,
		Fresh: func() (*secrets.Bundle, error) {
			s, _, err := e.LoadSecrets(workspace.State{})
			if err != nil {
				return nil, err
			}
			return s.Talos, nil
		},
	})
	e.Scrub.Add(slices.Collect(maps.Values(source.Hidden))...)
	var imported *Result
	if err == nil {
		imported, err = takeOver(e, source)
	}
	return imported, e.Public(err, "")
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
