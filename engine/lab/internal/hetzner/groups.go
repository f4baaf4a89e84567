package hetzner

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const groupSize = 10

// group is a placement group.
type group struct{ object }

func (c *Cloud) inGroup(g *group) []*server {
	return where(c.servers.items, func(s *server) bool { return s.group == g })
}

func (c *Cloud) showGroup(g *group) *schema.PlacementGroup {
	if g == nil {
		return nil
	}
	return &schema.PlacementGroup{ID: g.id, Name: g.name, Labels: g.labels, Created: g.created, Type: "spread", Servers: list(c.inGroup(g), idOf)}
}

func (c *Cloud) serveGroups() {
	c.groups = table[*group]{kind: "placement_group", sorts: "id name created", show: func(g *group) any { return c.showGroup(g) }}
	c.groups.serve(c, func(_ *request, g *group) (reply, error) {
		if len(c.inGroup(g)) > 0 {
			return nil, refuse("resource_in_use", "placement group with ID %d still contains servers", g.id)
		}
		c.groups.remove(c, g)
		return nil, nil
	})
	onCreate(c, &c.groups, "name type", func(_ *request, in schema.PlacementGroupCreateRequest) (reply, error) {
		if in.Type != "spread" {
			return nil, invalid("type", "Must be one of: spread.")
		}
		o, err := c.groups.admit(c, in.Name, in.Labels)
		if err != nil {
			return nil, err
		}
		g := &group{o}
		c.groups.add(c, g)
		return reply{"placement_group": c.showGroup(g), "action": nil}, nil
	})
	onAction(c, &c.servers, "add_to_placement_group", "placement_group", c.joinGroup)
	onAction(c, &c.servers, "remove_from_placement_group", "", func(r *request, s *server, _ none) (reply, error) {
		return c.do(r, &s.object, time.Second, func() { s.group = nil })
	})
}

// openGroup finds a group with room for one more server.
func (c *Cloud) openGroup(id int64) (*group, error) {
	g, err := c.groups.get(id)
	if err == nil && len(c.inGroup(g)) >= groupSize {
		err = refuse("placement_group_member_limit_reached", "placement group with ID %d contains already %d servers", id, groupSize)
	}
	return g, err
}

func (c *Cloud) joinGroup(r *request, s *server, in schema.ServerActionAddToPlacementGroupRequest) (reply, error) {
	g, err := c.openGroup(in.PlacementGroup)
	switch {
	case err != nil:
		return nil, err
	case s.on():
		return nil, notStopped()
	case s.group != nil:
		return nil, refuse("service_error", "server is already in a placement group")
	}
	s.group = g
	return c.act(r, job{command: r.operation, takes: 2 * time.Second, holds: []*object{&s.object}, undo: func() { s.group = nil }})
}
