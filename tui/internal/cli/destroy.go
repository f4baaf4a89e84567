package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
)

func (c *cli) destroyCommand() *cobra.Command {
	var purge bool
	cmd := c.changing(&cobra.Command{
		Use:   "destroy",
		Short: "Delete the cluster's machines and their disks",
		Long: `Delete every machine of the cluster, with its disks. cluster.yaml and
secrets.age stay. In a terminal you type the cluster's name to confirm;
elsewhere it needs --yes --allow-destroy.`,
		Args: arguments(0, 0),
	}, func(ctx context.Context, ch *change, _ []string) error {
		ch.options.Op, ch.options.Purge = engine.Destroy, purge
		return c.carryOut(ctx, ch)
	})
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete Hetzner's snapshots and claimed volumes, and vSphere's templates")
	return cmd
}
