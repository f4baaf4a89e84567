package engine_test

import (
	"testing"

	"github.com/talwiz/talwiz/engine"
)

// TestASmallLifeOnEachPlatform is the quick look at the whole path. The scenarios go further.
func TestASmallLifeOnEachPlatform(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"proxmox-single", "hetzner-ha", "vsphere-sites", "metal"} {
		t.Run(name, func(t *testing.T) {
			r := start(t, name)
			f := r.File()
			for _, m := range f.Cluster.Members()[1:] {
				var err error
				f, err = f.RemoveNode(m.Name)
				r.Must(err)
			}
			r.Change(f, none)
			_, err := r.Try(t.Context(), nil, engine.Request{Op: engine.Destroy})
			r.Must(err)
			if phase, _ := r.Engine().Phase(); phase != engine.NotBuilt || len(r.Lab.Report().Violations) > 0 {
				t.Errorf("after a destroy the phase is %v, and the lab reports %+v", phase, r.Lab.Report())
			}
		})
	}
}
