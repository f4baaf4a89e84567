package hetzner

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// entry is an item of the catalogue, which no client can change.
type entry[V any] struct {
	object
	view V
}

func stock[V any](t *table[*entry[V]], id int64, name string, view V) {
	t.items = append(t.items, &entry[V]{object{id: id, name: name}, view})
}

func serveEntries[V any](c *Cloud, t *table[*entry[V]], kind string) {
	t.kind, t.sorts, t.show = kind, "id name", func(e *entry[V]) any { return e.view }
	t.serveReads(c)
}

func (c *Cloud) serveCatalog() {
	serveEntries(c, &c.locations, "location")
	serveEntries(c, &c.serverTypes, "server_type")
	serveEntries(c, &c.balancerTypes, "load_balancer_type")
	serveEntries(c, &c.isos, "iso")
	c.serverTypes.show = func(e *entry[schema.ServerType]) any { return c.showServerType(e.view) }
	c.isos.facts = func(e *entry[schema.ISO]) map[string]string {
		return map[string]string{"architecture": *e.view.Architecture}
	}
	c.routes["GET /pricing"] = c.pricing

	for i, l := range []schema.Location{
		{Name: "fsn1", City: "Falkenstein", Country: "DE", NetworkZone: "eu-central", Latitude: 50.48, Longitude: 12.37},
		{Name: "nbg1", City: "Nuremberg", Country: "DE", NetworkZone: "eu-central", Latitude: 49.45, Longitude: 11.08},
		{Name: "hel1", City: "Helsinki", Country: "FI", NetworkZone: "eu-central", Latitude: 60.17, Longitude: 24.94},
		{Name: "ash", City: "Ashburn, VA", Country: "US", NetworkZone: "us-east", Latitude: 39.05, Longitude: -77.49},
		{Name: "hil", City: "Hillsboro, OR", Country: "US", NetworkZone: "us-west", Latitude: 45.54, Longitude: -122.95},
		{Name: "sin", City: "Singapore", Country: "SG", NetworkZone: "ap-southeast", Latitude: 1.28, Longitude: 103.83},
	} {
		l.ID, l.Description = int64(i+1), l.City
		stock(&c.locations, l.ID, l.Name, l)
	}
	c.stockServerTypes()
	stock(&c.balancerTypes, 1, "lb11", schema.LoadBalancerType{
		ID: 1, Name: "lb11", Description: "LB11", MaxConnections: 10000, MaxServices: 5, MaxTargets: 25, MaxAssignedCertificates: 10,
		Prices: list(c.locations.items, func(l *entry[schema.Location]) schema.PricingLoadBalancerTypePrice {
			return schema.PricingLoadBalancerTypePrice(rent(l.name, 7.49))
		}),
	})
	for i, arch := range []string{"arm", "x86"} {
		iso := schema.ISO{
			ID: int64(125126 + i), Name: "hcloud-v1-12-6." + talosArch(arch) + ".iso", Description: "Talos Linux " + isoVersion,
			Type: "public", Architecture: &arch,
		}
		stock(&c.isos, iso.ID, iso.Name, iso)
	}
}

func talosArch(arch string) string { return map[string]string{"x86": "amd64", "arm": "arm64"}[arch] }

func (c *Cloud) stockServerTypes() {
	const eu, us = "fsn1 nbg1 hel1 ", "ash hil "
	type size struct {
		name                string
		cores, memory, disk int
		monthly             float64
	}
	for _, family := range []struct {
		arch, cpu, category string
		sold, withdrawn     string
		sizes               []size
	}{
		{"x86", "shared", "regular_purpose", us, eu, []size{
			{"cpx11", 2, 2, 40, 17.49}, {"cpx21", 3, 4, 80, 31.99}, {"cpx31", 4, 8, 160, 62.49}, {"cpx41", 8, 16, 240, 120.49},
		}},
		{"arm", "shared", "cost_optimized", eu, "", []size{
			{"cax11", 2, 4, 40, 5.99}, {"cax21", 4, 8, 80, 10.49}, {"cax31", 8, 16, 160, 20.99}, {"cax41", 16, 32, 320, 40.99},
		}},
		{"x86", "dedicated", "general_purpose", eu + us + "sin", "", []size{
			{"ccx13", 2, 8, 80, 42.99}, {"ccx23", 4, 16, 160, 85.99}, {"ccx33", 8, 32, 240, 138.49},
			{"ccx43", 16, 64, 360, 275.99}, {"ccx53", 32, 128, 600, 533.49},
		}},
		{"x86", "shared", "regular_purpose", eu + "sin", "", []size{
			{"cpx12", 1, 2, 40, 11.49}, {"cpx22", 2, 4, 80, 19.49}, {"cpx32", 4, 8, 160, 35.49},
			{"cpx42", 8, 16, 320, 69.49}, {"cpx52", 12, 24, 480, 100.49}, {"cpx62", 16, 32, 640, 129.99},
		}},
		{"x86", "shared", "cost_optimized", eu, "", []size{
			{"cx23", 2, 4, 40, 5.49}, {"cx33", 4, 8, 80, 8.49}, {"cx43", 8, 16, 160, 15.99}, {"cx53", 16, 32, 320, 29.49},
		}},
	} {
		for _, s := range family.sizes {
			t := schema.ServerType{
				ID: int64(100 + len(c.serverTypes.items)), Name: s.name, Description: strings.ToUpper(s.name), Category: family.category,
				Cores: s.cores, Memory: float32(s.memory), Disk: s.disk, StorageType: "local", CPUType: family.cpu, Architecture: family.arch,
			}
			for name := range strings.FieldsSeq(family.sold + family.withdrawn) {
				offer := schema.ServerTypeLocation{ID: c.locations.named(name).id, Name: name, Available: strings.Contains(family.sold, name)}
				if offer.Recommended = offer.Available; !offer.Available {
					offer.Deprecation = &schema.DeprecationInfo{
						Announced:        time.Date(2025, 10, 16, 0, 0, 0, 0, time.UTC),
						UnavailableAfter: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
					}
				}
				monthly := s.monthly
				if name == "sin" {
					monthly *= 1.4
				}
				t.Locations, t.Prices = append(t.Locations, offer), append(t.Prices, rent(name, monthly))
			}
			stock(&c.serverTypes, t.ID, t.Name, t)
		}
	}
}

func (c *Cloud) showServerType(t schema.ServerType) schema.ServerType {
	t.Locations = list(t.Locations, func(l schema.ServerTypeLocation) schema.ServerTypeLocation {
		if hits(c.faults.typeUnavailable, t.Name, l.Name) {
			l.Available, l.Recommended = false, false
		}
		return l
	})
	return t
}

// checkStock refuses a server type that cannot be had in a location now.
func (c *Cloud) checkStock(t schema.ServerType, location string) error {
	switch i := slices.IndexFunc(t.Locations, func(l schema.ServerTypeLocation) bool { return l.Name == location }); {
	case i < 0 || t.Locations[i].Deprecation != nil:
		return invalid("server_type", "Unsupported location for server type.")
	case c.faults.locationDisabled.On(location):
		return refuse("resource_unavailable", "server location disabled")
	case hits(c.faults.soldOut, t.Name, location) || hits(c.faults.typeUnavailable, t.Name, location):
		return refuse("resource_unavailable", "error during placement")
	}
	return nil
}

// lookUp finds the catalogue entry that a field of a request names.
func lookUp[V any](t *table[*entry[V]], field string, ref schema.IDOrName) (view V, err error) {
	e := t.find(ref)
	if e == nil {
		return view, invalid(field, "Unknown %s.", strings.ReplaceAll(t.kind, "_", " "))
	}
	return e.view, nil
}

func (c *Cloud) location(field, idOrName string) (schema.Location, error) {
	ref := schema.IDOrName{Name: idOrName}
	ref.ID, _ = strconv.ParseInt(idOrName, 10, 64) // a name is no number
	return lookUp(&c.locations, field, ref)
}
