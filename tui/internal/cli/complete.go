package cli

import (
	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine/spec"
)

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

func poolNames(cluster *spec.Cluster) (names []string) {
	for _, pool := range cluster.Pools {
		names = append(names, pool.Name)
	}
	return names
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}
