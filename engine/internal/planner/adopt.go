package planner

import (
	"cmp"
	"errors"
	"slices"

	"github.com/talwiz/talwiz/engine/internal/cluster"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
)

// adopt brings a lost or stale state in line with what the nodes said.
func adopt(c *cluster.Cluster, w World) {
	lost := !c.State.Created && slices.ContainsFunc(w.Resources, func(r platform.Resource) bool { return !outlivesCluster(r) && !r.Erases })
	if lost {
		c.State.Created, c.State.Pins = true, c.Pins
		recoverPins(c, w)
	}
	c.State.EtcdWasHealthy = c.State.EtcdWasHealthy || len(w.quorum.Members) > 0
	for name, o := range w.live {
		c.State.EtcdWasHealthy = c.State.EtcdWasHealthy || (lost && o.hasEtcdData)
		_, registered := w.registered[name]
		_, isMember := w.quorum.Member(name)
		c.State.Edit(name, func(record *workspace.Node) {
			// A node that no run of this state set up was finished by another, if it has joined.
			if record.Installer == "" && registered && !errors.Is(o.Err, talos.ErrUnconfigured) {
				record.Configured, record.Joined = true, true
			}
			if o.answers() {
				record.Configured, record.Talos = true, o.Version
			}
			record.Configured = record.Configured || (isMember && record.Installer == "")
			// Only against this can a later edit of the spec's image be seen.
			if n := c.Want.Node(name); n != nil && record.Installer == "" && record.Joined && o.Version == string(n.Image.Version) {
				record.Installer = n.Installer()
			}
		})
	}
	c.Resolve()
}

// recoverPins reads the pins back from a control plane, so that a lost state plans no change.
func recoverPins(c *cluster.Cluster, w World) {
	pins := &c.State.Pins
	for _, m := range c.Existing() {
		o := w.live[m.Name]
		if !o.answers() || m.Role != spec.ControlPlane || o.config.Provider == nil {
			continue
		}
		cfg := o.config.Provider
		network := cfg.Cluster().Network()
		pins.Talos, pins.Kubernetes = spec.Version(o.Version), cmp.Or(spec.Version(render.VersionsOf(cfg)[kube.APIServer]), pins.Kubernetes)
		pins.Endpoint, pins.Domain = spec.Endpoint(cfg.Cluster().Endpoint().String()), network.DNSDomain()
		pins.ScheduleOnControlPlanes = cfg.Cluster().ScheduleOnControlPlanes()
		if pods, services := network.PodCIDRs(), network.ServiceCIDRs(); len(pods) == 1 && len(services) == 1 {
			pins.PodSubnet, pins.ServiceSubnet = pods[0], services[0]
		}
		if running, err := release.Find(o.Version); err == nil {
			pins.Contract = spec.Version(render.ContractOf(cfg, running))
		}
		return
	}
}
