package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/talwiz/talwiz/engine/internal/health"
	"github.com/talwiz/talwiz/engine/internal/kube"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

// observation is what a node said to a plan. Err is set if it did not answer as one of ours.
type observation struct {
	health.Sample
	config            talos.Config
	schematic, bootID string
	extensions        []string
	hasEtcdData       bool
}

func (o observation) answers() bool { return o.Err == nil && o.Version != "" }

func find(resources []platform.Resource, kind, name string) *platform.Resource {
	if i := slices.IndexFunc(resources, func(r platform.Resource) bool { return r.Kind == kind && r.Name == name }); i >= 0 {
		return &resources[i]
	}
	return nil
}

// observe asks the platform what the cluster owns, and brings the state's record of each machine in line.
func (p *planner) observe(ctx context.Context) (err error) {
	p.resolve()
	if p.driver, err = p.connect(p.kind, p.want.Spec, p.secrets, p.talos); err != nil {
		return err
	}
	if p.observed, err = p.driver.Observe(ctx, p.want); err != nil {
		return err
	}
	clear(p.state.Assigned)
	for _, r := range p.observed {
		if r.Address.IsValid() {
			p.state.Assigned[r.Key()] = r.Address
		}
		if r.Kind != plan.KindMachine {
			continue
		}
		if other := r.Machine.Cluster; other != "" && other != p.file.Cluster.Name {
			return p.copiedFolder(other)
		}
		p.edit(r.Name, func(record *workspace.Node) {
			if n := p.want.Node(r.Name); n != nil && record.Role == "" && r.Machine.Role == "" {
				record.Role = n.Role
			}
			record.Role = cmp.Or(r.Machine.Role, record.Role)
			noteMachine(record, r)
		})
	}
	for name, record := range p.state.Nodes {
		if find(p.observed, plan.KindMachine, name) == nil && !record.Configured {
			p.edit(name, func(record *workspace.Node) { record.Built = false })
		}
	}
	return nil
}

// noteMachine records where a machine is.
func noteMachine(record *workspace.Node, r platform.Resource) {
	m := r.Machine
	record.Built, record.Host, record.ID = true, cmp.Or(m.Host, record.Host), cmp.Or(m.ID, record.ID)
	for _, f := range r.Fields {
		written, _, _ := strings.Cut(f.Value, "/")
		if _, err := netip.ParseAddr(written); f.Name == "address" && err == nil {
			record.Address = written
		}
	}
	if m.Address.IsValid() {
		if record.Reach = m.Address.String(); record.Reach == record.Address {
			record.Reach = ""
		}
	}
}

// survey asks every node that may exist, and Kubernetes, all at once.
func (p *planner) survey(ctx context.Context) {
	t := health.Target{Members: p.existing()}
	found := make([]observation, len(t.Members))
	var wg sync.WaitGroup
	for i, m := range t.Members {
		if r := find(p.observed, plan.KindMachine, m.Name); r != nil && !r.Unreachable && !r.Machine.Running {
			found[i].Err = talos.ErrSilent
			continue
		}
		wg.Go(func() { found[i] = p.ask(ctx, m) })
	}
	if api, err := p.kube.Any(ctx, patience, t.Servers()...); err == nil {
		if p.nodes, err = api.Nodes(ctx); err == nil {
			p.api = api
		}
	}
	wg.Wait()
	p.live = map[string]observation{}
	samples := map[string]health.Sample{}
	for i, m := range t.Members {
		p.live[m.Name], samples[m.Name] = found[i], found[i].Sample
	}
	p.quorum = health.QuorumOf(t, samples)
}

// existing lists, by name, the nodes that have or had a machine.
func (c *cluster) existing() (members []health.Member) {
	for _, name := range slices.Sorted(maps.Keys(c.state.Nodes)) {
		if record := c.state.Nodes[name]; record.Built || record.Configured {
			members = append(members, c.member(name))
		}
	}
	return members
}

func (c *cluster) ask(ctx context.Context, m health.Member) (o observation) {
	if o.Sample = c.sampler().Node(ctx, m, false); o.Err != nil {
		return o
	}
	o.Err = c.talos.Call(ctx, m.Reach, patience, func(ctx context.Context, n *talos.Node) error {
		var errs [3]error
		o.config, errs[0] = n.Config(ctx)
		o.schematic, o.extensions, errs[1] = n.Extensions(ctx)
		o.bootID, errs[2] = n.BootID(ctx)
		if m.Role == spec.ControlPlane && !c.state.EtcdWasHealthy {
			o.hasEtcdData, _ = n.HasEtcdData(ctx) // bootstrap asks again, and waits for the answer
		}
		return cmp.Or(errs[:]...)
	})
	return o
}

// adopt brings a lost or stale state in line with what the nodes said.
func (p *planner) adopt() {
	lost := !p.state.Created && slices.ContainsFunc(p.observed, func(r platform.Resource) bool { return !r.Cached && r.Kept == "" && !r.Erases })
	if lost {
		p.state.Created, p.state.Pins = true, p.pins
		p.recoverPins()
	}
	p.state.EtcdWasHealthy = p.state.EtcdWasHealthy || len(p.quorum.Members) > 0
	for name, o := range p.live {
		p.state.EtcdWasHealthy = p.state.EtcdWasHealthy || (lost && o.hasEtcdData)
		_, registered := p.nodes[name]
		_, isMember := p.quorum.Member(name)
		p.edit(name, func(record *workspace.Node) {
			// A node that no run of this state set up was finished by another, if it has joined.
			if record.Installer == "" && registered && !errors.Is(o.Err, talos.ErrUnconfigured) {
				record.Configured, record.Joined = true, true
			}
			if o.answers() {
				record.Configured, record.Talos = true, o.Version
			}
			record.Configured = record.Configured || (isMember && record.Installer == "")
			// Only against this can a later edit of the spec's image be seen.
			if n := p.want.Node(name); n != nil && record.Installer == "" && record.Joined && o.Version == string(n.Image.Version) {
				record.Installer = installerOf(n)
			}
		})
	}
	p.resolve()
}

// recoverPins reads the pins back from a control plane, so that a lost state plans no change.
func (p *planner) recoverPins() {
	pins := &p.state.Pins
	for _, m := range p.existing() {
		o := p.live[m.Name]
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
