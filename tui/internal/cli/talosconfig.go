package cli

import "github.com/spf13/cobra"

func (c *cli) talosconfigCommand() *cobra.Command {
	var merge bool
	cmd := &cobra.Command{
		Use:   "talosconfig",
		Short: "Print fresh admin credentials for talosctl",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			e := c.open()
			if _, err := c.readSpec(e); err != nil {
				return err
			}
			if merge {
				return c.merge(e, e.MergeTalosconfig, "talosctl", "--talosconfig", "config context")
			}
			config, err := e.Talosconfig()
			if err != nil {
				return err
			}
			return c.write(string(config))
		},
	}
	cmd.Flags().BoolVar(&merge, "merge", false, "merge them into $TALOSCONFIG or ~/.talos/config, with a backup")
	return cmd
}
