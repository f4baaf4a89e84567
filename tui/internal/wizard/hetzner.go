package wizard

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/form"
)

func hetzner() platform {
	return platform{
		steps: func(f *Flow) []step {
			return slices.Concat(f.connectSteps(), []step{
				{stage: "Location", page: f.locationPage},
				{stage: "Size", page: f.serverCountPage},
				{stage: "Size", page: f.serverTypePage},
				{stage: "Network", page: f.privateNetworkPage},
				{stage: "Network", page: f.accessPage, done: func() error { return f.firstError(func(string) bool { return true }) }},
			}, f.extrasSteps())
		},
		setup: "No token yet?",
		summary: func(c *spec.Cluster) [][]string {
			return [][]string{{"Location", c.Hetzner.Location}, {"Access", string(c.Hetzner.Access)}}
		},
	}
}

// location is the chosen one, with what it sells.
func (f *Flow) location() status.Location {
	all := f.inventory.Cloud.Locations
	if i := slices.IndexFunc(all, func(l status.Location) bool { return l.Name == f.cluster.Hetzner.Location }); i >= 0 {
		return all[i]
	}
	return status.Location{}
}

func (f *Flow) price(amount float64) string {
	return fmt.Sprintf("%.2f %s", amount, f.inventory.Cloud.Currency)
}

func (f *Flow) locationPage() form.Page {
	h := &f.cluster.Hetzner
	var options []form.Option
	for _, l := range f.inventory.Cloud.Locations {
		if t := cheapest(l, 2, 4*spec.GiB); t.Name != "" {
			options = append(options, form.Option{Value: l.Name, Detail: l.City + "\t" + l.Country + "\t" + f.price(t.Price)})
			h.Location = cmp.Or(h.Location, l.Name)
		}
	}
	return form.Page{Title: "Location", Intro: "Connected to " + f.inventory.Version + ". Prices are for a month, without VAT.", Questions: []form.Question{
		f.bind("hetzner.location", verbatim(&h.Location), form.Question{
			Title: "Location", Help: "Choose one near your users.", Header: "name\tcity\t\ta node from", Options: options, Check: required("fsn1"),
		}),
	}}
}

// chosenNetwork has no name if the cluster makes its own.
func (f *Flow) chosenNetwork() status.CloudNetwork {
	all := f.inventory.Cloud.Networks
	if i := slices.IndexFunc(all, func(n status.CloudNetwork) bool { return n.Name == f.cluster.Hetzner.ExistingNetwork }); i >= 0 {
		return all[i]
	}
	return status.CloudNetwork{}
}

// suggestSubnet starts the private network's answers afresh.
func (f *Flow) suggestSubnet() {
	n := f.chosenNetwork()
	f.cluster.Hetzner.NetworkRange, f.cluster.Network.Subnet = n.Range, netip.MustParsePrefix("10.0.1.0/24")
	if len(n.Subnets) > 0 {
		f.cluster.Network.Subnet = n.Subnets[0]
	}
	f.suggestVIP()
}

// suggestVIP counts down from the subnet's tenth address, since nodes count up from its eleventh.
func (f *Flow) suggestVIP() {
	n := &f.cluster.Network
	if !n.Subnet.Addr().Is4() {
		return
	}
	all, used := spec.RangeOf(n.Subnet), f.chosenNetwork().Used
	for _, from := range []netip.Addr{plus(all.From, 10), all.To.Prev()} {
		for n.VIP = from; all.From.Next().Less(n.VIP); n.VIP = n.VIP.Prev() {
			if n.VIP.Less(all.To) && !slices.Contains(used, n.VIP) {
				return
			}
		}
	}
}

func (f *Flow) privateNetworkPage() form.Page {
	c := &f.cluster
	networks := []form.Option{{Label: "a new one", Detail: "made for this cluster, and deleted with it"}}
	for _, n := range f.inventory.Cloud.Networks {
		if n.Zone == f.location().Zone && len(n.Subnets) > 0 {
			networks = append(networks, form.Option{Value: n.Name, Detail: n.Range.String() + "; talwiz never changes it"})
		}
	}
	if !slices.ContainsFunc(networks, func(o form.Option) bool { return o.Value == c.Hetzner.ExistingNetwork }) {
		c.Hetzner.ExistingNetwork, c.Network.Subnet = "", netip.Prefix{}
	}
	if f.typed["network.subnet"] == nil && !c.Network.Subnet.IsValid() || c.Hetzner.NetworkRange != f.chosenNetwork().Range {
		f.suggestSubnet()
	}
	page := form.Page{Title: "Private network", Intro: "Nodes talk to each other only through it. The defaults suit most clusters."}
	if len(networks) > 1 {
		page.Questions = append(page.Questions, f.bind("hetzner.existingNetwork", verbatim(&c.Hetzner.ExistingNetwork), form.Question{
			Title: "Network", Options: networks, Changed: f.suggestSubnet,
		}))
	}
	subnet := form.Question{Title: "Subnet for nodes", Changed: f.suggestVIP, Check: required("10.0.1.0/24")}
	for _, s := range f.chosenNetwork().Subnets {
		subnet.Options = append(subnet.Options, form.Option{Value: s.String()})
	}
	if _, pods, services := c.HetznerRanges(); pods.IsValid() {
		subnet.Note = fmt.Sprintf("Pods get %s, and services %s.", pods, services)
	}
	page.Questions = append(page.Questions, f.bind("network.subnet", parsed(&c.Network.Subnet), subnet))
	page.Questions = append(page.Questions, f.bind("network.vip", address(&c.Network.VIP), form.Question{
		Title: vipQuestion, Help: "Where nodes reach the Kubernetes API. It moves to a healthy control plane.",
		Check: func(answer string) error {
			if slices.Contains(f.chosenNetwork().Used, c.Network.VIP) {
				return form.Refusal{Message: "something in that network has " + answer, Fix: "choose an address that nothing else uses"}
			}
			return required("10.0.1.10")(answer)
		},
	}))
	return page
}

func (f *Flow) accessPage() form.Page {
	h, at, operator := &f.cluster.Hetzner, f.location(), f.inventory.Cloud.Operator
	options := []form.Option{
		{Value: string(spec.FloatingIP), Detail: f.price(at.FloatingIP) + "\tmoves to a healthy control plane"},
		{Value: string(spec.PublicIP), Detail: "free\tthe first control plane's own address"},
		{Value: string(spec.LoadBalancer), Detail: f.price(at.LoadBalancer) + "\topen to everyone: no firewall covers it"},
	}
	if h.ExistingNetwork != "" {
		options = append(options, form.Option{Value: string(spec.Private), Detail: "free\tthe VIP, through your own VPN"})
	}
	if h.Access == "" && f.count(spec.ControlPlane) == 1 {
		h.Access = spec.PublicIP
	}
	h.Access = cmp.Or(h.Access, spec.FloatingIP)
	allow := form.Question{Title: "Who may connect", Help: "Addresses or subnets, with commas between them.", Check: required("auto, or 198.51.100.0/24")}
	if operator.IsValid() {
		allow.Help += " auto follows this computer, now " + operator.String() + "."
		if f.typed["hetzner.allow"] == nil && h.Allow == nil {
			h.Allow = []spec.Source{spec.Auto}
		}
	} else if len(h.Allow) == 0 || slices.Contains(h.Allow, spec.Auto) { // with a written list, nobody was asked
		allow.Note = "! This computer's public address could not be found, so write it out."
	}
	sources := list(&h.Allow, func(s spec.Source) string { return string(s) }, func(word string) (s spec.Source, err error) {
		err = s.UnmarshalText([]byte(word))
		return s, err
	})
	access := form.Question{Title: "The Kubernetes API's address", Options: options, Note: f.monthly()}
	access.Changed = func() {
		h.OpenLoadBalancer = nil
		if h.Access == spec.LoadBalancer { // its option says who can reach it
			h.OpenLoadBalancer = new(true)
		}
	}
	return form.Page{Title: "Access", Intro: "A firewall closes all but the Talos and Kubernetes APIs, from the first boot.", Questions: []form.Question{
		f.bind("hetzner.access", verbatim(&h.Access), access),
		f.bind("hetzner.allow", sources, allow),
	}}
}
