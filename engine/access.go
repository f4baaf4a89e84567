package engine

import (
	"github.com/talwiz/talwiz/engine/internal/access"
	"github.com/talwiz/talwiz/engine/internal/cluster"
)

// Kubeconfig is admin access to the Kubernetes API.
type Kubeconfig = cluster.Kubeconfig

// Talosconfig mints fresh credentials for talosctl, offline.
func (e *Engine) Talosconfig() ([]byte, error) {
	c, err := e.env.OpenBuilt()
	if err != nil {
		return nil, err
	}
	return c.Talosconfig()
}

// Kubeconfig mints fresh credentials for kubectl, offline.
func (e *Engine) Kubeconfig() (Kubeconfig, error) {
	c, err := e.env.OpenBuilt()
	if err != nil {
		return Kubeconfig{}, err
	}
	return c.Kubeconfig()
}

// Merged says where credentials were merged.
type Merged = access.Written

// MergeKubeconfig adds the cluster to the first file of KUBECONFIG, or to ~/.kube/config.
func (e *Engine) MergeKubeconfig() (Merged, error) {
	return e.merge("KUBECONFIG", ".kube", (*cluster.Cluster).KubeEntry)
}

// MergeTalosconfig adds the cluster to TALOSCONFIG, or to ~/.talos/config.
func (e *Engine) MergeTalosconfig() (Merged, error) {
	return e.merge("TALOSCONFIG", ".talos", (*cluster.Cluster).TalosEntry)
}

func (e *Engine) merge(variable, dir string, entryOf func(*cluster.Cluster, bool) (access.Entry, error)) (Merged, error) {
	c, err := e.env.OpenBuilt()
	if err != nil {
		return Merged{}, err
	}
	entry, err := entryOf(c, false)
	if err != nil {
		return Merged{}, err
	}
	target, err := access.UserFile(e.env.Getenv, variable, dir)
	if err != nil {
		return Merged{}, err
	}
	return target.Merge(entry)
}
