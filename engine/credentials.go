package engine

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

type typedCredential struct {
	value string
	save  bool
}

// HasCredential reports whether a variable was typed, is in the environment, or is saved in secrets.age.
func (e *Engine) HasCredential(variable string) bool {
	secrets, _ := e.folder.Secrets() // a plan reports what is wrong with them
	return e.credential(secrets, variable) != ""
}

// SetCredential holds a credential in memory. With save, it goes into
// secrets.age when the spec is saved or applied.
func (e *Engine) SetCredential(variable, value string, save bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.typed[variable] = typedCredential{strings.TrimSpace(value), save}
}

func (e *Engine) credential(secrets *workspace.Secrets, variable string) string {
	e.mu.Lock()
	value := cmp.Or(e.typed[variable].value, strings.TrimSpace(e.getenv(variable)))
	e.mu.Unlock()
	if value == "" && secrets != nil {
		value = cmp.Or(secrets.Values[variable], secrets.Values[inCluster(variable)])
	}
	if !strings.HasSuffix(variable, "USERNAME") {
		_, secretPart, _ := strings.Cut(value, "=") // of a Proxmox token
		e.scrub.Add(value, secretPart)
	}
	return value
}

// inCluster names the saved copy of a credential that the cluster itself uses.
func inCluster(variable string) string { return "cluster." + variable }

func (e *Engine) credentialsToSave() map[string]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	values := map[string]string{}
	for variable, typed := range e.typed {
		if typed.save && typed.value != "" {
			values[variable] = typed.value
		}
	}
	return values
}

var secretName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// SetSecret saves what ${secret:NAME} stands for, or a credential under its variable's name.
func (e *Engine) SetSecret(name, value string) error {
	if !secretName.MatchString(name) {
		var problems spec.Problems
		problems.Refuse("", "use letters, digits, dots, hyphens and underscores", "%q cannot name a secret", name)
		return problems
	}
	unlock, err := e.folder.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	return e.saveValues(map[string]string{name: value})
}

func (e *Engine) saveValues(values map[string]string) error {
	state, err := e.folder.State()
	if err != nil {
		return err
	}
	secrets, _, err := e.secrets(state)
	if err != nil {
		return err
	}
	maps.Copy(secrets.Values, values)
	if err := e.folder.Ignore(); err != nil {
		return err
	}
	return e.folder.SaveSecrets(secrets)
}

// secrets opens secrets.age. Only a cluster that was never created gets new
// ones, which stay in memory until they are saved.
func (e *Engine) secrets(state workspace.State) (s *workspace.Secrets, onDisk bool, err error) {
	const fix = "restore it from git or a backup, or get it back from the cluster with talwiz import cluster; nothing was changed"
	s, err = e.folder.Secrets()
	switch {
	case err != nil:
		return nil, false, err
	case s == nil && (state.Created || state.Damaged):
		return nil, false, hint.Errorf(fix, "this cluster's secrets are missing: there is no %s", e.folder.Path(workspace.SecretsFile))
	case s != nil && state.Created && state.Owner != s.Owner():
		return nil, false, hint.Errorf(fix, "%s holds the secrets of another cluster", e.folder.Path(workspace.SecretsFile))
	}
	if onDisk = s != nil; !onDisk {
		fresh, err := e.fresh()
		if err != nil {
			return nil, false, err
		}
		s = &workspace.Secrets{Talos: fresh.Talos, Values: map[string]string{}}
	}
	e.hide(s)
	return s, onDisk, nil
}

// hide keeps secrets out of everything that the engine says from now on.
func (e *Engine) hide(s *workspace.Secrets) {
	e.scrub.AddBundle(s.Talos)
	for name, value := range s.Values {
		if !strings.HasSuffix(name, "USERNAME") {
			e.scrub.Add(value)
		}
	}
}
