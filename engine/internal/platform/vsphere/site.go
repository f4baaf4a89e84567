package vsphere

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

const defaultCredentials = "GOVC"

// The facts that the state file keeps of a node. They lead to its VM once the spec no longer does.
const (
	factURL         = "vcenter"
	factFingerprint = "fingerprint"
	factCredentials = "credentialsEnv"
	factDatastore   = "datastore"
)

// site is a vCenter, and how to get in.
type site struct {
	url         spec.VSphereURL
	pin         spec.Fingerprint
	credentials string
}

func (s site) host() string { return strings.TrimPrefix(string(s.url), "https://") }

// with lets a pool or node override a site. A pin belongs to its URL, so it is not handed on to another.
func (s site) with(over spec.VSphere) site {
	if over.URL != "" && over.URL != s.url {
		s.url, s.pin = over.URL, ""
	}
	s.pin, s.credentials = cmp.Or(over.Fingerprint, s.pin), cmp.Or(over.CredentialsEnv, s.credentials, defaultCredentials)
	return s
}

func mainSite(c *spec.Cluster) site { return site{}.with(c.VSphere) }

// levels visits each pool and node with its site, and with where that site's pin belongs.
func levels(c *spec.Cluster, visit func(node string, s site, block string)) {
	top := mainSite(c)
	for _, pool := range c.Pools {
		s, block := top.with(pool.VSphere), ""
		if s.url != top.url || s.pin != top.pin {
			block = "pool " + pool.Name
		}
		if len(pool.Nodes) == 0 {
			visit("", s, block)
		}
		for _, node := range pool.Nodes {
			if own := s.with(node.VSphere); own.url != s.url || own.pin != s.pin {
				visit(node.Name, own, "node "+node.Name)
			} else {
				visit(node.Name, own, block)
			}
		}
	}
}

func siteOf(c *spec.Cluster, m spec.Member) (found site) {
	levels(c, func(node string, s site, _ string) {
		if node == m.Name {
			found = s
		}
	})
	return found
}

// sitesOf lists those of the spec's pools and nodes.
func sitesOf(c *spec.Cluster) (sites []site) {
	levels(c, func(_ string, s site, _ string) {
		if s.url != "" && !slices.Contains(sites, s) {
			sites = append(sites, s)
		}
	})
	return sites
}

// blockOf says where a site's fingerprint is written. Empty is the top-level vsphere block.
func blockOf(c *spec.Cluster, wanted site) string {
	if top := mainSite(c); wanted.url == top.url && wanted.pin == top.pin {
		return ""
	}
	var blocks []string
	levels(c, func(_ string, s site, block string) {
		if s == wanted && !slices.Contains(blocks, block) {
			blocks = append(blocks, block)
		}
	})
	return cmp.Or(strings.Join(blocks, " and "), fmt.Sprintf("a pool with  url: %s  (it needs no nodes)", wanted.url))
}

func remembered(c *platform.Cluster, node string) site {
	facts := c.Remembered[node].Facts
	return site{spec.VSphereURL(facts[factURL]), spec.Fingerprint(facts[factFingerprint]), cmp.Or(facts[factCredentials], defaultCredentials)}
}

func (s site) facts(datastore string) map[string]string {
	facts := map[string]string{factURL: string(s.url), factDatastore: datastore}
	if s.pin != "" {
		facts[factFingerprint] = string(s.pin)
	}
	if s.credentials != defaultCredentials {
		facts[factCredentials] = s.credentials
	}
	return facts
}

// vcenterFor gives the vCenter of a resource that Design or Observe listed.
func (d *driver) vcenterFor(c *platform.Cluster, r platform.Resource) (*vcenter, error) {
	host, node := r.Value(fieldVCenter), ""
	if r.Kind == plan.KindMachine {
		node = r.Name
	}
	if v := d.vcenterAt(c, host, node); v != nil {
		return v, nil
	}
	return nil, fmt.Errorf("%s %s is on vCenter %s, which %s does not name", r.Kind, r.Name, host, spec.FileName)
}

// vcenterAt gives the vCenter on a host, or nil. Of several logins there, it takes the node's own, if a node is named.
func (d *driver) vcenterAt(c *platform.Cluster, host, node string) *vcenter {
	if v := d.recall(c, node); v != nil {
		return v.vcenter
	}
	sites := sitesOf(&c.Spec)
	if n := c.Node(node); n != nil {
		sites = slices.Insert(sites, 0, siteOf(&c.Spec, n.Member))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Remembered)) {
		sites = append(sites, remembered(c, name))
	}
	if i := slices.IndexFunc(sites, func(s site) bool { return s.url != "" && s.host() == host }); i >= 0 {
		return d.vcenter(sites[i])
	}
	return nil
}
