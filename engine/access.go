package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/talwiz/talwiz/engine/internal/access"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// Kubeconfig is admin access to the Kubernetes API. The certificates and the key are PEM.
type Kubeconfig struct {
	Host              string `json:"host"`
	CACertificate     string `json:"caCertificate"`
	ClientCertificate string `json:"clientCertificate"`
	ClientKey         string `json:"clientKey"`
	// YAML is the same as a file for kubectl.
	YAML []byte `json:"-"`
}

// Kubeconfig mints fresh credentials, offline.
func (e *Engine) Kubeconfig() (Kubeconfig, error) {
	c, err := e.openBuilt()
	if err != nil {
		return Kubeconfig{}, err
	}
	return c.kubeconfig()
}

func (c *cluster) kubeconfig() (Kubeconfig, error) {
	admin, server, err := c.kubeAccess()
	if err != nil {
		return Kubeconfig{}, err
	}
	text, err := admin.Kubeconfig(c.want.Spec.Name, server)
	return Kubeconfig{server, string(admin.CA), string(admin.Certificate), string(admin.Key), text}, err
}

func (c *cluster) kubeAccess() (admin access.Admin, server string, err error) {
	endpoint := c.publicEndpoint()
	if endpoint.Host() == platform.Unassigned().String() {
		return admin, "", hint.Errorf("finish the build with talwiz apply", "the Kubernetes API has no address yet")
	}
	admin, err = access.ForKubernetes(c.secrets.Talos)
	return admin, string(endpoint), err
}

// Talosconfig mints fresh credentials for talosctl, offline.
func (e *Engine) Talosconfig() ([]byte, error) {
	c, err := e.openBuilt()
	if err != nil {
		return nil, err
	}
	return c.talosconfig()
}

func (c *cluster) talosconfig() ([]byte, error) {
	admin, err := access.ForTalos(c.secrets.Talos)
	if err != nil {
		return nil, err
	}
	endpoints, node := c.talosEndpoints()
	return admin.Talosconfig(c.want.Spec.Name, endpoints, node)
}

// talosEndpoints lists the control planes' own addresses, never the VIP. The
// node is the first of them, as the others know it.
func (c *cluster) talosEndpoints() (endpoints []string, node string) {
	for _, m := range c.target().Members {
		if m.Role == spec.ControlPlane && m.Reach.IsValid() {
			endpoints, node = append(endpoints, m.Reach.String()), cmp.Or(node, cmp.Or(m.Address, m.Reach).String())
		}
	}
	if given := c.want.Spec.Talos.Endpoints; len(given) > 0 {
		endpoints = given
	}
	return endpoints, node
}

func (c *cluster) kubeEntry(keepRecent bool) (access.Entry, error) {
	admin, server, err := c.kubeAccess()
	issuer := access.Issuer{Admin: admin, FormerCAs: c.secrets.FormerCAs, KeepRecent: keepRecent}
	return access.KubeEntry{Issuer: issuer, Cluster: c.want.Spec.Name, Server: server}, err
}

func (c *cluster) talosEntry(keepRecent bool) (access.Entry, error) {
	admin, err := access.ForTalos(c.secrets.Talos)
	issuer := access.Issuer{Admin: admin, FormerCAs: c.secrets.FormerCAs, KeepRecent: keepRecent}
	entry := access.TalosEntry{Issuer: issuer, Cluster: c.want.Spec.Name}
	entry.Endpoints, entry.Node = c.talosEndpoints()
	for _, m := range c.target().Members {
		entry.Members = append(entry.Members, m.Address, m.Reach)
	}
	return entry, err
}

// exported is the folder's own kubeconfig and talosconfig. A path is empty if the file was not written.
type exported struct {
	kubeconfig, talosconfig string
	notes                   []string
}

// writeAccess merges into the folder's own kubeconfig and talosconfig, where people add contexts of their own.
func (c *cluster) writeAccess() (out exported) {
	write := func(name, use string, entryOf func(bool) (access.Entry, error)) string {
		entry, err := entryOf(true)
		var written access.Written
		if err == nil {
			written, err = access.Target{Path: c.folder.Path(name)}.Merge(entry)
		}
		if err != nil {
			out.notes = append(out.notes, fmt.Sprintf("The %s was not written: %v (%s).", name, err, cmp.Or(hint.Of(err), "apply again")))
			return ""
		}
		if !written.Current {
			out.notes = append(out.notes, fmt.Sprintf("The %s has another cluster as its current context. For this one, run: %s %s", name, use, written.Context))
		}
		return written.Path
	}
	out.talosconfig = write(workspace.Talosconfig, "talosctl config context", c.talosEntry)
	out.kubeconfig = write(workspace.Kubeconfig, "kubectl config use-context", c.kubeEntry)
	return out
}

// removeAccess takes the cluster out of the folder's own kubeconfig and talosconfig.
func (c *cluster) removeAccess() error {
	forTalos, err := c.talosEntry(false)
	if err != nil {
		return err
	}
	admin, err := access.ForKubernetes(c.secrets.Talos)
	if err != nil {
		return err
	}
	forKube := access.KubeEntry{Issuer: access.Issuer{Admin: admin, FormerCAs: c.secrets.FormerCAs}, Cluster: c.want.Spec.Name}
	return errors.Join(
		access.Target{Path: c.folder.Path(workspace.Talosconfig)}.Remove(forTalos),
		access.Target{Path: c.folder.Path(workspace.Kubeconfig)}.Remove(forKube))
}

// certificates says when the CAs and the folder's exported files expire, soonest first.
func (c *cluster) certificates() (list []status.Certificate) {
	add := func(name string, text []byte, expiry func([]byte) (time.Time, bool)) {
		if at, ok := expiry(text); ok {
			list = append(list, status.Certificate{Name: name, Expires: at})
		}
	}
	kubeconfig, _ := c.folder.Read(workspace.Kubeconfig)
	talosconfig, _ := c.folder.Read(workspace.Talosconfig)
	add(workspace.Kubeconfig, kubeconfig, access.KubeconfigExpiry)
	add(workspace.Talosconfig, talosconfig, access.TalosconfigExpiry)
	add("Kubernetes CA", c.secrets.Talos.Certs.K8s.Crt, access.Expiry)
	add("Talos CA", c.secrets.Talos.Certs.OS.Crt, access.Expiry)
	slices.SortStableFunc(list, func(a, b status.Certificate) int { return a.Expires.Compare(b.Expires) })
	return list
}
