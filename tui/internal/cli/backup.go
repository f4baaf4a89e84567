package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
)

func (c *cli) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save etcd and the cluster's folder in one encrypted file",
		Long: `Write an age-encrypted archive with a verified etcd snapshot and the cluster's
folder. The key that opens secrets.age opens it. It holds no volume's data.`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.open().Backup(cmd.Context(), args[0]); err != nil {
				return err
			}
			c.out.Linef("✓ Saved %s. Keep a copy of your key apart from it.", args[0])
			return nil
		},
	}
	// Scripts pass the same flags to every command of a cluster's life.
	cmd.Flags().BoolP("yes", "y", false, "has no effect: a backup asks nothing")
	return cmd
}

func (c *cli) restoreCommand() *cobra.Command {
	var force bool
	cmd := c.changing(&cobra.Command{
		Use:   "restore FILE",
		Short: "Bring back a cluster whose control planes are lost",
		Long: `Build the control planes again and recover etcd from a backup. In an empty
folder it first unpacks the cluster's files. It refuses a cluster whose etcd is
alive. In a terminal you type the cluster's name to confirm; elsewhere it needs
--yes --allow-destroy.`,
		Args: arguments(1, 1),
	}, func(ctx context.Context, ch *change, args []string) error {
		ch.options.Op, ch.options.Backup, ch.options.Force = engine.Restore, args[0], force
		return c.carryOut(ctx, ch)
	})
	cmd.Flags().BoolVar(&force, "force", false, "keep no copy of a control plane's own etcd data before it is erased")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		_, err := c.open().Unpack(cmd.Context(), args[0])
		return err
	}
	return cmd
}
