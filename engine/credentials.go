package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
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
	e.typed[variable] = typedCredential{workspace.TrimCredential(value), save}
}

func (e *Engine) credential(secrets *workspace.Secrets, variable string) string {
	e.mu.Lock()
	value := cmp.Or(e.typed[variable].value, workspace.TrimCredential(e.getenv(variable)))
	e.mu.Unlock()
	if value == "" && secrets != nil {
		value = workspace.TrimCredential(cmp.Or(secrets.Values[variable], secrets.Values[inCluster(variable)]))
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

// SetSecret saves what ${secret:NAME} stands for, or a credential under its variable's name.
// A credential that would replace a saved one is tried first.
func (e *Engine) SetSecret(ctx context.Context, name string, raw []byte) error {
	value, err := workspace.ParseValue(name, raw)
	if err != nil {
		return err
	}
	unlock, err := e.folder.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if variable, ok := e.credentialNamed(name); ok {
		value = workspace.TrimCredential(value)
		if err := e.tryCredential(ctx, name, variable, value); err != nil {
			return err
		}
	}
	return e.saveValues(map[string]string{name: value})
}

// credentialNamed gives the variable whose credential is saved under the name, if the spec's platform has such a one.
func (e *Engine) credentialNamed(name string) (variable string, ok bool) {
	variable = strings.TrimPrefix(name, inCluster(""))
	var known []string
	for _, kind := range kinds() {
		for _, c := range kind.Credentials {
			known = append(known, c.Variable)
		}
	}
	if f, err := e.Spec(); err == nil {
		known = append(known, f.Cluster.CredentialVariables()...)
	}
	return variable, slices.Contains(known, variable)
}

func (e *Engine) tryCredential(ctx context.Context, name, variable, value string) error {
	var problems spec.Problems
	if value == "" || strings.ContainsAny(value, "\r\n") {
		problems.Refuse("", "give only the credential itself", "%s must be one line; nothing was saved", name)
		return problems
	}
	f, err := e.Spec()
	if err != nil {
		return nil // there is nowhere to try it, and nothing that it could break
	}
	c, err := e.open(f)
	if err != nil {
		return err
	}
	saved := cmp.Or(c.secrets.Values[name], c.secrets.Values[inCluster(variable)])
	if saved == "" || saved == value {
		return nil
	}
	c.resolve()
	e.scrub.Add(value)
	env := platform.Env{Dialer: e.dialer, Talos: c.talos, Deadline: e.deadline}
	env.Credential = func(asked string) string {
		if asked == variable {
			return value
		}
		return e.credential(c.secrets, asked)
	}
	err = c.seesOwnMachines(ctx, env)
	if err != nil && ctx.Err() == nil {
		fix := "the saved one stays. A user name and password that change together can be set one by one, with the other in the environment"
		if !strings.HasSuffix(variable, "USERNAME") && !strings.HasSuffix(variable, "PASSWORD") {
			fix = "the saved one stays; check the new one, and that the platform can be reached"
		}
		return hint.Errorf(fix, "the new %s did not work: %v", name, e.public(err, c.kind.Name))
	}
	return ctx.Err()
}

func (c *cluster) seesOwnMachines(ctx context.Context, env platform.Env) error {
	if err := c.kind.TryCredentials(ctx, c.want, env); err != nil {
		return err
	}
	driver, err := c.kind.Connect(c.want.Spec, env)
	if err != nil {
		return err
	}
	found, err := driver.Observe(ctx, c.want)
	seen := slices.ContainsFunc(found, func(r platform.Resource) bool { return r.Kind == plan.KindMachine && !r.Unreachable })
	if err == nil && !seen && len(c.existing()) > 0 {
		return errors.New("it sees none of this cluster's machines")
	}
	return err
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
	for name, value := range values {
		if err := secrets.Set(name, value); err != nil {
			return err
		}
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
	e.scrub.AddFormer(s.FormerValues...)
	for name, value := range s.Values {
		if !strings.HasSuffix(name, "USERNAME") {
			e.scrub.Add(value)
		}
	}
}
