package hetzner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

type switches struct {
	// These last until they are cleared.
	readOnly, tokenRevoked, maintenance, slowActions, vipFlaps *world.Switch
	soldOut, typeUnavailable, locationDisabled, noVolumeSpace  *world.Switch
	echoBroken, sshBlocked, downloadFails, ignoreShutdown      *world.Switch
	// These strike once.
	loseReply, unavailable, actionFails, networkConflict *world.Switch
}

// hits reports whether a fault names a server type, everywhere or in one location.
func hits(fault *world.Switch, serverType, location string) bool {
	return fault.On(serverType) || fault.On(serverType+"@"+location)
}

func defaultQuotas() map[string]int {
	return map[string]int{
		"servers": 100, "primary_ips": 200, "floating_ips": 10, "images": 30, "volumes": 200,
		"networks": 50, "firewalls": 50, "placement_groups": 50, "load_balancers": 20,
	}
}

func (c *Cloud) registerFaults() {
	const operation = "; OPERATION is like create_server, delete_volume or poweron"
	f := c.world.Faults
	c.faults = switches{
		readOnly:         f.Switch("read-only-token", "", "The Hetzner token can only read"),
		tokenRevoked:     f.Switch("revoked-token", "", "Hetzner no longer knows the token"),
		maintenance:      f.Switch("hetzner-maintenance", "", "Hetzner refuses every write for maintenance"),
		slowActions:      f.Switch("slow-actions", "", "Hetzner's actions finish only at their third poll"),
		vipFlaps:         f.Switch("vip-flaps", "", "The VIP moves each time Hetzner's servers are listed"),
		soldOut:          f.Switch("sold-out", "[TYPE[@LOCATION]]", "A Hetzner server type is listed as available, but cannot be ordered"),
		typeUnavailable:  f.Switch("type-unavailable", "[TYPE[@LOCATION]]", "A Hetzner server type is listed as not available"),
		locationDisabled: f.Switch("location-disabled", "[LOCATION]", "A Hetzner location takes no new servers"),
		noVolumeSpace:    f.Switch("no-volume-space", "", "Hetzner has no space left for volumes"),
		echoBroken:       f.Switch("captive-portal", "", echoHost+" answers with a web page in place of an address"),
		sshBlocked:       f.Switch("ssh-blocked", "", "The operator's network drops SSH to Hetzner's rescue system"),
		downloadFails:    f.Switch("rescue-download-fails", "", "Hetzner's rescue system cannot reach the Image Factory"),
		ignoreShutdown:   f.Switch("ignore-shutdown", "[SERVER]", "A Hetzner server ignores its power button"),
		loseReply:        f.Switch("hetzner-lose-reply", "[OPERATION]", "The next Hetzner write takes effect but is answered 504"+operation),
		unavailable:      f.Switch("hetzner-unavailable", "[OPERATION]", "The next Hetzner request is answered 503"+operation),
		actionFails:      f.Switch("action-fails", "[OPERATION]", "The next Hetzner action ends in an error"+operation),
		networkConflict:  f.Switch("network-conflict", "", "The next attachment to a Hetzner network is answered 409 conflict"),
	}
	register := func(name, arg, help string, inject func(string) error, lift func()) {
		fault := world.Fault{Name: name, Arg: arg, Help: help, Inject: func(arg string) (err error) {
			c.locked(func() { err = inject(arg) })
			return err
		}}
		if lift != nil {
			fault.Clear = func() { c.locked(lift) }
		}
		f.Register(fault)
	}
	register("quota", "[KIND:N]", "The Hetzner account may have N of a kind, as in servers:2; by default 5 servers and 8 primary IPs",
		c.limit, func() { c.quotas = defaultQuotas() })
	register("rate-limit", "[N]", "The Hetzner project has N requests left, by default none, and gains one a second", func(arg string) error {
		n, err := strconv.ParseUint(cmp.Or(arg, "0"), 10, 16)
		if err != nil {
			return fmt.Errorf("%q is not a number of requests", arg)
		}
		c.budget, c.refilled = float64(n), time.Now()
		return nil
	}, func() { c.budget = rateLimit })
	home := c.operator
	register("operator-moved", "", "Hetzner sees the operator come from "+home.Next().String(),
		func(string) error { c.operator = home.Next(); return nil }, func() { c.operator = home })
	register("delete-vm", "NODE", "Someone deletes a node's Hetzner server", c.deleteByHand, nil)
	register("foreign-server", "NAME", "Someone else has a Hetzner server of this name",
		func(name string) error { _, err := c.addStranger(name); return err }, nil)
	register("existing-network", "[NAME]", "Someone else has the Hetzner network NAME (shared): 10.0.0.0/16, subnet 10.0.1.0/24, a server at 10.0.1.2",
		c.addForeignNetwork, nil)
	register("foreign-member", "", "Someone else's server joins each Hetzner network", func(string) error { return c.eachNetwork(c.addForeignMember) }, nil)
	register("leftovers", "", "Hetzner's controllers add a load balancer, routes and a volume to each network's cluster",
		func(string) error { return c.eachNetwork(c.addLeftovers) }, nil)
	register("protect", "NAME", "Someone protects the Hetzner resources of this name from deletion", c.protect, func() {
		for _, o := range c.protectable() {
			o.protected = false
		}
	})
}

func (c *Cloud) deleteByHand(name string) error {
	s := c.servers.find(schema.IDOrName{Name: name})
	if s == nil || s.foreign {
		return fmt.Errorf("%w %q", world.ErrNoSuchMachine, name)
	}
	if s.machine != nil {
		_ = c.world.Faults.Inject("power-off", name) // so that the client is not blamed
	}
	c.removeServer(s)
	return nil
}

func (c *Cloud) limit(arg string) error {
	if arg == "" {
		c.quotas["servers"], c.quotas["primary_ips"] = 5, 8
		return nil
	}
	kind, count, _ := strings.Cut(arg, ":")
	n, err := strconv.Atoi(count)
	if _, known := c.quotas[kind]; !known || err != nil {
		return fmt.Errorf("%q is not KIND:N; the kinds are %s", arg, strings.Join(slices.Sorted(maps.Keys(c.quotas)), ", "))
	}
	c.quotas[kind] = n
	return nil
}

func bases[T resource](t *table[T]) []*object { return list(t.items, T.base) }

func (c *Cloud) protectable() []*object {
	return slices.Concat(bases(&c.servers), bases(&c.networks), bases(&c.volumes), bases(&c.primaryIPs), bases(&c.floatingIPs), bases(&c.balancers))
}

func (c *Cloud) protect(name string) error {
	err := fmt.Errorf("nothing that can be protected is named %q", name)
	for _, o := range c.protectable() {
		if o.name == name {
			o.protected, err = true, nil
		}
	}
	return err
}

func (c *Cloud) eachNetwork(do func(*network) error) error {
	networks := where(c.networks.items, func(n *network) bool { return len(n.subnets) > 0 })
	if len(networks) == 0 {
		return errors.New("there is no Hetzner network with a subnet")
	}
	return errors.Join(list(networks, do)...)
}

func (c *Cloud) addForeignNetwork(name string) error {
	n, err := c.designNetwork(schema.NetworkCreateRequest{
		Name: cmp.Or(name, "shared"), IPRange: "10.0.0.0/16",
		Subnets: []schema.NetworkSubnet{{Type: "cloud", IPRange: "10.0.1.0/24", NetworkZone: "eu-central"}},
	})
	if err != nil {
		return err
	}
	n.foreign = true
	c.networks.add(c, n)
	return c.joinStranger(n, "10.0.1.2")
}

func (c *Cloud) addForeignMember(n *network) error { return c.joinStranger(n, "") }

func (c *Cloud) joinStranger(n *network, ip string) error {
	s, err := c.addStranger(fmt.Sprint("neighbour-", c.serial))
	if err != nil {
		return err
	}
	s.location = *c.firstIn(n.subnets[0].zone)
	m, err := c.newMember(n, &s.object, s.location, attachment{IP: ip})
	if err == nil {
		m.join()
	}
	return err
}

// addLeftovers does what the cloud controller and the CSI driver do for a
// Service and a claim. Nothing they make carries the cluster's labels.
func (c *Cloud) addLeftovers(n *network) error {
	uid := uuid.NewString()
	_, err := c.addBalancer(balancerOrder{LoadBalancerCreateRequest: schema.LoadBalancerCreateRequest{
		Name: "a" + strings.ReplaceAll(uid, "-", "")[:31], LoadBalancerType: schema.IDOrName{Name: "lb11"},
		NetworkZone: &n.subnets[0].zone, Network: &n.id, Labels: &map[string]string{"hcloud-ccm/service-uid": uid},
	}})
	if err != nil {
		return err
	}
	v := &volume{size: 10, location: *c.firstIn(n.subnets[0].zone), object: c.volumes.object(c, "pvc-"+uid, map[string]string{
		"managed-by": "csi-driver", "pv-name": "pvc-" + uid, "pvc-name": "data-db-0", "pvc-namespace": "shop",
	})}
	c.volumes.add(c, v)
	// Pod ranges are taken from the end of the network.
	end := broadcast(n.lan.Subnet)
	for _, m := range where(n.members, func(m *member) bool { return m.owner.kind == "server" && !m.owner.foreign }) {
		v.server = c.servers.find(schema.IDOrName{ID: m.owner.id})
		v.location = v.server.location
		pods := netip.PrefixFrom(end, 24).Masked()
		if end = pods.Addr().Prev(); !n.overlaps(pods) {
			n.routes = append(n.routes, route{pods, m.ip})
		}
	}
	return nil
}
