package addon

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/redact"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// secretField matches what charts and Secrets call their secrets, beyond the fields that redact knows.
var secretField = regexp.MustCompile(`(?i)((api|access|secret|private|license|encryption|master|auth)[-_]?key|\.tls\.key|\.ca\.key|[._]pass)$` +
	`|^\.stringData\.token$`)

// Diff shows how an add-on's values and our own objects would change, with secrets hidden.
func Diff(have Live, want Addon, scrub *redact.Scrubber) string {
	old, secret := []Values{nil}, places(want.Secret)
	if have.Release != nil {
		old[0] = have.Release.Values
	}
	if have.Receipt != nil {
		old = slices.Concat(old, have.Receipt.Before, have.Receipt.After)
		secret = slices.Concat(secret, have.Receipt.Secret) // one that has since been replaced is known only by where it stood
	}
	before := secret.hide(old, nil)
	after := secret.hide(slices.Concat([]Values{want.Values}, want.Before, want.After), old)
	return udiff.Unified("live", "wanted", string(scrub.YAML(before, nil)), string(scrub.YAML(after, before)))
}

// places lists the paths at which secrets stand.
type places []string

// cover reports whether a path is one of them, or lies below one.
func (p places) cover(path string) bool {
	return slices.ContainsFunc(p, func(place string) bool { return path == place || strings.HasPrefix(path, place+".") })
}

// hide writes documents as YAML, and marks the secrets that differ from those in the documents before.
func (p places) hide(docs, before []Values) []byte {
	var nodes []*yaml.Node
	for i, doc := range docs {
		if len(doc) == 0 {
			continue
		}
		known := map[string]any{}
		if i < len(before) {
			rewrite(before[i], func(path string, leaf any) any {
				known[path] = leaf
				return nil
			})
		}
		n, err := yamltext.NodeOf(rewrite(doc, func(path string, leaf any) any { return p.show(path, leaf, known) }))
		if err != nil { // which may quote a value
			n = yamltext.String("these values cannot be shown")
		}
		nodes = append(nodes, n)
	}
	if nodes == nil {
		return nil
	}
	return yamltext.Encode(nodes...)
}

func (p places) show(path string, leaf any, known map[string]any) any {
	text, _ := leaf.(string)
	number, isNumber := leaf.(float64)
	named := secretField.MatchString(path) && (text != "" || isNumber)
	if named || (p.cover(path) && leaf != nil && leaf != "") {
		if was, ok := known[path]; ok && was != leaf {
			return redact.Hidden + " (changed)"
		}
		return redact.Hidden
	}
	if isNumber && number == float64(int64(number)) {
		return int64(number) // or a million would show as 1e+06
	}
	return leaf
}

// schemaFault matches a line in which Helm says what a chart's schema finds wrong with a value, which it may quote.
var schemaFault = regexp.MustCompile(`(?m)at '(/[^']*)': .*$`)

// hideFaults takes the reason off each fault in a secret. A subchart's paths lack its name.
func (p places) hideFaults(text string) string {
	return schemaFault.ReplaceAllStringFunc(text, func(fault string) string {
		pointer := schemaFault.FindStringSubmatch(fault)[1]
		path := strings.NewReplacer("/", ".", "~1", "/", "~0", "~").Replace(pointer)
		if slices.ContainsFunc(p, func(place string) bool { return strings.HasSuffix(place, path) }) {
			return "at '" + pointer + "': the secret does not fit the chart's schema"
		}
		return fault
	})
}
