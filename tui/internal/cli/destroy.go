package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
)

func (c *cli) destroyCommand() *cobra.Command {
	var purge, force bool
	cmd := c.changing(&cobra.Command{
		Use:   "destroy",
		Short: "Delete the cluster's machines and their disks",
		Long: `Delete every machine of the cluster, with its disks, after a snapshot of etcd.
cluster.yaml and your own secrets stay, and the CAs are renewed.
In a terminal you type the cluster's name to confirm;
elsewhere it needs --yes --allow-destroy.`,
		Args: arguments(0, 0),
	}, func(ctx context.Context, ch *change, _ []string) error {
		ch.options.Op, ch.options.Purge, ch.options.Force = engine.Destroy, purge, force
		return c.carryOut(ctx, ch)
	})
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete Hetzner's snapshots and claimed volumes, and vSphere's templates")
	cmd.Flags().BoolVar(&force, "force", false, "take no snapshot first, and go on although nodes do not answer")
	return cmd
}
