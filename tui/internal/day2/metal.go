package day2

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/metalform"
	"github.com/talwiz/talwiz/tui/internal/text"
)

// Claim returns the spec with a node for each address in Found. Its error for bad input is spec.Problems.
func (g AddRequest) Claim(ctx context.Context, e Engine, f *spec.File) (*spec.File, error) {
	if f.Cluster.Platform != spec.OnMetal {
		return nil, refuse("leave them out", "--found and --install-disk have no meaning on %s", f.Cluster.Platform)
	}
	var found []netip.Addr
	for word := range strings.FieldsSeq(strings.ReplaceAll(g.Found, ",", " ")) {
		ip, err := netip.ParseAddr(word)
		if err != nil {
			return nil, refuse("give the address that the machine's console shows, like 192.168.1.50", "--found %q is not an address", word)
		}
		found = append(found, ip)
	}
	if len(found) < g.Count {
		return nil, refuse("boot each from the Talos ISO, and give the addresses that they show, as in --found 192.168.1.50,192.168.1.51",
			"on bare metal, --found must say where each new machine waits")
	}
	g.Count = len(found)
	f, nodes, err := g.suggestBare(ctx, e, f)
	if err != nil {
		return nil, err
	}
	for i := range nodes {
		nodes[i].Found, nodes[i].InstallDisk = found[i], g.InstallDisk
	}
	return g.Edit(f, nodes)
}

// suggestBare also returns the spec with the pool, which has no sizes, as its machines have their own.
func (g AddRequest) suggestBare(ctx context.Context, e Engine, f *spec.File) (_ *spec.File, nodes []spec.Node, err error) {
	if _, exists := findPool(&f.Cluster, g.Pool); !exists {
		if f, err = f.AddPool(spec.Pool{Name: g.Pool, Role: g.Role}); err != nil {
			return nil, nil, err
		}
	}
	nodes, err = g.Suggest(ctx, e, f)
	return f, nodes, err
}

// claim adds one machine that waits: where to look, which machine and pool, and then the node.
type claim struct {
	Options
	want                 AddRequest
	where, machine, pool string
	found                []status.Machine

	// grown is the spec with the pool, and node holds the disk and link beside the draft's name and address.
	grown *spec.File
	draft *nodeDraft
	node  spec.Node
}

// claimStep is a page, and the slow work that follows it. Run touches only copies; what it returns stores the outcome.
type claimStep struct {
	page  func() form.Page
	label string
	work  func() (run func(context.Context) func() error)
}

func newClaim(o Options, want AddRequest) (*claim, error) {
	want.Count = 1
	want, err := want.Resolve(&o.Spec.Cluster)
	c := &claim{Options: o, want: want, where: want.Found, pool: want.Pool}
	if subnet := o.Spec.Cluster.Network.Subnet; c.where == "" && subnet.IsValid() {
		c.where = subnet.String()
	}
	return c, err
}

func (c *claim) steps() []claimStep {
	return []claimStep{{c.wherePage, "Looking for machines", c.search}, {c.machinePage, "Finding a free address", c.suggest}, {page: c.nodePage}}
}

func (c *claim) wherePage() form.Page {
	return form.Page{
		Title: "Add a machine to " + c.Spec.Cluster.Name, Intro: "Boot it from the Talos ISO, and wait for its screen to show an address.",
		Questions: []form.Question{metalform.Where(&c.where)},
	}
}

func (c *claim) search() func(context.Context) func() error {
	where := c.where
	return func(ctx context.Context) func() error {
		found, err := metalform.Find(ctx, c.Engine, where)
		return func() error {
			c.found = found
			return err
		}
	}
}

func (c *claim) machinePage() form.Page {
	var pools []form.Option
	for _, pool := range c.Spec.Cluster.Pools {
		pools = append(pools, form.Option{Value: pool.Name, Detail: text.Count(len(pool.Nodes), roleName(pool.Role))})
	}
	note := ""
	if pool, exists := findPool(&c.Spec.Cluster, c.pool); exists && pool.Role == spec.ControlPlane {
		note = faultTolerance(controlPlanes(&c.Spec.Cluster) + 1)
	}
	if _, exists := findPool(&c.Spec.Cluster, c.want.Pool); !exists {
		pools = append(pools, form.Option{Value: c.want.Pool, Detail: "new, for " + roleName(c.want.Role) + "s"})
	}
	return form.Page{Title: "Machines that wait", Questions: []form.Question{
		{Title: "Machine", Header: metalform.Header, Value: &c.machine, Options: metalform.Options(c.found), Note: metalform.Others(c.found)},
		{Title: "Pool", Value: &c.pool, Options: pools, Note: note},
	}}
}

func (c *claim) request() AddRequest {
	if pool, exists := findPool(&c.Spec.Cluster, c.pool); exists {
		return AddRequest{Pool: pool.Name, Role: pool.Role, Count: 1}
	}
	return c.want
}

func (c *claim) suggest() func(context.Context) func() error {
	g := c.request()
	m, _ := metalform.At(c.found, c.machine)
	return func(ctx context.Context) func() error {
		grown, nodes, err := g.suggestBare(ctx, c.Engine, c.Spec)
		return func() error {
			if err != nil {
				return err
			}
			c.node, nodes[0].Found = metalform.Node(m), m.Address
			if i := slices.IndexFunc(m.Disks, func(d status.Disk) bool { return d.Device == c.want.InstallDisk || d.Path == c.want.InstallDisk }); i >= 0 {
				c.node.InstallDisk = m.Disks[i].Path
			}
			c.grown, c.draft = grown, newNodeDraft(grown.Cluster, g, nodes, 0, nil)
			return nil
		}
	}
}

func (c *claim) nodePage() form.Page {
	m, _ := metalform.At(c.found, c.machine)
	page := c.draft.page()
	page.Intro, page.Questions = metalform.About(m), append(page.Questions, metalform.Questions(m, &c.node)...)
	return page
}

func (c *claim) change() (Change, error) {
	g, node, named := c.request(), c.node, c.draft.node()
	m, _ := metalform.At(c.found, c.machine)
	node.Name, node.Address = named.Name, named.Address
	// What the pool says is meant for its other machines.
	pool, _ := findPool(&c.grown.Cluster, g.Pool)
	inherited := c.grown.Cluster.SettingsOf(pool)
	if node.Link == "" && inherited.Link != "" && len(m.Links) > 0 && inherited.Link != m.Links[0].Name {
		node.Link = m.Links[0].Name
	}
	if node.Talos.Platform = ""; m.Platform != cmp.Or(inherited.Talos.Platform, "metal") {
		node.Talos.Platform = m.Platform
	}
	f, err := g.Edit(c.grown, []spec.Node{node})
	return Change{Spec: f, Plan: c.Plan}, err
}

// askClaim is the form as plain lines. It returns nil if the user backs out.
func askClaim(ctx context.Context, p *form.Prompter, o Options, want AddRequest) (*Change, error) {
	c, err := newClaim(o, want)
	if err != nil {
		return nil, err
	}
	for steps, i := c.steps(), 0; i >= 0; {
		switch result, err := p.Ask(steps[i].page); {
		case err != nil:
			return nil, err
		case result == form.Back:
			i--
		case steps[i].work == nil:
			change, err := c.change()
			return &change, err
		default:
			p.Say(steps[i].label + "...")
			if err := steps[i].work()(ctx)(); ctx.Err() != nil {
				return nil, ctx.Err()
			} else if err != nil {
				p.Refuse(first(err))
			} else {
				i++
			}
		}
	}
	return nil, nil
}
