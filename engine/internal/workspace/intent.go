package workspace

// An intent is saved before the work that it names, so that the next run finishes
// what a killed one began. Every change to one is in this file.

// Edit changes a node's record, which it makes if there is none.
func (s *State) Edit(node string, change func(*Node)) {
	record := s.Nodes[node]
	change(&record)
	s.Nodes[node] = record
}

// BeginApply comes before an apply's first change. From the first, the pins hold.
func (s *State) BeginApply(pins Pins) { s.Created, s.Unfinished, s.Pins = true, true, pins }

// FinishApply comes once the cluster is healthy.
func (s *State) FinishApply() { s.Unfinished, s.Restoring, s.Recovering = false, "", false }

// BeginDestroy comes before a destroy's first deletion. A finished one leaves an empty state.
func (s *State) BeginDestroy() { s.Created, s.Destroying = true, true }

// BeginRestore lets a plain apply finish a restore.
func (s *State) BeginRestore(backup string) { s.Restoring = backup }

// BeginRecovery comes once no control plane holds old data, so that an etcd that works is the restored one.
func (s *State) BeginRecovery() { s.Recovering = true }

// BeginKubernetesUpgrade remembers the manifests, which no node's version shows to be behind.
func (s *State) BeginKubernetesUpgrade() { s.StaleManifests = true }

// FinishKubernetesUpgrade comes once the manifests have followed.
func (s *State) FinishKubernetesUpgrade() { s.StaleManifests = false }

// Forget ends a node's record and its intents, which were for the machine that is gone. A successor starts afresh.
func (s *State) Forget(node string, successor *Node) {
	delete(s.Nodes, node)
	if successor != nil {
		s.Nodes[node] = *successor
	}
}

// SetReplacing says whether the machine is to be deleted and built again.
func (n *Node) SetReplacing(replacing bool) { n.Replacing = replacing }

// BeginLeaving is the point of no return: the node may be out of etcd, or half deleted.
func (n *Node) BeginLeaving() { n.Leaving = true }

// BeginDrain says that the cordon is ours to lift.
func (n *Node) BeginDrain() { n.Cordoned = true }

// BeginRestart names the boot that is to end.
func (n *Node) BeginRestart(bootID string) { n.Restarting = bootID }

// FinishRestart comes once the node is back at work, with our cordon lifted.
func (n *Node) FinishRestart() { n.Cordoned, n.Restarting = false, "" }

// MustGo reports whether an earlier run set out to delete the machine, and the spec cannot undo that.
func (n Node) MustGo() bool { return n.Replacing || n.Leaving }

// IsDisturbed reports whether an earlier run left the node drained or restarting.
func (n Node) IsDisturbed() bool { return n.Restarting != "" || n.Cordoned }
