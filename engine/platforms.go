package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// Platform describes one of the places where machines can run.
type Platform struct {
	Name           spec.Platform
	Title, Summary string
	// URLVariable is the variable in which other tools keep its address.
	URLVariable string
	Credentials []Credential
	// Setup is the lines that make a credential with the right privileges.
	Setup string
}

// Credential is an environment variable that a platform needs.
type Credential struct {
	Variable, Title, Example string
	Secret                   bool
}

// Platforms lists the platforms that talwiz can build on.
func Platforms() (list []Platform) {
	for _, k := range kinds() {
		p := Platform{Name: k.Name, Title: k.Title, Summary: k.Summary, URLVariable: k.URLVariable, Setup: k.Setup}
		for _, c := range k.Credentials {
			p.Credentials = append(p.Credentials, Credential{Variable: c.Variable, Title: c.Title, Example: c.Example, Secret: c.Secret})
		}
		list = append(list, p)
	}
	return list
}

func kindOf(name spec.Platform) (platform.Kind, error) {
	for _, k := range kinds() {
		if k.Name == name {
			return k, nil
		}
	}
	var problems spec.Problems
	problems.Refuse("platform", "add a line such as  platform: proxmox", "the spec names no platform")
	return platform.Kind{}, problems
}

func (e *Engine) connect(kind platform.Kind, c spec.Cluster, secrets *workspace.Secrets, nodes *talos.Client) (platform.Driver, error) {
	return kind.Connect(c, platform.Env{
		Dialer: e.dialer, Talos: nodes, Deadline: e.deadline,
		Credential: func(variable string) string { return e.credential(secrets, variable) },
	})
}

// UntrustedError is a certificate that no known CA vouches for and that the
// spec does not pin. No credential was sent.
type UntrustedError struct {
	Host, Subject, Issuer, Fingerprint string
	Expires                            time.Time
	// Changed says that the spec pins another certificate.
	Changed bool
}

func (e *UntrustedError) Error() string {
	if e.Changed {
		return fmt.Sprintf("the certificate of %s is not the pinned one, so no credential was sent", e.Host)
	}
	return fmt.Sprintf("the certificate of %s is not trusted, so no credential was sent; it was issued by %s", e.Host, e.Issuer)
}

// public makes an error fit to leave the engine.
func (e *Engine) public(err error, name spec.Platform) error {
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		return problems
	}
	if cause, ok := errors.AsType[*dial.UntrustedError](err); ok {
		cert := cause.Certificate
		untrusted := &UntrustedError{
			Host: cause.Host, Subject: cert.Subject.String(), Issuer: cert.Issuer.String(),
			Fingerprint: dial.Fingerprint(cert), Expires: cert.NotAfter, Changed: cause.Changed,
		}
		fix := fmt.Sprintf("if the server itself shows this fingerprint, write under %s: in %s\n  fingerprint: %q", name, spec.FileName, untrusted.Fingerprint)
		return hint.Errorf(fix, "%w", untrusted)
	}
	return e.scrub.Error(err)
}
