package day2

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
)

// maxCount is far beyond any one step of growth, and stops a slip of the finger.
const maxCount = 100

// AddRequest asks for more nodes.
type AddRequest struct {
	Pool string
	// Role is needed only to make a new pool.
	Role  spec.Role
	Count int
	// Found says where bare machines wait, and InstallDisk which of their disks to erase.
	Found, InstallDisk string

	// sizes are those of a new pool. What is zero takes the default.
	sizes spec.Settings
}

// Resolve fills in the pool and the role. With neither given, it takes the first
// worker pool or a new one. Its error is spec.Problems.
func (g AddRequest) Resolve(c *spec.Cluster) (AddRequest, error) {
	if g.Count < 1 || g.Count > maxCount {
		return g, refuse(fmt.Sprintf("give a count from 1 to %d", maxCount), "cannot add %d nodes", g.Count)
	}
	if g.Pool == "" {
		g.Role = cmp.Or(g.Role, spec.Worker)
		g.Pool = string(g.Role)
		if i := slices.IndexFunc(c.Pools, func(p spec.Pool) bool { return p.Role == g.Role }); i >= 0 {
			g.Pool = c.Pools[i].Name
		}
	}
	pool, exists := findPool(c, g.Pool)
	switch {
	case !exists && g.Role == "":
		var names []string
		for _, p := range c.Pools {
			names = append(names, p.Name)
		}
		return g, refuse("use "+strings.Join(names, " or ")+", or make a new pool by adding --role worker", "there is no pool %q", g.Pool)
	case exists && g.Role != "" && g.Role != pool.Role:
		return g, refuse("name another pool with --pool, or leave out --role", "pool %s has the role %s, not %s", g.Pool, pool.Role, g.Role)
	case exists:
		g.Role = pool.Role
	}
	return g, nil
}

// Suggest proposes the new nodes.
func (g AddRequest) Suggest(ctx context.Context, e Engine, f *spec.File) ([]spec.Node, error) {
	f, err := g.Edit(f, nil)
	if err != nil {
		return nil, err
	}
	return e.SuggestNodes(ctx, f, g.Pool, g.Count)
}

// Edit returns the spec with the nodes in the pool, which it makes if need be.
func (g AddRequest) Edit(f *spec.File, nodes []spec.Node) (_ *spec.File, err error) {
	if _, exists := findPool(&f.Cluster, g.Pool); !exists {
		if f, err = f.AddPool(g.newPool(&f.Cluster)); err != nil {
			return nil, err
		}
	}
	for _, node := range nodes {
		if f, err = f.AddNode(g.Pool, node); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// newPool spells out the sizes, so that the user sees where to change them.
func (g AddRequest) newPool(c *spec.Cluster) spec.Pool {
	if members := c.Members(); len(members) > 0 && members[0].ServerType != "" {
		return spec.Pool{Name: g.Pool, Role: g.Role, Settings: spec.Settings{ServerType: cmp.Or(g.sizes.ServerType, members[len(members)-1].ServerType)}}
	}
	return spec.Pool{Name: g.Pool, Role: g.Role, Settings: spec.Settings{
		CPU:    cmp.Or(g.sizes.CPU, spec.DefaultCPU),
		Memory: cmp.Or(g.sizes.Memory, spec.DefaultMemory),
		Disk:   cmp.Or(g.sizes.Disk, spec.DefaultDisk),
	}}
}

// withNodes is the cluster that Edit would give, without the cost of editing text.
func (g AddRequest) withNodes(c spec.Cluster, nodes []spec.Node) *spec.Cluster {
	c.Pools = slices.Clone(c.Pools)
	if _, exists := findPool(&c, g.Pool); !exists {
		c.Pools = append(c.Pools, g.newPool(&c))
	}
	for i, pool := range c.Pools {
		if pool.Name == g.Pool {
			c.Pools[i].Nodes = slices.Concat(pool.Nodes, nodes)
		}
	}
	return &c
}

func findPool(c *spec.Cluster, name string) (spec.Pool, bool) {
	i := slices.IndexFunc(c.Pools, func(p spec.Pool) bool { return p.Name == name })
	if i < 0 {
		return spec.Pool{}, false
	}
	return c.Pools[i], true
}

func refuse(hint, format string, args ...any) error {
	var problems spec.Problems
	problems.Refuse("", hint, format, args...)
	return problems
}
