package cli

import (
	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine/spec"
)

func (c *cli) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of cluster.yaml, for editors",
		Long: `Print the JSON Schema of cluster.yaml. Save it beside the file, and an editor
with a YAML language server completes keys once cluster.yaml starts with:

  # yaml-language-server: $schema=cluster.schema.json`,
		Example: "  talwiz schema > cluster.schema.json",
		Args:    arguments(0, 0),
		RunE:    func(*cobra.Command, []string) error { return c.write(string(spec.Schema())) },
	}
}
