package wizard

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/text"
)

func vsphere() platform {
	return platform{
		steps: func(f *Flow) []step {
			network := f.networkSteps()
			network[0].page = f.vsphereNetworkPage
			return slices.Concat(
				f.connectSteps(),
				[]step{
					{stage: "Hosts", page: f.vspherePlacePage},
					{stage: "Hosts", page: f.vsphereStoragePage, done: f.vsphereDone},
					f.sizeStep(),
				},
				network, f.nodeSteps(), f.extrasSteps(),
			)
		},
		setup: "No user yet? Make talwiz@vsphere.local in vCenter, and give it this role:",
		server: &server{
			path: "vsphere.url", example: "https://vcenter.example.com", help: "Your vCenter, as you open it in a browser.",
			url:       func(c *spec.Cluster) value { return parsed(&c.VSphere.URL) },
			pin:       func(c *spec.Cluster) *spec.Fingerprint { return &c.VSphere.Fingerprint },
			compareAt: "the Machine SSL certificate under Administration › Certificate Management",
		},
		summary: func(c *spec.Cluster) [][]string {
			datastores := strings.Join(c.VSphere.Datastores, ", ")
			return [][]string{{"Datacenter", c.VSphere.Datacenter}, {"Datastores", datastores}, {"Port group", c.VSphere.PortGroup}}
		},
	}
}

func onlineHosts(pool status.ResourcePool) []status.Host {
	return slices.DeleteFunc(slices.Clone(pool.Hosts), func(h status.Host) bool { return !h.Online })
}

// vspherePlace keeps the answers that the inventory bears out, and offers the
// chosen pool's hosts to the shared pages. Pools with the most hosts come first.
func (f *Flow) vspherePlace() status.Datacenter {
	v, all := &f.cluster.VSphere, f.inventory.Datacenters
	dc := all[max(slices.IndexFunc(all, func(dc status.Datacenter) bool { return dc.Name == v.Datacenter }), 0)]
	dc.Pools = slices.SortedStableFunc(slices.Values(dc.Pools), func(a, b status.ResourcePool) int { return len(onlineHosts(b)) - len(onlineHosts(a)) })
	pool := dc.Pools[max(slices.IndexFunc(dc.Pools, func(p status.ResourcePool) bool { return p.Path == v.ResourcePool }), 0)]
	v.Datacenter, v.ResourcePool, f.inventory.Hosts = dc.Name, pool.Path, pool.Hosts
	if !slices.Contains(dc.Folders, v.Folder) {
		v.Folder = ""
	}
	return dc
}

func (f *Flow) vspherePlacePage() form.Page {
	v, dc := &f.cluster.VSphere, f.vspherePlace()
	moved := func() {
		f.vspherePlace()
		f.hosts, f.hostsChosen = nil, false
		clear(f.placedByHand)
		for node := range nodesOf(&f.cluster) {
			node.Host = ""
		}
	}
	var datacenters, pools []form.Option
	for _, each := range f.inventory.Datacenters {
		datacenters = append(datacenters, form.Option{Value: each.Name})
	}
	for _, pool := range dc.Pools {
		var free spec.Size
		for _, h := range onlineHosts(pool) {
			free += h.MemoryFree
		}
		detail := text.Count(len(onlineHosts(pool)), "host") + "\t" + free.Rounded() + " of memory free"
		pools = append(pools, form.Option{Value: pool.Path, Label: pool.Name, Detail: detail})
	}
	folders := []form.Option{{Label: "none", Detail: "at the top of " + dc.Name}}
	for _, folder := range dc.Folders {
		folders = append(folders, form.Option{Value: folder})
	}
	hosts := f.hostsQuestion()
	if f.mayNotSetRules() {
		hosts.Note = strings.TrimSpace(hosts.Note + "\n! This user may not make DRS rules, so control planes may end up on one host.")
	}
	anyHost := hosts.Check
	hosts.Check = func(answer string) error {
		switch err := anyHost(answer); {
		case err != nil:
			return err
		case len(f.vsphereDatastores()) == 0:
			return form.Refusal{Message: "these hosts have no datastore in use", Fix: "tick other hosts, or check that the user may see the datastores"}
		case len(f.vspherePortGroups()) == 0:
			return form.Refusal{Message: "no port group is on all of these hosts", Fix: "tick fewer hosts, or check that the user may see the networks"}
		}
		return nil
	}
	return form.Page{Title: "Where the VMs run", Intro: "Connected to " + f.inventory.Version + ".", Questions: []form.Question{
		f.bind("vsphere.datacenter", verbatim(&v.Datacenter), form.Question{Title: "Datacenter", Options: datacenters, Changed: moved}),
		f.bind("vsphere.resourcePool", verbatim(&v.ResourcePool), form.Question{
			Title: "Resource pool", Help: "A cluster, a lone host, or a resource pool in one.", Options: pools, Changed: moved,
		}),
		hosts,
		f.bind("vsphere.folder", verbatim(&v.Folder), form.Question{Title: "Folder", Help: "For the VMs and the Talos template.", Options: folders}),
	}}
}

// datastore is one that some of the chosen hosts have.
type datastore struct {
	status.Storage
	hosts []string
}

// vsphereDatastores lists those on the most hosts first, then the roomiest.
func (f *Flow) vsphereDatastores() (all []datastore) {
	for _, h := range f.chosenHosts() {
		for _, s := range h.Storages {
			i := slices.IndexFunc(all, func(d datastore) bool { return d.Name == s.Name })
			if i < 0 {
				i, all = len(all), append(all, datastore{Storage: s})
			}
			all[i].hosts = append(all[i].hosts, h.Name)
		}
	}
	slices.SortStableFunc(all, func(a, b datastore) int { return cmp.Or(len(b.hosts)-len(a.hosts), cmp.Compare(b.Free, a.Free)) })
	return all
}

// vspherePortGroups lists those that every chosen host has: first those with guests on them, then vSphere's usual one.
func (f *Flow) vspherePortGroups() (all []status.Network) {
	for _, same := range f.sharedNetworks() {
		all = append(all, same[0])
	}
	rank := func(n status.Network) int {
		return slices.Index([]bool{n.Subnet.IsValid(), n.Name == "VM Network", true}, true)
	}
	slices.SortStableFunc(all, func(a, b status.Network) int { return rank(a) - rank(b) })
	return all
}

// hostWithoutDatastore names a chosen host that has none of the ticked datastores, or is empty.
func (f *Flow) hostWithoutDatastore() string {
	for _, h := range f.chosenHosts() {
		if !slices.ContainsFunc(h.Storages, func(s status.Storage) bool { return slices.Contains(f.cluster.VSphere.Datastores, s.Name) }) {
			return h.Name
		}
	}
	return ""
}

func (f *Flow) vsphereStoragePage() form.Page {
	v, datastores, networks := &f.cluster.VSphere, f.vsphereDatastores(), f.vspherePortGroups()
	var stores, groups []form.Option
	for _, d := range datastores {
		detail := fmt.Sprintf("%s\t%s\t%d of %d", d.Free.Rounded(), d.Type, len(d.hosts), len(f.chosenHosts()))
		stores = append(stores, form.Option{Value: d.Name, Detail: detail})
	}
	for _, n := range networks {
		groups = append(groups, form.Option{Value: n.Name, Detail: n.Comment + "\t" + parsed(&n.Subnet).get()})
	}
	offered := func(options []form.Option, name string) bool {
		return slices.ContainsFunc(options, func(o form.Option) bool { return o.Value == name })
	}
	// What was ticked for other hosts gives way to the fewest datastores that serve these.
	if v.Datastores == nil || slices.ContainsFunc(v.Datastores, func(name string) bool { return !offered(stores, name) }) {
		v.Datastores = []string{}
		for _, d := range datastores {
			if slices.Contains(d.hosts, f.hostWithoutDatastore()) {
				v.Datastores = append(v.Datastores, d.Name)
			}
		}
	}
	if !offered(groups, v.PortGroup) && len(groups) > 0 {
		v.PortGroup = groups[0].Value
	}
	return form.Page{Title: "Storage and port group", Questions: []form.Question{
		{
			Title: "Datastores", Help: "The VMs are spread over those that you tick. etcd needs fast writes.",
			Header: "name\tfree\ttype\thosts", Options: stores, Values: &v.Datastores,
			Changed: func() { v.Datastores = append([]string{}, v.Datastores...) }, // none ticked is not none asked
			Check: func(string) error {
				if host := f.hostWithoutDatastore(); host != "" {
					return form.Refusal{
						Message: "none of the ticked datastores is on " + host,
						Fix:     "press space on one that is, or go back and untick that host",
					}
				}
				return nil
			},
		},
		f.bind("vsphere.provisioning", verbatim(&v.Provisioning), form.Question{Title: "Disks", Options: []form.Option{
			{Label: "thin", Detail: "take space as it is used"},
			{Value: string(spec.Thick), Detail: "reserve all of it now"},
			{Value: string(spec.Eager), Detail: "reserve and zero it now, which is slow"},
		}}),
		f.bind("vsphere.portGroup", verbatim(&v.PortGroup), form.Question{
			Title: "Port group", Help: "This computer must be able to reach the nodes on it.", Options: groups,
		}),
	}}
}

func (f *Flow) mayNotSetRules() bool {
	return slices.ContainsFunc(f.inventory.Problems, func(p spec.Problem) bool { return p.Path == "vsphere.antiAffinity" })
}

func (f *Flow) vsphereDone() error {
	v := &f.cluster.VSphere
	if v.Hosts = nil; len(f.chosenHosts()) < len(f.inventory.Hosts) { // later nodes keep to them too
		for _, h := range f.chosenHosts() {
			v.Hosts = append(v.Hosts, h.Name)
		}
	}
	if v.AntiAffinity = nil; f.mayNotSetRules() {
		v.AntiAffinity = new(false)
	}
	networks := f.vspherePortGroups()
	guess := networks[slices.IndexFunc(networks, func(n status.Network) bool { return n.Name == v.PortGroup })]
	guess.Name = "the VMs on " + guess.Name
	if server, _ := netip.ParseAddr(spec.Endpoint(v.URL).Host()); !guess.Subnet.IsValid() && server.Is4() {
		guess.Name, guess.Subnet = "vCenter's own address", netip.PrefixFrom(server, 24).Masked()
	}
	var nameservers []netip.Addr
	if guess.Subnet.IsValid() {
		guess.Gateway = guess.Subnet.Addr().Next()
		nameservers = append(nameservers, guess.Gateway)
	}
	f.suggestNetwork(guess, nameservers)
	f.arrange()
	return nil
}

// vsphereNetworkPage asks for no VLAN, which is the port group's business.
func (f *Flow) vsphereNetworkPage() form.Page {
	page := f.networkPage()
	page.Questions = slices.DeleteFunc(page.Questions, func(q form.Question) bool { return q.Title == "VLAN" })
	if page.Intro = "vCenter cannot tell which subnet " + f.cluster.VSphere.PortGroup + " leads to."; f.offered.Subnet.IsValid() {
		page.Intro += " These are guesses from " + f.offered.Name + ", so check them."
	}
	return page
}
