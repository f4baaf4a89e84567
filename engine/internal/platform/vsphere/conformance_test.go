package vsphere

import (
	"errors"
	"sync"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/platform/platformtest"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

const header = `version: 1
name: corp
platform: vsphere
vsphere: {url: "https://192.0.2.5", datacenter: DC0, resourcePool: DC0_C0, datastores: [LocalDS_0, LocalDS_1], portGroup: VM Network}
network: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, vip: 192.0.2.10}
pools:
`

const single = header + `
  - {name: cp, role: controlplane, nodes: [{name: cp-1, address: 192.0.2.11}]}
`

// pair has two control planes, so that it has a DRS rule.
const pair = header + `
  - name: cp
    role: controlplane
    dataDisks: [{name: storage, size: 30GiB}]
    nodes: [{name: cp-1, address: 192.0.2.11, host: DC0_C0_H1}, {name: cp-2, address: dhcp}]
`

func grow(c *spec.Cluster) {
	pool := &c.Pools[0]
	pool.CPU, pool.Memory, pool.Disk = 4, 6*spec.GiB, 25*spec.GiB
	pool.VSphere.PortGroup, pool.VSphere.ExtraPortGroups = "DC0_DVPG0", []string{"VM Network"}
	pool.DataDisks = []spec.DataDisk{{Name: "logs", Size: 40 * spec.GiB}, {Name: "storage", Size: 40 * spec.GiB}}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	platformtest.Suite{Kind: Kind(), Spec: pair, Grow: grow}.Run(t)
}

// With delays, a task outlives the call that began it, and so the reply that was lost.
func TestSlowTasksWithLostReplies(t *testing.T) {
	t.Parallel()
	var seen sync.Map
	r := platformtest.Start(t, Kind(), lab.Options{Speed: 200, After: func(call lab.Call) error {
		if _, again := seen.LoadOrStore(call.Method, true); again || call.Service != "vsphere" {
			return nil
		}
		return errors.New("lost")
	}}, pair)
	r.Converge()
	r.Booted()
	grow(&r.Spec)
	run := r.Converge()
	const template, vms, rule = 1, 2, 1
	if n := r.Lab.Report().Resources; n != template+vms+rule || len(run.Driver.(*driver).recall(run.Cluster, "cp-1").disks()) != 3 {
		t.Errorf("there are %d resources, or cp-1 has not 3 disks", n)
	}
	r.Must(run.Destroy(t.Context()))
	if n := r.Lab.Report().Resources; n != template {
		t.Errorf("destroy left %d resources", n)
	}
}
