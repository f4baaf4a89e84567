package spec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/talwiz/talwiz/engine/internal/suggest"
)

// Sizes of a node whose pool gives none. They are part of format version 1:
// changing one would resize people's machines.
const (
	DefaultCPU    = 2
	DefaultMemory = 4 * GiB
	DefaultDisk   = 20 * GiB
)

// Member is a node with the settings of its pool and cluster filled in.
type Member struct {
	Node
	// Pool is the name of its pool, and Role is that pool's.
	Pool string
	Role Role
	// Path locates the node in the spec, as in "pools[0].nodes[2]".
	Path string
}

// IsControlPlane reports whether the node runs etcd and the Kubernetes API.
func (m Member) IsControlPlane() bool { return m.Role == ControlPlane }

// Members lists every node in the order of the spec.
func (c *Cluster) Members() []Member {
	var members []Member
	for i, pool := range c.Pools {
		for j, node := range pool.Nodes {
			node.Settings = c.SettingsOf(pool).with(node.Settings)
			members = append(members, Member{
				Node: node, Pool: pool.Name, Role: pool.Role,
				Path: fmt.Sprintf("pools[%d].nodes[%d]", i, j),
			})
		}
	}
	return members
}

// Member returns the named node. Its error is Problems.
func (c *Cluster) Member(name string) (Member, error) {
	var names []string
	for _, m := range c.Members() {
		if m.Name == name {
			return m, nil
		}
		names = append(names, m.Name)
	}
	return Member{}, Problems{{Severity: Error, Message: fmt.Sprintf("there is no node %q", name), Hint: suggest.Fix(name, names)}}
}

// PathOf says where a member's setting comes from: the node, its pool or the
// top of the spec. The key is written as in "proxmox.storage".
func (c *Cluster) PathOf(m Member, key string) string {
	poolPath, _, _ := strings.Cut(m.Path, ".")
	for _, path := range []string{m.Path + "." + key, poolPath + "." + key, key} {
		if value := lookup(reflect.ValueOf(c).Elem(), path); value.IsValid() && !value.IsZero() {
			return path
		}
	}
	return m.Path
}

// SettingsOf returns what a node of the pool gets unless it overrides it.
func (c *Cluster) SettingsOf(pool Pool) Settings {
	return Settings{
		CPU: DefaultCPU, Memory: DefaultMemory, Disk: DefaultDisk,
		Proxmox: c.Proxmox, Hetzner: c.Hetzner, VSphere: c.VSphere,
		Network: c.Network, Talos: c.Talos.TalosImage, Patching: c.Patching,
	}.with(pool.Settings)
}

func (s Settings) with(over Settings) Settings {
	merged := s
	overlay(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(over))
	merged.Patching = Patching{
		Profiles:    slices.Concat(s.Profiles, over.Profiles),
		Patches:     slices.Concat(s.Patches, over.Patches),
		OmitPatches: slices.Concat(s.OmitPatches, over.OmitPatches),
	}
	if s.Labels != nil {
		merged.Labels = maps.Clone(s.Labels)
		maps.Copy(merged.Labels, over.Labels)
	}
	return merged
}

// overlay copies what src sets onto dst, key by key within blocks.
func overlay(dst, src reflect.Value) {
	switch {
	case src.IsZero():
	case isBlock(src.Type()):
		for i := range src.NumField() {
			overlay(dst.Field(i), src.Field(i))
		}
	default:
		dst.Set(src)
	}
}

// NextName proposes a name for a new node of the pool that no node has yet,
// following the pool's own numbering.
func (c *Cluster) NextName(pool string, reserved ...string) string {
	stem, highest := pool+"-", 0
	taken := map[string]bool{}
	width := 1
	for _, m := range c.Members() {
		taken[m.Name] = true
		if prefix, digits := splitNumber(m.Name); m.Pool == pool && digits != "" {
			if n := atoi(digits); n >= highest {
				stem, highest, width = prefix, n, len(digits)
			}
		}
	}
	for n := highest + 1; ; n++ {
		if name := fmt.Sprintf("%s%0*d", cmp.Or(stem, pool+"-"), width, n); !taken[name] && !slices.Contains(reserved, name) {
			return name
		}
	}
}

func splitNumber(name string) (prefix, digits string) {
	i := len(name)
	for i > 0 && len(name)-i < 6 && name[i-1] >= '0' && name[i-1] <= '9' {
		i--
	}
	return name[:i], name[i:]
}
