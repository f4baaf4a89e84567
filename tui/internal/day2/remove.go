package day2

import (
	"strings"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/theme"
)

// Remove explains what removing a node does, and takes it out of the spec.
func Remove(o Options, node spec.Member) theme.Screen {
	r := newRemoval(o, node)
	after := []string{"It leaves cluster.yaml."}
	if n := controlPlanes(&o.Spec.Cluster) - 1; node.IsControlPlane() && n > 0 {
		after = append(after, faultTolerance(n))
	}
	page := func() form.Page { return r.page("Remove "+node.Name+" from "+o.Spec.Cluster.Name, after...) }
	return o.screen("remove "+node.Name, page, func() (Change, error) {
		f, err := o.Spec.RemoveNode(node.Name)
		if err != nil {
			return Change{}, err
		}
		return r.change(f), firstNewProblem(&o.Spec.Cluster, &f.Cluster)
	})
}

// Replace explains what replacing a node does, and asks for it in the plan's options.
func Replace(o Options, node spec.Member) theme.Screen {
	r := newRemoval(o, node)
	after := "A new, empty machine is built under the same name, and joins."
	if o.Spec.Cluster.Platform == spec.OnMetal {
		after = "It is set up again, and joins. For another machine, first edit its found."
	}
	page := func() form.Page { return r.page("Replace "+node.Name+" with a fresh machine", after) }
	return o.screen("replace "+node.Name, page, func() (Change, error) {
		c := r.change(o.Spec)
		c.Plan.Replace = []string{node.Name}
		return c, nil
	})
}

// removal is what removing and replacing share: the machine goes.
type removal struct {
	Options
	node    spec.Member
	budgets string
}

const (
	respectBudgets = "respect"
	ignoreBudgets  = "ignore"
)

func newRemoval(o Options, node spec.Member) *removal {
	if o.Plan.IgnoreBudgets {
		return &removal{o, node, ignoreBudgets}
	}
	return &removal{o, node, respectBudgets}
}

func (r *removal) page(title string, after ...string) form.Page {
	steps := []string{"Its pods move to other nodes. A dead node skips this."}
	if r.node.IsControlPlane() {
		steps = []string{"Quorum is checked, and a snapshot of etcd is saved.", steps[0], "It leaves etcd."}
	}
	disks := []string{"system " + r.node.Disk.Rounded()}
	for _, disk := range r.node.DataDisks {
		disks = append(disks, disk.Name+" "+disk.Size.Rounded())
	}
	steps = append(steps, "The machine is deleted with its disks: "+strings.Join(disks, ", ")+".")
	if r.Spec.Cluster.Platform == spec.OnMetal {
		steps[len(steps)-1] = "It is reset to maintenance mode. Talos and its other disks stay."
	}
	intro := "\n"
	for _, step := range append(steps, after...) {
		intro += "• " + step + "\n"
	}
	return form.Page{
		Title: title,
		Intro: intro + "\nNothing happens until you have seen the plan and typed the node's name.",
		Questions: []form.Question{{
			Title: "If a disruption budget forbids moving a pod", Value: &r.budgets,
			Options: []form.Option{
				{Value: respectBudgets, Label: "Stop", Detail: "and name the budget"},
				{Value: ignoreBudgets, Label: "Go on", Detail: "its service may go down"},
			},
		}},
	}
}

func (r *removal) change(f *spec.File) Change {
	c := Change{Spec: f, Plan: r.Plan}
	c.Plan.IgnoreBudgets = r.budgets == ignoreBudgets
	return c
}
