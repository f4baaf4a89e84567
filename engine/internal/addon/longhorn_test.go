package addon

import "testing"

func TestLonghornTakesADataDiskOfItsName(t *testing.T) {
	const disk = ", dataDisks: [{name: longhorn, size: 50GiB}]"
	for _, c := range []struct{ schedule, plane, worker, want string }{
		{"false", "", disk, "/var/mnt/longhorn"},
		{"true", disk, disk, "/var/mnt/longhorn"},
		{"true", "", disk, "/var/lib/longhorn"},
		{"false", disk, ", dataDisks: [{name: media, size: 50GiB}]", "/var/lib/longhorn"},
	} {
		addons, problems := read(t, "platform: proxmox\naddons: [{name: longhorn}]\nkubernetes: {scheduleOnControlPlanes: "+c.schedule+"}\npools:\n"+
			"  - {name: cp, role: controlplane, nodes: [{name: a}]"+c.plane+"}\n  - {name: w, role: worker, nodes: [{name: b}]"+c.worker+"}\n", nil)
		if problems.Failed() {
			t.Fatal(problems)
		}
		if got := addons[0].Values["defaultSettings"].(Values)["defaultDataPath"]; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
