package hetzner

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
)

type balancer struct {
	object
	model      schema.LoadBalancerType
	location   schema.Location
	algorithm  string
	public     bool
	ipv4, ipv6 netip.Addr
	services   []service
	targets    []backend

	forwarder *node.Balancer
	wired     node.BalancerConfig // what the forwarder was last given
}

type backend struct {
	target
	private bool
}

// backendRef is a backend on the wire.
type backendRef struct {
	targetRef
	UsePrivateIP bool                                    `json:"use_private_ip"`
	HealthStatus []schema.LoadBalancerTargetHealthStatus `json:"health_status,omitzero"`
	Targets      []backendRef                            `json:"targets,omitzero"`
}

type balancerView struct {
	schema.LoadBalancer
	Services []service    `json:"services"`
	Targets  []backendRef `json:"targets"`
}

type balancerOrder struct {
	schema.LoadBalancerCreateRequest
	Services []service    `json:"services"`
	Targets  []backendRef `json:"targets"`
}

func (c *Cloud) showBalancer(b *balancer) any {
	show := func(t backend) backendRef { return backendRef{targetRef: t.ref(), UsePrivateIP: t.private} }
	checked := func(t backend) backendRef {
		v := show(t)
		v.HealthStatus = b.health(t.server)
		return v
	}
	return balancerView{
		LoadBalancer: schema.LoadBalancer{
			ID: b.id, Name: b.name, Labels: b.labels, Created: b.created, Location: b.location, LoadBalancerType: b.model,
			Algorithm: schema.LoadBalancerAlgorithm{Type: b.algorithm}, Protection: schema.LoadBalancerProtection{Delete: b.protected},
			PublicNet: schema.LoadBalancerPublicNet{
				Enabled: b.public,
				IPv4:    schema.LoadBalancerPublicNetIPv4{ID: b.id, IP: b.ipv4.String()},
				IPv6:    schema.LoadBalancerPublicNetIPv6{ID: b.id, IP: b.ipv6.String()},
			},
			PrivateNet: list(c.memberships(&b.object), func(m *member) schema.LoadBalancerPrivateNet {
				return schema.LoadBalancerPrivateNet{Network: m.network.id, IP: m.ip.String()}
			}),
		},
		Services: append([]service{}, b.services...),
		Targets: list(b.targets, func(t backend) backendRef {
			if t.selector == "" {
				return checked(t)
			}
			v := show(t)
			v.Targets = list(where(c.servers.items, t.covers), func(s *server) backendRef { return checked(backend{target{server: s}, t.private}) })
			return v
		}),
	}
}

func (c *Cloud) serveBalancers() {
	t := &c.balancers
	*t = table[*balancer]{kind: "load_balancer", sorts: "id name created", show: c.showBalancer}
	t.serve(c, func(r *request, b *balancer) (reply, error) {
		return c.do(r, &b.object, 2*time.Second, func() { c.removeBalancer(b) })
	})
	t.serveProtection(c)
	onCreate(c, t, "name load_balancer_type", func(r *request, in balancerOrder) (reply, error) {
		b, err := c.addBalancer(in)
		if err != nil {
			return nil, err
		}
		a := c.start(r, job{command: r.operation, takes: 5 * time.Second, holds: []*object{&b.object}, undo: func() { c.removeBalancer(b) }})
		return reply{"load_balancer": t.show(b), "action": a.view}, nil
	})
	onAction(c, t, "attach_to_network", "network", func(r *request, b *balancer, in attachment) (reply, error) {
		return c.attach(r, &b.object, b.location, in)
	})
	onAction(c, t, "detach_from_network", "network", func(r *request, b *balancer, in attachment) (reply, error) {
		return c.detach(r, &b.object, in)
	})
	onAction(c, t, "enable_public_interface", "", func(r *request, b *balancer, _ none) (reply, error) {
		return c.do(r, &b.object, time.Second, func() { b.public = true })
	})
	onAction(c, t, "disable_public_interface", "", func(r *request, b *balancer, _ none) (reply, error) {
		switch {
		case len(c.memberships(&b.object)) == 0:
			return nil, notAttached()
		case slices.ContainsFunc(b.targets, func(t backend) bool { return !t.private }):
			return nil, refuse("targets_without_use_private_ip", "the load balancer has targets that use their public IP")
		}
		return c.do(r, &b.object, time.Second, func() { b.public = false })
	})
	onAction(c, t, "add_target", "type", func(r *request, b *balancer, in backendRef) (reply, error) {
		added, err := c.designBackend(b, in)
		if err != nil {
			return nil, err
		}
		b.targets = append(b.targets, added)
		return c.act(r, job{command: r.operation, takes: time.Second, holds: []*object{&b.object}, undo: func() { b.targets = without(b.targets, added) }})
	})
	onAction(c, t, "remove_target", "type", func(r *request, b *balancer, in targetRef) (reply, error) {
		removed, err := c.target(in)
		if err != nil {
			return nil, err
		}
		stays := func(t backend) bool { return t.target != removed }
		if len(where(b.targets, stays)) == len(b.targets) {
			return nil, refuse("not_found", "target not found")
		}
		return c.do(r, &b.object, time.Second, func() { b.targets = where(b.targets, stays) })
	})
	c.serveServices()
}

func notAttached() error {
	return refuse("load_balancer_not_attached_to_network", "the load balancer is not attached to a network")
}

func (c *Cloud) addBalancer(in balancerOrder) (b *balancer, err error) {
	b = &balancer{public: valueOr(in.PublicInterface, true), algorithm: "round_robin"}
	if in.Algorithm != nil {
		b.algorithm = in.Algorithm.Type
	}
	switch first := c.firstIn(valueOr(in.NetworkZone, "")); {
	case b.algorithm != "round_robin" && b.algorithm != "least_connections":
		err = invalid("algorithm", "Must be one of: round_robin, least_connections.")
	case (in.Location == nil) == (in.NetworkZone == nil):
		err = invalid("location", "Exactly one of location and network_zone is required.")
	case !b.public && in.Network == nil:
		err = notAttached()
	case in.Location != nil:
		b.location, err = c.location("location", *in.Location)
	case first == nil:
		err = invalid("network_zone", "Unknown network zone.")
	default:
		b.location = *first
	}
	model, badType := lookUp(&c.balancerTypes, "load_balancer_type", in.LoadBalancerType)
	o, unfit := c.balancers.admit(c, in.Name, in.Labels)
	v4, noV4 := c.newAddress(ipv4, b.location)
	v6, noV6 := c.newAddress(ipv6, b.location)
	if err = cmp.Or(err, badType, unfit, noV4, noV6); err != nil {
		return nil, err
	}
	b.object, b.model, b.ipv4, b.ipv6 = o, model, v4.ip, v6.ip.Next()
	if err := c.equip(b, in); err != nil {
		c.leaveNetworks(&b.object)
		return nil, err
	}
	b.forwarder = c.fleet.NewBalancer()
	c.balancers.add(c, b)
	return b, nil
}

// equip gives a new load balancer its network, services and targets.
func (c *Cloud) equip(b *balancer, in balancerOrder) error {
	if in.Network != nil {
		n, err := c.networks.get(*in.Network)
		if err != nil {
			return err
		}
		m, err := c.newMember(n, &b.object, b.location, attachment{})
		if err != nil {
			return err
		}
		m.join()
	}
	for _, s := range in.Services {
		if err := cmp.Or(s.check(), b.roomFor(s)); err != nil {
			return err
		}
		b.services = append(b.services, s)
	}
	for _, ref := range in.Targets {
		t, err := c.designBackend(b, ref)
		if err != nil {
			return err
		}
		b.targets = append(b.targets, t)
	}
	return nil
}

func (c *Cloud) designBackend(b *balancer, in backendRef) (backend, error) {
	t, err := c.target(in.targetRef)
	switch networks := c.memberships(&b.object); {
	case err != nil:
	case slices.ContainsFunc(b.targets, func(o backend) bool { return o.target == t }):
		err = refuse("target_already_defined", "the target is already defined")
	case len(c.backends(b)) >= b.model.MaxTargets:
		err = overLimit("target", "load_balancer_target_limit")
	case in.UsePrivateIP && len(networks) == 0:
		err = notAttached()
	case t.server == nil:
	case t.server.location.NetworkZone != b.location.NetworkZone:
		err = invalid("server", "The server is in another network zone.")
	case in.UsePrivateIP:
		_, err = c.membership(&t.server.object, networks[0].network.id)
	}
	return backend{t, in.UsePrivateIP}, err
}

func (c *Cloud) removeBalancer(b *balancer) {
	b.forwarder.Configure(node.BalancerConfig{})
	c.leaveNetworks(&b.object)
	c.balancers.remove(c, b)
}
