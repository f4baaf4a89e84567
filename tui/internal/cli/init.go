package cli

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/profiles"
)

const defaultPlatform, defaultPreset = string(spec.OnProxmox), "ha"

func (c *cli) initCommand() *cobra.Command {
	var platform, name string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a commented cluster.yaml from a preset",
		Long: `Write a commented cluster.yaml to edit by hand. It never overwrites one.
talwiz profiles describes the presets.`,
		Example: `  talwiz init
  talwiz init --platform hetzner --preset compact`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			f, err := preset(platform, name)
			if err != nil {
				return err
			}
			e := c.open()
			at := c.place(e)
			target := filepath.Join(e.Dir(), spec.FileName)
			file := at.Path(target)
			if _, err := os.Lstat(target); err == nil { // a link that leads nowhere is the user's too
				return failf("edit it, or name another folder with -C", "%s already exists; nothing was changed", file)
			}
			if err := e.SaveSpec(f); err != nil {
				return err
			}
			c.out.Linef("Wrote %s: %s, on %s.", file, size(f), platform)
			c.out.Linef("Its values are examples. Put in your own, then run: %s", at.Command("plan"))
			return nil
		},
	}
	choice := func(value *string, flag, usual string, names []string) {
		cmd.Flags().StringVar(value, flag, usual, "the "+flag+"'s `name`: "+strings.Join(names, ", "))
		completeFlag(cmd, flag, oneOf(names...))
	}
	choice(&platform, "platform", defaultPlatform, platformNames())
	choice(&name, "preset", defaultPreset, profileNames(presetsFor(defaultPlatform)))
	return cmd
}

func platformNames() (names []string) {
	for _, p := range engine.Platforms() {
		names = append(names, string(p.Name))
	}
	return names
}

// presetsFor lists a platform's presets, without the platform in their names.
func presetsFor(platform string) (list []profiles.Profile) {
	for _, p := range profiles.Presets() {
		if strings.Contains(p.Text, "\nplatform: "+platform+"\n") {
			p.Name = path.Base(p.Name)
			list = append(list, p)
		}
	}
	return list
}

func preset(platform, name string) (*spec.File, error) {
	if !slices.Contains(platformNames(), platform) {
		return nil, usagef("use one of: "+strings.Join(platformNames(), ", "), "there is no platform %q", platform)
	}
	p, err := findProfile(presetsFor(platform), "preset", name)
	if err != nil {
		return nil, err
	}
	return spec.Parse([]byte(p.Text))
}
