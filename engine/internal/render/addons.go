package render

import "github.com/talwiz/talwiz/engine/spec"

func (t target) cni() docs {
	if t.cluster.Spec.Kubernetes.CNI == spec.Flannel || !t.IsControlPlane() {
		return nil
	}
	return docs{at("cluster.network.cni.name", str("none"))}
}

func (t target) manifests() docs { return nil }

// manifestFiles holds the text of each, by the name that the spec gives.
type manifestFiles map[spec.Manifest]string

func (r *renderer) loadManifests() {}
