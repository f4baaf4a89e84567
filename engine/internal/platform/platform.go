// Package platform is the contract between the engine and its drivers. A driver
// makes machines exist and be reachable; all that concerns Talos and Kubernetes
// is written once, above it.
package platform

import (
	"context"
	"crypto/sha256"
	"net/netip"
	"slices"
	"time"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// Driver works on one platform for one run. It is safe for concurrent use.
type Driver interface {
	// Discover lists what forms can offer. Read-only.
	Discover(ctx context.Context) (*status.Inventory, error)
	// Observe lists the resources that the cluster owns, half-built ones too. A
	// resource that cannot be asked is Unreachable, never absent. Read-only.
	Observe(ctx context.Context, c *Cluster) ([]Resource, error)
	// Design gives each node that has no machine a Host and VMID if it needs
	// them, and lists the resources that the cluster should have, each after
	// those it needs. Read-only.
	Design(ctx context.Context, c *Cluster) ([]Resource, error)
	// Check finds every problem of permission, capacity or clash that the
	// changes would meet. Read-only.
	Check(ctx context.Context, c *Cluster, changes []plan.Change) (Findings, error)
	// Ensure creates, finishes or updates a resource that Design listed, and
	// returns it as it then is. It is safe to repeat, and never replaces.
	Ensure(ctx context.Context, c *Cluster, req Request, say task.Say) (Resource, error)
	// Delete removes a resource that Observe listed. Already gone is success.
	Delete(ctx context.Context, c *Cluster, r Resource, say task.Say) error
}

// Kind is all that is known of a platform without connecting to it.
type Kind struct {
	Name           spec.Platform
	Title, Summary string
	URLVariable    string
	Credentials    []Credential
	// Setup is the shell lines that make a credential with the right privileges.
	Setup string
	// TalosPlatform and Extensions go into every node's image.
	TalosPlatform string
	Extensions    []spec.Extension
	// Traits describes a node's machine, before it exists and with no I/O.
	Traits func(c *Cluster, n Node) Traits
	// Connect returns a driver. It sends nothing yet.
	Connect func(c spec.Cluster, env Env) (Driver, error)
}

// Credential is an environment variable that a platform needs.
type Credential struct {
	Variable, Title, Example string
	Secret                   bool
}

// Env is what a driver gets from the engine.
type Env struct {
	Dialer     *dial.Dialer
	Credential func(variable string) string
	// Deadline turns a wait's usual deadline into the one in force.
	Deadline func(usual time.Duration) time.Duration
}

// Cluster is a spec with every default and allocation filled in.
type Cluster struct {
	Spec spec.Cluster
	// Owner is the mark that the creating call puts on each resource.
	Owner string
	Nodes []Node
}

// Node returns the named node, or nil.
func (c *Cluster) Node(name string) *Node {
	if i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == name }); i >= 0 {
		return &c.Nodes[i]
	}
	return nil
}

// Seed gives stable bytes from which to derive a node's UUID and MAC, so that
// its config can be rendered before it exists.
func (c *Cluster) Seed(node string) [32]byte {
	return sha256.Sum256([]byte(c.Owner + "/" + node))
}

// Node is a member of the cluster, ready to be built.
type Node struct {
	spec.Member
	Image factory.Image
	// Exists says that it has a machine that stays. Installed says that Talos runs from its disk.
	Exists, Installed bool
	// FixedID says that the spec gave the VMID, so no other will do.
	FixedID bool
}

// Traits is what a machine config must know about a machine.
type Traits struct {
	// UUID and MAC identify the machine before any secret is sent to it.
	UUID, MAC string
	// Links names the links that the machine will have, if that is known.
	Links       []string
	InstallDisk string
	// DataDisks holds a Talos disk selector for each data disk, by name.
	DataDisks map[string]string
}

// Resource is one thing on a platform. It lists only the fields that we own, so
// what others own can never show as drift.
type Resource struct {
	// Kind is plan.KindMachine for a node's machine, which has the node's name.
	Kind, Name string
	Summary    string
	Fields     []plan.Field
	// Needs lists the keys of resources that must exist first.
	Needs []string
	// Cached marks what only helps to create others, such as an image. Design
	// lists it only while it is missing and needed, and it is never deleted.
	Cached bool

	// Unreachable says that it exists, but that its fields could not be read.
	Unreachable bool
	// Machine is set on an observed machine.
	Machine Machine
}

// Key identifies a resource within its cluster.
func (r Resource) Key() string { return r.Kind + "/" + r.Name }

// Machine is the observed state of a node's machine.
type Machine struct {
	// Cluster and Role are as the machine was marked; either may be empty.
	Cluster string
	Role    spec.Role
	Host    string
	ID      int
	Running bool
	// Address is where its Talos API is, if that is known yet.
	Address netip.Addr
}

// Request asks for a resource to be as designed.
type Request struct {
	Resource Resource
	// Installed says that Talos now runs from the machine's disk, so its install medium can go.
	Installed bool
	// Restart asks for a running machine to be stopped and started. Without it,
	// changes that need a restart are left for later.
	Restart bool
}

// Findings is the outcome of checks.
type Findings struct {
	Problems spec.Problems
	Passed   []status.Check
}

// Run runs a check, and records it as passed if it added no problem.
func (f *Findings) Run(name string, check func() (detail string)) {
	before := len(f.Problems)
	if detail := check(); len(f.Problems) == before {
		f.Passed = append(f.Passed, status.Check{Name: name, State: status.OK, Detail: detail})
	}
}
