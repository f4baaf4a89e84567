package kubelabel

import "testing"

func TestRestricted(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]bool{
		"node-role.kubernetes.io/worker": true, "node-restriction.kubernetes.io/x": true, "kubernetes.io/role": true,
		"k8s.io/x": true, "topology.kubernetes.io/rack": true,
		"topology.kubernetes.io/zone": false, "kubernetes.io/hostname": false, "node.kubernetes.io/x": false, "a.kubelet.kubernetes.io/x": false,
		"gpu": false, "kubernetes.io": false, "notkubernetes.io/x": false, "cluster.x-k8s.io/x": false,
	} {
		if Restricted(key) != want {
			t.Errorf("%s: want restricted to be %t", key, want)
		}
	}
}
