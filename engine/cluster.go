package engine

import (
	"crypto/tls"
	"errors"
	"maps"
	"net/netip"
	"time"

	"github.com/talwiz/talwiz/engine/internal/access"
	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// patience is how long a node that accepted a connection may take to answer.
const patience = 15 * time.Second

// cluster is a folder's content, opened for one command.
type cluster struct {
	*Engine
	file  *spec.File
	kind  platform.Kind
	state workspace.State

	secrets *workspace.Secrets
	// secretsChanged says that secrets.age lacks something that secrets holds.
	secretsChanged bool
	talos          *talos.Client
	kube           *kube.Cluster

	// pins and want are what the spec comes to; see resolve.
	pins workspace.Pins
	want *platform.Cluster
	// files holds each patch as it was first read, so that apply sends what the plan showed.
	files map[string][]byte
}

// open reads the state and the secrets, and mints the credentials to dial with.
func (e *Engine) open(f *spec.File) (c *cluster, err error) {
	c = &cluster{Engine: e, file: f, files: map[string][]byte{}}
	if c.kind, err = kindOf(f.Cluster.Platform); err != nil {
		return nil, err
	}
	if c.state, err = e.folder.State(); err != nil {
		return nil, err
	}
	if c.state.Created && (c.state.Name != f.Cluster.Name || c.state.Platform != f.Cluster.Platform) {
		return nil, c.copiedFolder(c.state.Name + " on " + string(c.state.Platform))
	}
	secrets, onDisk, err := e.secrets(c.state)
	if err != nil {
		return nil, err
	}
	if used := secrets.UsedBy; used.Name != "" && (used.Name != f.Cluster.Name || used.Platform != f.Cluster.Platform) {
		return nil, c.copiedFolder(used.Name + " on " + string(used.Platform))
	}
	c.secretsChanged = !onDisk
	return c, c.use(secrets)
}

// openBuilt is open for the commands that need a cluster to exist.
func (e *Engine) openBuilt() (*cluster, error) {
	f, err := e.Spec()
	if err != nil {
		return nil, err
	}
	if state, err := e.folder.State(); err == nil && !state.Created {
		return nil, hint.Errorf("build it with talwiz apply; if it exists and its state file was lost, talwiz plan rebuilds that", "%s has not been built", f.Cluster.Name)
	}
	c, err := e.open(f)
	if err == nil {
		c.resolve()
	}
	return c, err
}

func (c *cluster) use(secrets *workspace.Secrets) error {
	forTalos, err1 := access.ForTalos(secrets.Talos)
	forKube, err2 := access.ForKubernetes(secrets.Talos)
	talosCA, talosAdmin, err3 := forTalos.TLS()
	kubeCA, kubeAdmin, err4 := forKube.TLS()
	if errors.Join(err1, err2, err3, err4) != nil {
		return hint.Errorf("restore it from git or a backup; nothing was changed", "the CAs in %s are damaged", workspace.SecretsFile)
	}
	c.secrets, c.talos, c.kube = secrets, talos.New(c.dialer, talosCA, talosAdmin), kube.New(c.dialer, kubeCA, kubeAdmin)
	return nil
}

// openSecrets is open for a folder that may have no spec or secrets yet. Without
// them, its Talos client knows only machines in maintenance mode.
func (e *Engine) openSecrets() *cluster {
	c := &cluster{Engine: e, talos: talos.New(e.dialer, nil, tls.Certificate{})}
	if secrets, _ := e.folder.Secrets(); secrets != nil { // a plan reports what is wrong with them
		_ = c.use(secrets)
	}
	return c
}

func (c *cluster) copiedFolder(owner string) error {
	return hint.Errorf("a cluster cannot be renamed or moved; for a second one, copy only "+spec.FileName+" and its patches to a new folder",
		"the secrets in this folder belong to the cluster %s, but %s describes %s on %s", owner, spec.FileName, c.file.Cluster.Name, c.file.Cluster.Platform)
}

// keepSecrets writes secrets.age if it lacks anything.
func (c *cluster) keepSecrets() error {
	for name, value := range c.credentialsToSave() {
		c.setValue(name, value)
	}
	if !c.secretsChanged {
		return nil
	}
	err := c.folder.SaveSecrets(c.secrets)
	c.secretsChanged = err != nil
	return err
}

// claimSecrets names the cluster in its secrets, so that a copy of the folder cannot build another on them.
func (c *cluster) claimSecrets() {
	id := workspace.Identity{Name: c.file.Cluster.Name, Platform: c.kind.Name, Endpoint: c.pins.Endpoint}
	if c.secrets.UsedBy != id {
		c.secrets.UsedBy, c.secretsChanged = id, true
	}
}

// checkFirstUse says why a new cluster must not be built on the secrets.
func (c *cluster) checkFirstUse() (problems spec.Problems) {
	if c.state.Created {
		return nil
	}
	if used := c.secrets.UsedBy; used.Endpoint != "" && used.Endpoint != c.pins.Endpoint {
		problems.Refuse("", "for a second cluster, copy only "+spec.FileName+" and its patches to a new folder; if the first is gone, talwiz destroy renews the secrets",
			"the secrets in this folder belong to the cluster at %s, and none of its machines was found", used.Endpoint.Host())
	}
	// Our certificates start a day early, so only more than that does harm.
	if ahead, known := c.dialer.Skew(); known && ahead > workspace.Backdate-time.Hour {
		problems.Refuse("", "set this computer's clock", "this computer's clock is %s ahead of the platform's, so the nodes would refuse its certificates", ahead.Round(time.Hour))
	} else if start := c.startOfCAs(); start.After(time.Now()) {
		problems.Refuse("", "set this computer's clock; if it is right, talwiz destroy renews them",
			"the CAs in %s are not valid until %s", workspace.SecretsFile, start.UTC().Format("2006-01-02 15:04 UTC"))
	}
	return problems
}

func (c *cluster) startOfCAs() time.Time {
	ca, _ := access.Parse(c.secrets.Talos.Certs.OS.Crt) // use has read it
	return ca.NotBefore
}

func (c *cluster) setValue(name, value string) {
	if c.secrets.Values[name] != value {
		c.secrets.Values[name], c.secretsChanged = value, true
	}
}

// keep writes the key, the secrets and the state, in that order.
func (c *cluster) keep() error {
	if err := c.keepSecrets(); err != nil {
		return err
	}
	c.state.Name, c.state.Platform, c.state.Owner = c.file.Cluster.Name, c.kind.Name, c.secrets.Owner()
	if !c.state.Created {
		c.state.Pins = c.pins
	}
	return c.folder.SaveState(c.state)
}

func (c *cluster) sampler() health.Sampler {
	return health.Sampler{Talos: c.talos, Kube: c.kube, Patience: patience}
}

// target lists the spec's nodes where the state last saw them.
func (c *cluster) target() health.Target {
	s := c.want.Spec
	t := health.Target{Name: s.Name, Platform: s.Platform, Endpoint: c.publicEndpoint(), VIP: s.Network.VIP, OwnCNI: s.Kubernetes.CNI == spec.NoCNI}
	for _, n := range c.want.Nodes {
		m := c.member(n.Name)
		m.Pool, m.Role = n.Pool, n.Role
		if !m.Address.IsValid() {
			m.Address = n.Address.IP
		}
		t.Members = append(t.Members, m)
	}
	return t
}

// member describes a node from the state alone, so it may be one that leaves.
func (c *cluster) member(name string) health.Member {
	record := c.state.Nodes[name]
	address, _ := netip.ParseAddr(record.Address)
	return health.Member{Name: name, Role: record.Role, Host: record.Host, Address: address, Reach: record.Dial()}
}

// publicEndpoint is what the kubeconfig names.
func (c *cluster) publicEndpoint() spec.Endpoint {
	if given := c.file.Cluster.Kubernetes.PublicEndpoint; given != "" {
		return given
	}
	if c.kind.PublicEndpoint != nil {
		now := *c.want
		now.Assigned, now.Remembered = maps.Clone(c.state.Assigned), maps.Clone(c.state.Nodes)
		if endpoint := c.kind.PublicEndpoint(&now); endpoint != "" {
			return endpoint
		}
	}
	return c.pins.Endpoint
}
