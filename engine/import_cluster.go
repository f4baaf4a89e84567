package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"golang.org/x/sync/errgroup"

	"github.com/talwiz/talwiz/engine/internal/access"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/takeover"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
	"github.com/talwiz/talwiz/engine/spec"
)

// RunningCluster says how to reach a cluster that runs.
type RunningCluster struct {
	// Talosconfig is the path of one whose current context has the role os:admin.
	Talosconfig string
	// Nodes are addresses to ask, beside those in the talosconfig. One control plane is enough.
	Nodes []string
	// Skip names nodes that are to be left out.
	Skip []string
}

// ImportCluster writes a spec, patches and secrets that render what a running
// cluster has. It only reads from the nodes. In a folder that has its spec, it
// recovers only the secrets.
func (e *Engine) ImportCluster(ctx context.Context, from RunningCluster) (*Imported, error) {
	imported, err := e.importCluster(ctx, from)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return imported, e.public(err, "")
}

func (e *Engine) importCluster(ctx context.Context, from RunningCluster) (*Imported, error) {
	var f *spec.File
	var err error
	if e.has(spec.FileName) {
		if f, err = e.Spec(); err == nil {
			_, err = kindOf(f.Cluster.Platform)
		}
	} else {
		err = e.mustBeNew()
	}
	if err != nil {
		return nil, err
	}
	state, err := e.folder.State()
	if err != nil {
		return nil, err
	}
	client, names, err := e.readTalosconfig(from)
	if err != nil {
		return nil, err
	}
	known := map[string][]netip.Addr{}
	if f != nil {
		for _, m := range f.Cluster.Members() {
			known[m.Name] = append(known[m.Name], cmp.Or(state.Nodes[m.Name].Dial(), m.Address.IP))
		}
	}
	for _, name := range names {
		known[name] = resolveHost(ctx, name)
	}
	seen, failures := sightAll(ctx, client, known)
	if !slices.ContainsFunc(seen, isPlane) {
		return nil, noPlane(len(seen) > 0, failures)
	}
	if f != nil {
		return e.recoverSecrets(f, state, seen)
	}
	var notes spec.Problems
	if seen, err = e.sightRest(ctx, client, seen, from.Skip, &notes); err != nil {
		return nil, err
	}
	source, err := takeover.FromSightings(seen)
	if err != nil {
		return nil, err
	}
	source.Notes = append(notes, source.Notes...)
	return e.takeOver(source)
}

// readTalosconfig returns a client, and the hosts to start from.
func (e *Engine) readTalosconfig(from RunningCluster) (*talos.Client, []string, error) {
	refuse := func(fix string, err error) error {
		return spec.Problems{{Severity: spec.Error, File: from.Talosconfig, Message: err.Error(), Hint: fix}}
	}
	const fix = "name the file that talosctl uses for the cluster; talosctl config context NAME chooses among several"
	text, err := workspace.Folder{}.Read(from.Talosconfig)
	if err != nil {
		return nil, nil, refuse(fix, cmp.Or(errors.Unwrap(err), err))
	}
	admin, endpoints, err := access.ReadTalosconfig(text)
	if err != nil {
		return nil, nil, refuse(fix, err)
	}
	ca, certificate, err := admin.TLS()
	if err != nil {
		return nil, nil, refuse(fix, errors.New("its certificates are damaged"))
	}
	if end, ok := access.Expiry(admin.Certificate); ok && time.Now().After(end) {
		return nil, nil, refuse("make a new one from the cluster's secrets, with talosctl gen config --with-secrets", fmt.Errorf("its certificate ended on %s", end.Format(time.DateOnly)))
	}
	names := slices.Concat(from.Nodes, endpoints)
	if parsed, err := clientconfig.FromBytes(yamltext.Clean(text)); err == nil {
		names = append(names, parsed.Contexts[parsed.Context].Nodes...)
	}
	// talosctl gen config writes loopback until it is told better.
	names = slices.DeleteFunc(names, func(name string) bool { return name == "127.0.0.1" })
	if len(names) == 0 && !e.has(spec.FileName) {
		return nil, nil, refuse("give the address of a control plane with --nodes", errors.New("it names no node"))
	}
	return talos.New(e.dialer, ca, certificate), names, nil
}

func resolveHost(ctx context.Context, name string) []netip.Addr {
	if host, _, err := net.SplitHostPort(strings.TrimPrefix(name, "https://")); err == nil {
		name = host
	}
	if ip, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{ip}
	}
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	for i := range found {
		found[i] = found[i].Unmap()
	}
	return found
}

func isPlane(s takeover.Sighting) bool { return s.Config.Provider.Machine().Type().IsControlPlane() }

func noPlane(workers bool, failures map[string]error) error {
	if workers || len(failures) == 0 {
		return hint.Errorf("give the address of one with --nodes", "no control plane answered, and only they hold the cluster's secrets")
	}
	name := slices.Min(slices.Collect(maps.Keys(failures)))
	fix := cmp.Or(hint.Of(failures[name]), "check that  talosctl version  reaches it on port 50000, or give another control plane with --nodes")
	return hint.Errorf(fix, "%s: %w", name, failures[name])
}

// sightAll asks each named machine at the first of its addresses that answers.
func sightAll(ctx context.Context, client *talos.Client, addresses map[string][]netip.Addr) (seen []takeover.Sighting, failures map[string]error) {
	names := slices.Sorted(maps.Keys(addresses))
	all, errs := make([]takeover.Sighting, len(names)), make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(32)
	for i, name := range names {
		group.Go(func() error {
			errs[i] = errors.New("it has no address")
			for _, ip := range addresses[name] {
				if all[i], errs[i] = sight(ctx, client, ip); errs[i] == nil {
					break
				}
			}
			return nil
		})
	}
	_ = group.Wait()
	failures = map[string]error{}
	for i, name := range names {
		if errs[i] != nil {
			failures[name] = errs[i]
		} else {
			seen = append(seen, all[i])
		}
	}
	return seen, failures
}

func sight(ctx context.Context, client *talos.Client, ip netip.Addr) (s takeover.Sighting, _ error) {
	s.Address = ip
	err := client.Call(ctx, ip, 2*patience, func(ctx context.Context, n *talos.Node) (err error) {
		if s.Config, err = n.Config(ctx); talos.Rejected(err) {
			return hint.Errorf("use a talosconfig with the role os:admin", "%w", err)
		} else if err != nil {
			return err
		} else if s.Config.Provider == nil {
			return hint.Errorf("install a newer talwiz", "it has a config that this talwiz cannot read")
		}
		var errs [7]error
		s.Hostname, errs[0] = n.Hostname(ctx)
		s.Version, errs[1] = n.Version(ctx)
		s.Hardware, errs[2] = n.Hardware(ctx)
		s.Schematic, s.Extensions, errs[3] = n.Extensions(ctx)
		s.Addresses, errs[4] = n.Addresses(ctx)
		s.Gateways, errs[5] = n.Gateways(ctx)
		s.Nameservers, errs[6] = n.Nameservers(ctx)
		return cmp.Or(errs[:]...)
	})
	if errors.Is(err, talos.ErrForeign) {
		err = hint.Errorf("choose its context with talosctl config context NAME", "it is not of the talosconfig's cluster")
	}
	return s, err
}

// sightRest finds every node from those that answered. Kubernetes knows them
// all; Talos knows them only if discovery is on, and for a while those that left.
func (e *Engine) sightRest(ctx context.Context, client *talos.Client, first []takeover.Sighting, skip []string, notes *spec.Problems) ([]takeover.Sighting, error) {
	plane := first[slices.IndexFunc(first, isPlane)]
	members, err := e.kubernetesNodes(ctx, first)
	if err != nil {
		notes.Warn("", "see that none is missing from "+spec.FileName, "Kubernetes did not list its nodes, so these are the ones that Talos knows: %v", err)
		if err := client.Call(ctx, plane.Address, patience, func(ctx context.Context, n *talos.Node) (err error) {
			members, err = n.Peers(ctx)
			return err
		}); err != nil {
			return nil, err
		}
	}
	addresses, vips := map[string][]netip.Addr{}, []netip.Addr{}
	for name, list := range members {
		if addresses[render.NodeName(name)] = list; name != render.NodeName(name) {
			notes.Warn("", "drain it yourself before an upgrade or a removal", "Kubernetes calls a node %s, and talwiz can only call it %s", name, render.NodeName(name))
		}
	}
	for _, s := range first {
		name := render.NodeName(s.Hostname)
		addresses[name] = append(addresses[name], s.Address)
		for _, l := range render.LinksOf(s.Config.Provider) {
			vips = append(vips, l.VIP)
		}
	}
	for name, list := range addresses {
		if addresses[name] = slices.DeleteFunc(list, func(ip netip.Addr) bool { return slices.Contains(vips, ip) }); slices.Contains(skip, name) {
			delete(addresses, name)
			notes.Warn("", "remove it from the cluster, or add it to "+spec.FileName, "%s is left out", name)
		}
	}
	seen, failures := sightAll(ctx, client, addresses)
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		errs = append(errs, fmt.Errorf("%s: %w", name, failures[name]))
	}
	slices.SortFunc(seen, func(a, b takeover.Sighting) int { return cmp.Compare(a.Hostname, b.Hostname) })
	switch seen = slices.CompactFunc(seen, func(a, b takeover.Sighting) bool { return a.Hostname == b.Hostname }); {
	case errs != nil:
		return nil, hint.Errorf("bring each back, give another address for it with --nodes, or leave it out with --skip NAME; nothing was written", "%w", errors.Join(errs...))
	case !slices.ContainsFunc(seen, isPlane):
		return nil, noPlane(true, nil)
	}
	return seen, nil
}

func (e *Engine) kubernetesNodes(ctx context.Context, seen []takeover.Sighting) (map[string][]netip.Addr, error) {
	s, err := secretsOf(seen)
	if err != nil {
		return nil, err
	}
	c := &cluster{Engine: e}
	if err := c.use(s); err != nil {
		return nil, err
	}
	var endpoints []spec.Endpoint
	for _, v := range seen {
		if cluster := v.Config.Provider.Cluster(); isPlane(v) {
			own := "https://" + netip.AddrPortFrom(v.Address, uint16(cluster.LocalAPIServerPort())).String()
			endpoints = append(endpoints, spec.Endpoint(own), render.EndpointOf(cluster.Endpoint()))
		}
	}
	api, err := c.kube.Any(ctx, patience, endpoints...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	nodes, err := api.Nodes(ctx)
	members := map[string][]netip.Addr{}
	for name, n := range nodes {
		members[name] = n.Addresses()
	}
	return members, err
}
