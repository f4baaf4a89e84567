// Package kubelabel knows which labels Kubernetes lets a worker set on itself.
package kubelabel

import (
	"slices"
	"strings"
)

// Restricted reports whether the NodeRestriction admission plugin refuses the
// label from a kubelet. One such label in a worker's config would make Talos's
// whole update fail, so these are set through the API instead.
func Restricted(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	under := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	if !prefixed || (!under("kubernetes.io") && !under("k8s.io")) {
		return false
	}
	return !under("kubelet.kubernetes.io") && !under("node.kubernetes.io") && !slices.Contains([]string{
		"kubernetes.io/hostname", "kubernetes.io/arch", "kubernetes.io/os", "topology.kubernetes.io/zone", "topology.kubernetes.io/region",
	}, key)
}
