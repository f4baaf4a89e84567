package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine/spec"
)

func (c *cli) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate",
		Short: "Check cluster.yaml and its patches, offline",
		Long:  "Run every check that needs no network and no credentials. It writes nothing.",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			e := c.open()
			f, err := c.readSpec(e)
			if err != nil {
				return err
			}
			problems := e.Validate(f)
			if problems.Failed() {
				return problems
			}
			c.err.Problems(problems)
			return c.write(fmt.Sprintf("✓ %s is valid: %s, %s\n", spec.FileName, f.Cluster.Name, size(f)))
		},
	}
}
