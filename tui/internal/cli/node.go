package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/tui/internal/app"
	"github.com/talwiz/talwiz/tui/internal/day2"
)

func (c *cli) nodeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "node", Short: "Add, remove or replace nodes"}
	cmd.AddCommand(c.nodeAddCommand(), c.nodeRemoveCommand(), c.nodeReplaceCommand())
	return cmd
}

func (c *cli) nodeAddCommand() *cobra.Command {
	var want day2.AddRequest
	var role string
	var found []string
	cmd := c.changing(&cobra.Command{
		Use:   "add",
		Short: "Add nodes to a pool",
		Long: `Add nodes to cluster.yaml and build them. Each gets the next name, a free
address and the host with most room. In a terminal a form shows these first.

Without --pool they join the first worker pool, or a new pool named worker.`,
		Example: `  talwiz node add
  talwiz node add --pool cp --count 2 --yes
  talwiz node add --pool gpu --role worker --yes
  talwiz node add --found 192.168.1.104 --yes --allow-destroy`,
		Args: arguments(0, 0),
	}, func(ctx context.Context, ch *change, _ []string) (err error) {
		if role != "" {
			if err := want.Role.UnmarshalText([]byte(role)); err != nil {
				return usagef("", "--role: %w", err)
			}
		}
		if want, err = want.Resolve(&ch.spec.Cluster); err != nil {
			return err
		}
		want.Found = strings.Join(found, ", ")
		// The form adds one bare machine at a time, so flags that name several go straight to the plan.
		bare, named := ch.spec.Cluster.Platform == spec.OnMetal, want.Found != "" || want.InstallDisk != ""
		if ch.guided && (!named || (bare && len(found) < 2)) {
			return c.screens(ctx, app.Options{Engine: ch.engine, Spec: ch.spec, Plan: ch.options, Add: &want})
		}
		if bare || named {
			if ch.spec, err = want.Claim(ctx, ch.engine, ch.spec); err != nil {
				return err
			}
			return c.carryOut(ctx, ch)
		}
		nodes, err := want.Suggest(ctx, ch.engine, ch.spec)
		if err != nil {
			return err
		}
		if ch.spec, err = want.Edit(ch.spec, nodes); err != nil {
			return err
		}
		return c.carryOut(ctx, ch)
	})
	cmd.Flags().StringVar(&want.Pool, "pool", "", "the pool's `name`")
	cmd.Flags().IntVar(&want.Count, "count", 1, "how many nodes to add")
	cmd.Flags().StringVar(&role, "role", "", "the `role` of a new pool: worker or controlplane")
	cmd.Flags().StringSliceVar(&found, "found", nil, "on bare metal, the `addresses` at which the machines wait")
	cmd.Flags().StringVar(&want.InstallDisk, "install-disk", "", "on bare metal, the `device` to erase and install on")
	completeFlag(cmd, "role", cobra.FixedCompletions([]string{string(spec.Worker), string(spec.ControlPlane)}, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "pool", c.fromSpec(func(cluster *spec.Cluster) (names []string) {
		for _, pool := range cluster.Pools {
			names = append(names, pool.Name)
		}
		return names
	}))
	return cmd
}

func (c *cli) nodeRemoveCommand() *cobra.Command {
	return c.changing(&cobra.Command{
		Use:   "remove NAME",
		Short: "Drain a node and delete it, with its disks",
		Long: `Take a node out of cluster.yaml, drain it, take it out of etcd, and delete its
machine and disks. It works on a dead node too.`,
		Args:              arguments(1, 1),
		ValidArgsFunction: c.fromSpec(nodeNames),
	}, func(ctx context.Context, ch *change, args []string) error {
		without, err := ch.spec.RemoveNode(args[0])
		if err == nil {
			ch.spec = without
		} else if !leaving(ctx, ch, args[0]) {
			return err
		}
		return c.carryOut(ctx, ch)
	})
}

// leaving reports whether an interrupted run has taken the node out of the spec but not yet out of the cluster.
func leaving(ctx context.Context, ch *change, name string) bool {
	if phase, _ := ch.engine.Phase(); phase != engine.Unfinished {
		return false
	}
	p, err := ch.engine.Plan(ctx, ch.spec, engine.PlanOptions{Peek: true})
	return err == nil && slices.ContainsFunc(p.Nodes, func(n plan.Node) bool { return n.Name == name && n.Leaving })
}

func (c *cli) nodeReplaceCommand() *cobra.Command {
	return c.changing(&cobra.Command{
		Use:   "replace NAME",
		Short: "Delete a node, with its disks, and build it again",
		Long: `Remove a node and build it again as cluster.yaml now describes it. This mends a
dead node, and is the way to change a node's address, VM id, role or storage.`,
		Args:              arguments(1, 1),
		ValidArgsFunction: c.fromSpec(nodeNames),
	}, func(ctx context.Context, ch *change, args []string) error {
		if _, err := ch.spec.Cluster.Member(args[0]); err != nil {
			return err
		}
		ch.options.Replace = args
		return c.carryOut(ctx, ch)
	})
}

func nodeNames(cluster *spec.Cluster) (names []string) {
	for _, m := range cluster.Members() {
		names = append(names, m.Name)
	}
	return names
}

// fromSpec completes a word with names from cluster.yaml.
func (c *cli) fromSpec(names func(*spec.Cluster) []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		f, err := c.open().Spec()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return names(&f.Cluster), cobra.ShellCompDirectiveNoFileComp
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only for an unknown flag
}
