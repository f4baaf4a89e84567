package wizard

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/profiles"
	"github.com/talwiz/talwiz/tui/internal/form"
)

const (
	defaultPreset = "ha"
	// draftPreset stands for the pools of an earlier visit.
	draftPreset = "draft"
	// maxWorkers is what the default pod range has room for, beside the control planes.
	maxWorkers, maxControlPlanes = 240, 9
)

// sizing is what the steps that shape the cluster know.
type sizing struct {
	preset  string
	presets []form.Option
	// pools keeps each preset's pools as the user left them.
	pools map[string][]spec.Pool
	// spare keeps the nodes that a lower count took away, by preset and role, for when it rises again.
	spare map[string][]spec.Node

	hosts       []string
	hostsChosen bool
}

// nodesOf yields every node, in the order of Members, with its path, for editing.
func nodesOf(c *spec.Cluster) iter.Seq2[*spec.Node, string] {
	return func(yield func(*spec.Node, string) bool) {
		for i, pool := range c.Pools {
			for j := range pool.Nodes {
				if !yield(&pool.Nodes[j], fmt.Sprintf("pools[%d].nodes[%d]", i, j)) {
					return
				}
			}
		}
	}
}

// arrange makes sure that there are nodes, and that each has a host.
func (f *Flow) arrange() {
	if f.pools == nil {
		f.loadPresets()
	}
	f.place()
}

func (f *Flow) loadPresets() {
	f.pools, f.spare = map[string][]spec.Pool{}, map[string][]spec.Node{}
	for _, p := range profiles.Presets() {
		file, err := spec.Parse([]byte(p.Text))
		if err != nil || file.Cluster.Platform != f.cluster.Platform {
			continue
		}
		for node := range nodesOf(&file.Cluster) {
			node.Address, node.Host = spec.Address{}, ""
		}
		p.Name = path.Base(p.Name)
		f.pools[p.Name] = file.Cluster.Pools
		f.presets = append(f.presets, form.Option{Value: p.Name, Detail: p.Summary})
		if f.preset != defaultPreset {
			f.preset = p.Name
		}
	}
	if len(f.cluster.Pools) > 0 {
		f.preset = draftPreset
		f.presets = append(f.presets, form.Option{Value: draftPreset, Detail: "The nodes from your last visit."})
		return
	}
	f.cluster.Pools = f.pools[f.preset]
}

func (f *Flow) sizeStep() step { return step{stage: "Size", page: f.sizePage} }

func (f *Flow) sizePage() form.Page {
	f.arrange()
	preset := value{
		get: func() string { return f.preset },
		set: func(name string) error {
			f.pools[f.preset] = f.cluster.Pools
			f.preset, f.cluster.Pools = name, f.pools[name]
			f.place()
			return nil
		},
	}
	planes := f.count(spec.ControlPlane)
	survives := "The API stops whenever this node does."
	if planes > 1 {
		survives = fmt.Sprintf("%d of them can fail without stopping the cluster.", (planes-1)/2)
	}
	return form.Page{Title: "Cluster size", Intro: "You can size each node in a later step, and add more at any time.", Questions: []form.Question{
		f.bind("preset", preset, form.Question{Title: "Preset", Options: f.presets, Note: f.totals()}),
		f.bind("control planes", f.counter(spec.ControlPlane, 1, maxControlPlanes, f.resize), form.Question{
			Title: "Control planes", Help: "They run etcd and the Kubernetes API.", Note: cmp.Or(evenWarning(planes), survives),
		}),
		f.bind("workers", f.counter(spec.Worker, 0, maxWorkers, f.resize), form.Question{
			Title: "Workers", Help: "They run your workloads. With none, the control planes do.", Note: f.totals(),
		}),
	}}
}

// evenWarning is the note on an even number of control planes, and is empty for any other.
func evenWarning(planes int) string {
	if planes == 0 || planes%2 == 1 {
		return ""
	}
	return fmt.Sprintf("! %d survive no more failures than %d; an odd number is better.", planes, planes-1)
}

func (f *Flow) poolIndex(role spec.Role) int {
	return slices.IndexFunc(f.cluster.Pools, func(p spec.Pool) bool { return p.Role == role })
}

func (f *Flow) count(role spec.Role) int {
	if i := f.poolIndex(role); i >= 0 {
		return len(f.cluster.Pools[i].Nodes)
	}
	return 0
}

// counter edits the number of nodes in the first pool of a role.
func (f *Flow) counter(role spec.Role, least, most int, resize func(spec.Role, int)) value {
	return value{
		get: func() string { return strconv.Itoa(f.count(role)) },
		set: func(s string) error {
			n, err := strconv.Atoi(s)
			if err != nil || n < least || n > most {
				return fmt.Errorf("%q is not a number from %d to %d", s, least, most)
			}
			resize(role, n)
			return nil
		},
	}
}

func (f *Flow) resize(role spec.Role, n int) {
	if n == f.count(role) {
		return
	}
	if f.poolIndex(role) < 0 {
		sizes := spec.Settings{CPU: spec.DefaultCPU, Memory: spec.DefaultMemory, Disk: spec.DefaultDisk}
		f.cluster.Pools = append(f.cluster.Pools, spec.Pool{Name: string(role), Role: role, Settings: sizes})
	}
	pool, key := &f.cluster.Pools[f.poolIndex(role)], f.preset+" "+string(role)
	all := slices.Concat(pool.Nodes, f.spare[key])
	for pool.Nodes = all; len(pool.Nodes) < n; all = pool.Nodes {
		pool.Nodes = append(pool.Nodes, spec.Node{Name: f.cluster.NextName(pool.Name)})
	}
	pool.Nodes, f.spare[key] = all[:n:n], all[n:]
	f.place()
}
