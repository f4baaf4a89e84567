package planner

import "slices"

// Op is what the user asked for.
type Op int

const (
	// Apply makes the cluster match the spec.
	Apply Op = iota
	// Replace deletes the request's nodes, and builds them again.
	Replace
	// Restore brings back a cluster whose etcd is lost, from the request's backup.
	Restore
	// Destroy takes down the whole cluster.
	Destroy
)

// Request holds the wishes that a spec cannot express. The zero one is a plain apply.
type Request struct {
	Op    Op
	Nodes []string
	// Backup is the path of the one to restore.
	Backup string
	// Purge makes a destroy delete what it would keep, such as a snapshot.
	Purge bool
	// IgnoreBudgets deletes the pods that a disruption budget will not let be evicted.
	IgnoreBudgets bool
	// AllowDataLoss names the nodes whose machines may go although they hold data that talwiz did not make.
	AllowDataLoss []string
	// Peek only finds whether changes are pending. It takes no lock, skips
	// preflight and writes nothing, and its plan cannot be applied.
	Peek bool
}

func (r Request) replaces(node string) bool { return r.Op == Replace && slices.Contains(r.Nodes, node) }
