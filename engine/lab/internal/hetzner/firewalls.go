package hetzner

import (
	"cmp"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	firewallsPerServer = 5
	// lingerTime is how long a firewall counts as in use after it was last applied.
	lingerTime = 5 * time.Second
)

type firewall struct {
	object
	rules   []rule
	targets []target
	// lingers is when it stops counting as in use. It is the zero time once a
	// delete was refused for that, so a lab with no delays refuses exactly once.
	lingers time.Time
}

type appliedTo struct {
	targetRef
	Resources []targetRef `json:"applied_to_resources,omitempty"`
}

type firewallView struct {
	schema.Firewall
	AppliedTo []appliedTo `json:"applied_to"`
}

type firewallRequest struct {
	Name       string                `json:"name"`
	Labels     *map[string]string    `json:"labels"`
	Rules      []schema.FirewallRule `json:"rules"`
	ApplyTo    []targetRef           `json:"apply_to"`
	RemoveFrom []targetRef           `json:"remove_from"`
}

func privateOnly() error {
	return refuse("private_net_only_server", "the server has no public interface")
}

func (c *Cloud) firewallsOf(s *server) []*firewall {
	return where(c.firewalls.items, func(f *firewall) bool {
		return slices.ContainsFunc(f.targets, func(t target) bool { return t.covers(s) })
	})
}

func (c *Cloud) showFirewall(f *firewall) any {
	return firewallView{
		Firewall: schema.Firewall{
			ID: f.id, Name: f.name, Labels: f.labels, Created: f.created,
			Rules: list(f.rules, func(r rule) schema.FirewallRule { return r.FirewallRule }),
		},
		AppliedTo: list(f.targets, func(t target) appliedTo {
			v := appliedTo{targetRef: t.ref()}
			if t.selector != "" {
				v.Resources = list(where(c.servers.items, t.covers), func(s *server) targetRef { return target{server: s}.ref() })
			}
			return v
		}),
	}
}

func (c *Cloud) unapply(f *firewall, t target) {
	f.targets, f.lingers = without(f.targets, t), time.Now().Add(c.world.Clock.Scale(lingerTime))
}

func (c *Cloud) serveFirewalls() {
	t := &c.firewalls
	*t = table[*firewall]{kind: "firewall", sorts: "id name created", show: c.showFirewall}
	t.serve(c, func(_ *request, f *firewall) (reply, error) {
		if len(f.targets) == 0 && f.lingers.IsZero() {
			t.remove(c, f)
			return nil, nil
		}
		if len(f.targets) == 0 && time.Now().After(f.lingers) {
			f.lingers = time.Time{}
		}
		return nil, refuse("resource_in_use", "firewall with ID %d is still in use", f.id)
	})
	onCreate(c, t, "name", func(r *request, in firewallRequest) (reply, error) {
		o, err := t.admit(c, in.Name, in.Labels)
		rules, badRule := parseRules(in.Rules)
		if err = cmp.Or(badRule, err); err != nil {
			return nil, err
		}
		f := &firewall{object: o, rules: rules}
		body, err := c.applyFirewall(r, f, in)
		if err != nil {
			return nil, err
		}
		t.add(c, f)
		body["firewall"] = t.show(f)
		return body, nil
	})
	onAction(c, t, "apply_to_resources", "apply_to", c.applyFirewall)
	onAction(c, t, "remove_from_resources", "remove_from", c.removeFirewall)
	onAction(c, t, "set_rules", "rules", func(r *request, f *firewall, in firewallRequest) (reply, error) {
		rules, err := parseRules(in.Rules)
		if err != nil {
			return nil, err
		}
		a := c.start(r, job{command: "set_firewall_rules", takes: 2 * time.Second, holds: []*object{&f.object}, done: func() { f.rules = rules }})
		return reply{"actions": []schema.Action{a.view}}, nil
	})
}

// eachTarget starts one action for each target, once all of them pass check.
func (c *Cloud) eachTarget(r *request, f *firewall, command string, refs []targetRef, check func(target) error, do func(target)) (reply, error) {
	var targets []target
	for _, ref := range refs {
		t, err := c.target(ref)
		if err != nil {
			return nil, err
		}
		if t.server != nil {
			c.auditTarget(r, &t.server.object)
		}
		if slices.Contains(targets, t) {
			return nil, refuse("server_already_added", "a resource is named more than once")
		}
		if err := check(t); err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return reply{"actions": list(targets, func(t target) schema.Action {
		return c.start(r, job{command: command, takes: 2 * time.Second, holds: []*object{&f.object}, done: func() { do(t) }}).view
	})}, nil
}

func (c *Cloud) applyFirewall(r *request, f *firewall, in firewallRequest) (reply, error) {
	return c.eachTarget(r, f, "apply_firewall", in.ApplyTo, func(t target) error {
		switch {
		case slices.Contains(f.targets, t):
			return refuse("firewall_already_applied", "firewall was already applied on resource")
		case t.server != nil && len(heldBy(&c.primaryIPs, t.server)) == 0:
			return privateOnly()
		case t.server != nil && len(c.firewallsOf(t.server)) >= firewallsPerServer:
			return overLimit("firewalls per server", "firewalls_per_server_limit")
		}
		return nil
	}, func(t target) {
		if t.server == nil || slices.Contains(c.servers.items, t.server) {
			f.targets = append(f.targets, t)
		}
	})
}

func (c *Cloud) removeFirewall(r *request, f *firewall, in firewallRequest) (reply, error) {
	return c.eachTarget(r, f, "remove_firewall", in.RemoveFrom, func(t target) error {
		switch {
		case slices.Contains(f.targets, t):
			return nil
		case t.server != nil && slices.Contains(c.firewallsOf(t.server), f):
			return refuse("firewall_managed_by_label_selector", "firewall is applied through a label selector")
		}
		return refuse("firewall_already_removed", "firewall was already removed from the resource")
	}, func(t target) { c.unapply(f, t) })
}
