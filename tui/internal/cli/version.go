package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const machinery = "github.com/siderolabs/talos/pkg/machinery"

// release is set by the Makefile, through the linker.
var release string

// version is the tag or commit that make or the go command stamped into the binary.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of talwiz and of its Talos library",
		Args:  arguments(0, 0),
		Run: func(*cobra.Command, []string) {
			c.out.Linef("talwiz %s", version())
			if info, ok := debug.ReadBuildInfo(); ok {
				for _, module := range info.Deps {
					if module.Path == machinery {
						c.out.Linef("Talos machinery %s", module.Version)
					}
				}
			}
			c.out.Linef("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
