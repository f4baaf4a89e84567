package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
)

func (c *cli) renderCommand() *cobra.Command {
	var out, format string
	var limit uint32
	cmd := &cobra.Command{
		Use:   "render --out DIR [NODE...]",
		Short: "Write each node's Talos machine config, offline",
		Long: `Write one machine config a node, as DIR/<node>.yaml or DIR/<node>.b64. They hold
the cluster's private keys, so only you can read them.`,
		ValidArgsFunction: c.fromSpec(nodeNames),
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if out == "" {
				return usagef("name the folder to write to, as in --out configs", "--out is missing")
			}
			if format != "yaml" && format != "base64" {
				return usagef("use yaml or base64", "there is no format %q", format)
			}
			e := c.open()
			f, err := c.readSpec(e)
			if err != nil {
				return err
			}
			configs, warnings, err := e.Render(cmd.Context(), f, nodes...)
			if err != nil {
				return err
			}
			c.err.Problems(warnings)
			for _, config := range configs {
				path, text := filepath.Join(out, config.Node+".yaml"), config.YAML
				if format == "base64" {
					path = filepath.Join(out, config.Node+".b64")
					if text, err = c.userData(&f.Cluster, config, int(limit)); err != nil {
						return err
					}
				}
				if sameFile(path, filepath.Join(e.Dir(), spec.FileName)) {
					return usagef("name another folder with --out", "the config of node %s would overwrite %s", config.Node, spec.FileName)
				}
				if err := writePrivate(path, text); err != nil {
					return fmt.Errorf("write the config of %s: %w", config.Node, err)
				}
				c.out.Linef("%s", path)
			}
			c.err.Linef("These files hold the cluster's secrets. Keep them out of git.")
			if format == "base64" {
				c.err.Linef("A cloud keeps user data where pods can read it, so block their way to its metadata service.")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the `folder` to write to")
	cmd.Flags().StringVar(&format, "format", "yaml", "yaml or base64")
	cmd.Flags().Uint32Var(&limit, "limit", 0, "compress base64 that has more `bytes` than this (default: the cloud's limit)")
	completeFlag(cmd, "format", cobra.FixedCompletions([]string{"yaml", "base64"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *cli) userData(cluster *spec.Cluster, config engine.MachineConfig, limit int) ([]byte, error) {
	m, _ := cluster.Member(config.Node) // it was rendered
	limit = cmp.Or(limit, engine.UserDataLimit(m.Talos.Platform))
	text, compressed, err := config.UserData(limit)
	if compressed {
		c.err.Linef("The config of %s is compressed with gzip, to fit in %d bytes. Talos detects that.", config.Node, limit)
	}
	return text, err
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

// writePrivate replaces a file with one that only its owner can read, whatever the old one's mode.
func writePrivate(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".talwiz-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	_, err = temp.Write(text)
	if err := errors.Join(err, temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
