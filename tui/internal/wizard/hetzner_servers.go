package wizard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/text"
)

// maxRentedWorkers is what a Hetzner network has room for, beside the control planes.
const maxRentedWorkers = 100 - maxControlPlanes

// cheapest finds a server type on sale with at least these sizes, an x86 one if there is any. It has no name if there is none.
func cheapest(l status.Location, cores int, memory spec.Size) (found status.ServerType) {
	for _, t := range l.ServerTypes {
		if t.Available && t.CPU >= cores && t.Memory >= memory && (found.Name == "" || t.Arch == "amd64" && found.Arch != "amd64") {
			found = t
		}
	}
	return found
}

func (f *Flow) serverType(name string) status.ServerType {
	all := f.location().ServerTypes
	if i := slices.IndexFunc(all, func(t status.ServerType) bool { return t.Name == name }); i >= 0 {
		return all[i]
	}
	return status.ServerType{}
}

// ensurePools makes sure that each role has a pool, with a type that the location sells.
func (f *Flow) ensurePools() {
	fresh, small := len(f.cluster.Pools) == 0, cheapest(f.location(), 2, 4*spec.GiB).Name
	for _, usual := range []struct {
		name, serverType string
		role             spec.Role
		count            int
	}{
		{"cp", small, spec.ControlPlane, 3},
		{"worker", cmp.Or(cheapest(f.location(), 4, 8*spec.GiB).Name, small), spec.Worker, 2},
	} {
		if f.poolIndex(usual.role) < 0 {
			f.cluster.Pools = append(f.cluster.Pools, spec.Pool{Name: usual.name, Role: usual.role})
		}
		pool := &f.cluster.Pools[f.poolIndex(usual.role)]
		if !f.serverType(pool.ServerType).Available {
			pool.ServerType = usual.serverType
		}
		if !fresh {
			usual.count = len(pool.Nodes)
		}
		f.nameServers(pool, usual.count)
	}
}

// nameServers starts each name with the cluster's, since a project's servers must all differ.
func (f *Flow) nameServers(pool *spec.Pool, count int) {
	stem := strings.TrimRight(f.cluster.Name[:min(len(f.cluster.Name), 40)], "-")
	pool.Nodes = nil
	for i := range count {
		pool.Nodes = append(pool.Nodes, spec.Node{Name: fmt.Sprintf("%s-%s-%d", stem, pool.Name, i+1)})
	}
}

// monthly says what the answers so far would cost.
func (f *Flow) monthly() string {
	members := f.cluster.Members()
	sum := map[spec.Access]float64{spec.FloatingIP: f.location().FloatingIP, spec.LoadBalancer: f.location().LoadBalancer}[f.cluster.Hetzner.Access]
	for _, m := range members {
		sum += f.serverType(m.ServerType).Price
		for _, disk := range m.DataDisks {
			sum += float64(disk.Size/spec.GiB) * f.inventory.Cloud.VolumeGiB
		}
	}
	return fmt.Sprintf("In all: %s, %s a month without VAT.", text.Count(len(members), "server"), f.price(sum))
}

func (f *Flow) serverCountPage() form.Page {
	f.ensurePools()
	resize := func(role spec.Role, n int) { f.nameServers(&f.cluster.Pools[f.poolIndex(role)], n) }
	intro := "You can add more at any time. A new Hetzner account may be allowed only a few servers."
	return form.Page{Title: "Cluster size", Intro: intro, Questions: []form.Question{
		f.bind("control planes", f.counter(spec.ControlPlane, 1, maxControlPlanes, resize), form.Question{
			Title: "Control planes", Help: "They run etcd and the Kubernetes API. With three, one can fail.",
			Note: cmp.Or(evenWarning(f.count(spec.ControlPlane)), f.monthly()),
		}),
		f.bind("workers", f.counter(spec.Worker, 0, maxRentedWorkers, resize), form.Question{
			Title: "Workers", Help: "They run your workloads. With none, the control planes do.", Note: f.monthly(),
		}),
	}}
}

func (f *Flow) serverTypePage() form.Page {
	f.ensurePools()
	page := form.Page{Title: "Server types", Intro: "On sale in " + f.location().City + " now. Prices include a public address."}
	var path string
	var pool *spec.Pool
	for i := range f.cluster.Pools {
		if len(f.cluster.Pools[i].Nodes) == 0 {
			continue
		}
		path, pool = fmt.Sprintf("pools[%d]", i), &f.cluster.Pools[i]
		q := form.Question{Title: "Workers' type", Header: "name\tcores\tmemory\tdisk\tCPU\ta month", Note: f.monthly()}
		least := spec.GiB
		if pool.Role == spec.ControlPlane {
			q.Title, least = "Control planes' type", 4*spec.GiB
		}
		for _, t := range f.location().ServerTypes {
			cpu := map[string]string{"amd64": "x86", "arm64": "Arm"}[t.Arch]
			if t.Dedicated {
				cpu += ", dedicated"
			}
			if t.Available && t.Memory >= least {
				detail := fmt.Sprintf("%d\t%s\t%s\t%s\t%s", t.CPU, t.Memory.Rounded(), t.Disk.Rounded(), cpu, f.price(t.Price))
				q.Options = append(q.Options, form.Option{Value: t.Name, Detail: detail})
			}
		}
		page.Questions = append(page.Questions, f.bind(path+".serverType", verbatim(&pool.ServerType), q))
	}
	// The last pool is the one that runs the workloads.
	page.Questions = append(page.Questions, f.bind(path+".dataDisks", dataDisks(&pool.DataDisks), form.Question{
		Title: "Data disks", Help: "Volumes for each " + pool.Name + " node. storage=100GiB is mounted at /var/mnt/storage.",
		Placeholder: "none", Note: f.monthly(),
	}))
	return page
}
