package cli

import (
	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
)

func (c *cli) kubeconfigCommand() *cobra.Command {
	var merge, asJSON bool
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print fresh admin credentials for kubectl",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			e := c.open()
			_, err := c.readSpec(e)
			switch {
			case err != nil:
				return err
			case merge && asJSON:
				return usagef("use one of them", "--merge prints no credentials, so it does not go with --json")
			case merge:
				return c.merge(e, e.MergeKubeconfig, "kubectl", "--kubeconfig", "config use-context")
			}
			config, err := e.Kubeconfig()
			switch {
			case err != nil:
				return err
			case asJSON:
				return c.out.JSON(config)
			}
			return c.write(string(config.YAML))
		},
	}
	cmd.Flags().BoolVar(&merge, "merge", false, "merge them into $KUBECONFIG or ~/.kube/config, with a backup")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the host and the PEM certificates as JSON")
	return cmd
}

func (c *cli) merge(e *engine.Engine, merge func() (engine.Merged, error), program, fileFlag, use string) error {
	merged, err := merge()
	if err != nil {
		return err
	}
	at := c.place(e)
	c.out.Linef("✓ Merged into %s", at.Path(merged.Path))
	if merged.Unlisted {
		program += " " + fileFlag + " " + at.Path(merged.Path)
	}
	rows := [][]string{{"Use it", program + " " + use + " " + merged.Context}}
	if merged.Backup != "" {
		rows = append(rows, []string{"Backup", at.Path(merged.Backup)})
	}
	c.out.Table("  ", rows)
	return nil
}
