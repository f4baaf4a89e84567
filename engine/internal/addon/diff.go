package addon

import (
	"regexp"
	"slices"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/redact"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// secretField matches what charts and Secrets call their secrets, beyond the fields that redact knows.
var secretField = regexp.MustCompile(`(?i)((api|access|secret|private|license|encryption|master|auth)[-_]?key|\.tls\.key|\.ca\.key|[._]pass)$|^\.stringData\.token$`)

// Diff shows how an add-on's values and our own objects would change, with secrets hidden.
func Diff(have Live, want Addon, scrub *redact.Scrubber) string {
	var old []Values
	secret := want.Secret
	if old = append(old, nil); have.Release != nil {
		old[0] = have.Release.Values
	}
	if have.Receipt != nil {
		// A secret that has since been replaced is known only by where it stood.
		old, secret = slices.Concat(old, have.Receipt.Before, have.Receipt.After), slices.Concat(secret, have.Receipt.Secret)
	}
	hide := func(docs, before []Values) []byte {
		var nodes []*yaml.Node
		for i, doc := range docs {
			known := map[string]any{}
			if i < len(before) {
				rewrite(before[i], func(path string, leaf any) any { known[path] = leaf; return nil })
			}
			var n yaml.Node
			_ = n.Encode(rewrite(doc, func(path string, leaf any) any { // it holds only what JSON can
				if number, ok := leaf.(float64); ok && number == float64(int64(number)) {
					return int64(number) // or a million would show as 1e+06
				}
				if text, _ := leaf.(string); text == "" || (!slices.Contains(secret, path) && !secretField.MatchString(path)) {
					return leaf
				}
				if was, ok := known[path]; ok && was != leaf {
					return redact.Hidden + " (changed)"
				}
				return redact.Hidden
			}))
			if len(doc) > 0 {
				nodes = append(nodes, &n)
			}
		}
		if nodes == nil {
			return nil
		}
		return yamltext.Encode(nodes...)
	}
	before, after := hide(old, nil), hide(slices.Concat([]Values{want.Values}, want.Before, want.After), old)
	return udiff.Unified("live", "wanted", string(scrub.YAML(before, nil)), string(scrub.YAML(after, before)))
}
