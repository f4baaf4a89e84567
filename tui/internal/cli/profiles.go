package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/profiles"
	"github.com/talwiz/talwiz/tui/internal/output"
)

func findProfile(list []profiles.Profile, kind, name string) (profiles.Profile, error) {
	p, ok := profiles.Find(list, name)
	if !ok {
		return p, usagef("use one of: "+strings.Join(profileNames(list), ", "), "there is no %s %q", kind, name)
	}
	return p, nil
}

func profileNames(list []profiles.Profile) (names []string) {
	for _, p := range list {
		names = append(names, p.Name)
	}
	return names
}

func size(f *spec.File) string {
	var roles []spec.Role
	for _, m := range f.Cluster.Members() {
		roles = append(roles, m.Role)
	}
	return output.Size(roles)
}

func (c *cli) profilesCommand() *cobra.Command {
	var addons, addonFiles []profiles.Profile
	for _, a := range profiles.Addons() {
		addons = append(addons, profiles.Profile{Name: a.Name, Summary: a.Summary})
		addonFiles = append(addonFiles, profiles.Profile{Name: "addons/" + a.Name, Text: a.Text})
	}
	all := slices.Concat(profiles.Presets(), profiles.Patches(), addonFiles)
	list := func(title string, list []profiles.Profile) {
		var rows [][]string
		for _, p := range list {
			rows = append(rows, []string{p.Name, p.Summary})
		}
		c.out.Linef("%s", title)
		c.out.Table("  ", rows)
	}
	return &cobra.Command{
		Use:       "profiles [NAME]",
		Short:     "List the presets, named patches and add-ons, or print one",
		Args:      arguments(0, 1),
		ValidArgs: profileNames(all),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				list("Presets, for talwiz init --preset NAME [--platform PLATFORM]:", presetsFor(defaultPlatform))
				list("\nPatches, for profiles: [NAME] in cluster.yaml:", profiles.Patches())
				list("\nAdd-ons, for addons: [NAME] in cluster.yaml:", addons)
				c.out.Linef("\nTo read one, add its name, as in ha, hetzner/ha, longhorn or addons/longhorn.")
				return nil
			}
			p, err := findProfile(all, "preset, patch or add-on", args[0])
			if err != nil {
				return err
			}
			return c.write(p.Text)
		},
	}
}
