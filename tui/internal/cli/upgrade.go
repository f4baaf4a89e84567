package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/tui/internal/app"
	"github.com/talwiz/talwiz/tui/internal/day2"
)

func (c *cli) upgradeCommand() *cobra.Command {
	var talos, kubernetes string
	cmd := c.changing(&cobra.Command{
		Use:   "upgrade",
		Short: "Upgrade Talos, Kubernetes or both",
		Long: `Write new versions in cluster.yaml and upgrade to them, through the minors in
between, one node at a time. It starts with a backup and stops at the first
failure. With no version given, a form offers the valid ones.`,
		Example: "  talwiz upgrade --talos v1.13.9 --kubernetes v1.36.3",
		Args:    arguments(0, 0),
	}, func(ctx context.Context, ch *change, _ []string) (err error) {
		var versions [2]spec.Version
		for i, flag := range [][2]string{{"--talos", talos}, {"--kubernetes", kubernetes}} {
			if err := versions[i].UnmarshalText([]byte(flag[1])); err != nil && flag[1] != "" {
				return usagef("", "%s: %w", flag[0], err)
			}
		}
		phase, err := ch.engine.Phase()
		switch unnamed := versions == [2]spec.Version{}; {
		case err != nil:
			return err
		case phase == engine.NotBuilt:
			return failf("build it with talwiz apply; if its state file was lost, talwiz plan rebuilds that", "%s has not been built", ch.spec.Cluster.Name)
		case unnamed && phase == engine.Built && ch.guided:
			return c.screens(ctx, app.Options{Engine: ch.engine, Spec: ch.spec, Plan: ch.options, Upgrade: true})
		case unnamed && phase == engine.Built:
			return usagef("add --talos VERSION, --kubernetes VERSION or both", "there is no version to upgrade to")
		}
		if ch.spec, err = day2.WithVersions(ch.spec, versions[0], versions[1]); err != nil {
			return err
		}
		return c.carryOut(ctx, ch)
	})
	cmd.Flags().StringVar(&talos, "talos", "", "the Talos `version` to go to")
	cmd.Flags().StringVar(&kubernetes, "kubernetes", "", "the Kubernetes `version` to go to")
	return cmd
}
