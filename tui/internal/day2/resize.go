package day2

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// Resize asks for a node's new cores, memory and disk. The spec must have the node.
func Resize(o Options, node spec.Member) theme.Screen {
	if o.Spec.Cluster.Platform == spec.OnMetal {
		return o.deadEnd("Change the size of "+node.Name, "talwiz cannot resize a machine that you brought. Shut it down, change its hardware and start it again.")
	}
	r := &resize{Options: o, node: node, sizes: sizesOf(node.Settings)}
	return o.screen("change "+node.Name, r.page, r.change)
}

type resize struct {
	Options
	node  spec.Member
	sizes sizes
}

func (r *resize) page() form.Page {
	questions, was := r.sizes.questions(r.fits), sizesOf(r.node.Settings)
	if !was.byType {
		questions[0].Help = "Now " + was.cpu + "."
		questions[1].Help = "Now " + was.memory + "."
		questions[2].Help = "Now " + was.disk + ". A disk can grow, but never shrink."
	}
	return form.Page{
		Title:     "Change the size of " + r.node.Name,
		Intro:     "The node is drained, restarted at its new size and keeps its data. You see the plan first.",
		Questions: questions,
	}
}

func (r *resize) fits(s spec.Settings) error {
	if s.Disk != 0 && s.Disk < r.node.Disk {
		return form.Refusal{
			Message: fmt.Sprintf("the disk of %s cannot shrink from %s to %s", r.node.Name, r.node.Disk, s.Disk),
			Fix:     "for a smaller one, set it in cluster.yaml and run talwiz node replace " + r.node.Name,
		}
	}
	after := r.Spec.Cluster
	after.Pools = slices.Clone(after.Pools)
	for i := range after.Pools {
		nodes := slices.Clone(after.Pools[i].Nodes)
		for j, n := range nodes {
			if n.Name == r.node.Name {
				nodes[j].CPU, nodes[j].Memory, nodes[j].Disk = cmp.Or(s.CPU, n.CPU), cmp.Or(s.Memory, n.Memory), cmp.Or(s.Disk, n.Disk)
				nodes[j].ServerType = cmp.Or(s.ServerType, n.ServerType)
			}
		}
		after.Pools[i].Nodes = nodes
	}
	return firstNewProblem(&r.Spec.Cluster, &after)
}

// change sets only the keys that differ, so the rest still follow the pool.
func (r *resize) change() (_ Change, err error) {
	f, was, now := r.Spec, sizesOf(r.node.Settings), sizesOf(r.sizes.settings())
	if now == was {
		return Change{}, form.Refusal{Message: r.node.Name + " has these sizes already", Fix: "change one of them, or leave with esc"}
	}
	for _, key := range [][3]string{{"cpu", was.cpu, now.cpu}, {"memory", was.memory, now.memory}, {"disk", was.disk, now.disk}, {"serverType", was.serverType, now.serverType}} {
		if key[1] == key[2] {
			continue
		}
		if f, err = f.SetNode(r.node.Name, key[0], key[2]); err != nil {
			return Change{}, err
		}
	}
	return Change{Spec: f, Plan: r.Plan}, nil
}
