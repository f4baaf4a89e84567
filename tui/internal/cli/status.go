package cli

import "github.com/spf13/cobra"

func (c *cli) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Check the cluster's health; exit 1 if it is unhealthy",
		Args:  arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			e := c.open()
			if _, err := c.readSpec(e); err != nil {
				return err
			}
			health, err := e.Status(cmd.Context())
			switch {
			case cmd.Context().Err() != nil:
				return cmd.Context().Err()
			case err != nil:
				return err
			case asJSON:
				err = c.out.StatusJSON(health)
			default:
				c.out.Status(health)
			}
			if err == nil && !health.Healthy {
				return exitFailed
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the snapshot as JSON")
	return cmd
}
