package engine

import "github.com/talwiz/talwiz/engine/internal/access"

// Merged says where credentials were merged.
type Merged = access.Written

// MergeKubeconfig adds the cluster to the first file of KUBECONFIG, or to ~/.kube/config.
func (e *Engine) MergeKubeconfig() (Merged, error) {
	return e.merge("KUBECONFIG", ".kube", (*cluster).kubeEntry)
}

// MergeTalosconfig adds the cluster to TALOSCONFIG, or to ~/.talos/config.
func (e *Engine) MergeTalosconfig() (Merged, error) {
	return e.merge("TALOSCONFIG", ".talos", (*cluster).talosEntry)
}

func (e *Engine) merge(variable, dir string, entryOf func(*cluster, bool) (access.Entry, error)) (Merged, error) {
	c, err := e.openBuilt()
	if err != nil {
		return Merged{}, err
	}
	entry, err := entryOf(c, false)
	if err != nil {
		return Merged{}, err
	}
	target, err := access.UserFile(e.getenv, variable, dir)
	if err != nil {
		return Merged{}, err
	}
	return target.Merge(entry)
}
