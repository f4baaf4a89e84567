package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/profiles"
	"github.com/talwiz/talwiz/tui/internal/plain"
)

const defaultPreset = "ha"

func (c *cli) initCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a commented cluster.yaml from a preset",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			f, err := preset(name)
			if err != nil {
				return err
			}
			e := c.open()
			at := c.place(e)
			path := at.Path(filepath.Join(e.Dir(), spec.FileName))
			if _, err := e.Spec(); !errors.Is(err, engine.ErrNoSpec) {
				if _, malformed := errors.AsType[spec.Problems](err); err != nil && !malformed {
					return err
				}
				return failf("edit it, or name another folder with -C", "%s already exists; nothing was changed", path)
			}
			if err := e.SaveSpec(f); err != nil {
				return err
			}
			c.out.Linef("Wrote %s: %s.", path, size(f))
			c.out.Linef("Put in your own addresses, then run: %s", at.Command("plan"))
			return nil
		},
	}
	presets := profileNames(profiles.Presets())
	cmd.Flags().StringVar(&name, "preset", defaultPreset, "the preset's `name`: "+strings.Join(presets, ", "))
	completeFlag(cmd, "preset", cobra.FixedCompletions(presets, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func preset(name string) (*spec.File, error) {
	p, err := findProfile(profiles.Presets(), "preset", name)
	if err != nil {
		return nil, err
	}
	return spec.Parse([]byte(p.Text))
}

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
	return plain.Size(roles)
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
				list("Presets, for talwiz init --preset NAME:", profiles.Presets())
				list("\nPatches, for profiles: [NAME] in cluster.yaml:", profiles.Patches())
				list("\nAdd-ons, for addons: [NAME] in cluster.yaml; talwiz profiles addons/NAME prints one:", addons)
				return nil
			}
			p, err := findProfile(all, "preset or patch", args[0])
			if err != nil {
				return err
			}
			return c.write(p.Text)
		},
	}
}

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
