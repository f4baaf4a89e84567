package takeover

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// mark stands in for a secret. It is valid base64, as some fields must be.
var mark = regexp.MustCompile(`talwizMark\d{6}`)

// Recover reads back, from the live configs, what each ${secret:NAME} that the
// input cannot resolve stood for. It also names those that it could not find.
func Recover(in render.Input, live map[string]config.Provider) (found map[string]string, missing []string) {
	var names []string
	known := in.Secret
	in.Secret = func(name string) (string, bool) {
		if value, ok := known(name); ok {
			return value, true
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		return fmt.Sprintf("talwizMark%06d", slices.Index(names, name)), true
	}
	configs, _ := render.All(in) // the next plan reports what is wrong with the patches
	byMark := map[string]string{}
	for _, c := range configs {
		if live[c.Node] == nil {
			continue
		}
		ours, _ := render.Documents(c.Provider)
		theirs, _ := render.Documents(live[c.Node])
		for _, doc := range ours {
			path, _ := identity(doc)
			if i := slices.IndexFunc(theirs, func(other *yaml.Node) bool { p, _ := identity(other); return slices.Equal(p, path) }); i >= 0 {
				match(doc, theirs[i], byMark)
			}
		}
	}
	found = map[string]string{}
	for i, name := range names {
		if value, ok := byMark[fmt.Sprintf("talwizMark%06d", i)]; ok {
			found[name] = value
		} else {
			missing = append(missing, name)
		}
	}
	return found, missing
}

func match(ours, theirs *yaml.Node, byMark map[string]string) {
	switch {
	case theirs == nil || ours.Kind != theirs.Kind:
	case ours.Kind == yaml.MappingNode:
		for key, value := range yamltext.Pairs(ours) {
			match(value, yamltext.Get(theirs, key.Value), byMark)
		}
	case ours.Kind == yaml.SequenceNode && len(ours.Content) == len(theirs.Content):
		for i := range ours.Content {
			match(ours.Content[i], theirs.Content[i], byMark)
		}
	case strings.Contains(ours.Value, `talwizMark`) && strings.Contains(ours.Value, "\n") && matchYAML(ours.Value, theirs.Value, byMark):
	case mark.MatchString(ours.Value):
		pattern, err := regexp.Compile(`(?s)^` + mark.ReplaceAllLiteralString(regexp.QuoteMeta(ours.Value), "(.*?)") + `$`)
		if err != nil {
			return
		}
		if parts := pattern.FindStringSubmatch(theirs.Value); parts != nil {
			for i, name := range mark.FindAllString(ours.Value, -1) {
				byMark[name] = parts[i+1]
			}
		}
	}
}

// matchYAML matches within a manifest file, in which a secret is quoted.
func matchYAML(ours, theirs string, byMark map[string]string) bool {
	a, _ := yamltext.Load([]byte(ours))
	b, _ := yamltext.Load([]byte(theirs))
	if len(a) == 0 || len(a) != len(b) || a[0].Kind != yaml.MappingNode || string(yamltext.Encode(a...)) != ours {
		return false
	}
	for i := range a {
		match(a[i], b[i], byMark)
	}
	return true
}
