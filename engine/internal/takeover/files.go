package takeover

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/redact"
	"github.com/talwiz/talwiz/engine/internal/render"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
	"github.com/talwiz/talwiz/engine/spec"
)

// writer turns patches into files that are safe to commit.
type writer struct {
	*describer
	files  map[string][]byte
	values map[string]string
}

func newWriter(d *describer) *writer {
	return &writer{describer: d, files: map[string][]byte{}, values: map[string]string{}}
}

// add writes a patch under a name that no other file has.
func (w *writer) add(p Patch) spec.Patch {
	var docs []*yaml.Node
	for _, doc := range p.Docs {
		docs = append(docs, clone(doc, p.Sealed == nil))
	}
	w.hide(docs, p.Sealed)
	text, stem := yamltext.Encode(docs...), "patches/"+cmp.Or(render.Label(p.Name), "patch")
	for i, name := 2, stem+".yaml"; ; i, name = i+1, fmt.Sprintf("%s-%d.yaml", stem, i) {
		old, taken := w.files[name]
		if !taken {
			old = w.Holds(name)
		}
		if old == nil || bytes.Equal(old, text) || (!taken && says(old, docs)) {
			if w.files[name] = old; old == nil {
				w.files[name] = text
			}
			return spec.Patch{File: name}
		}
	}
}

// says reports whether a file that is there already is the same patch.
func says(text []byte, docs []*yaml.Node) bool {
	parsed, err := yamltext.Parse(text)
	return err == nil && slices.EqualFunc(parsed, docs, func(a, b *yaml.Node) bool { return equal(yamltext.Expand(a), b) })
}

// clone copies a node without its aliases, and with texts of several lines as blocks.
func clone(n *yaml.Node, comments bool) *yaml.Node {
	n = yamltext.Resolve(n)
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	if comments {
		out.HeadComment, out.LineComment, out.FootComment = n.HeadComment, n.LineComment, n.FootComment
	}
	if n.Kind == yaml.ScalarNode && strings.Contains(n.Value, "\n") {
		out.Style = yaml.LiteralStyle
	}
	for key, value := range yamltext.Pairs(n) {
		out.Content = append(out.Content, clone(key, comments), clone(value, comments))
	}
	for _, item := range n.Content {
		if n.Kind == yaml.SequenceNode {
			out.Content = append(out.Content, clone(item, comments))
		}
	}
	return out
}

// values visits each value that is text, with its key.
func values(n *yaml.Node, key string, visit func(key string, n *yaml.Node)) {
	if n.Kind == yaml.ScalarNode && n.ShortTag() == "!!str" {
		visit(key, n)
	}
	for i, child := range n.Content {
		if n.Kind != yaml.MappingNode {
			values(child, key, visit)
		} else if i%2 == 1 {
			values(child, n.Content[i-1].Value, visit)
		}
	}
}

var (
	reference = regexp.MustCompile(`\$\{secret:([^}]*)\}`)
	// looksSecret matches free text that has a credential written in it.
	looksSecret = regexp.MustCompile(`(?i)PRIVATE KEY|kind:\s*"?Secret\b|(pass(word|wd|phrase)?|token|secret|key|auth)\w*"?\s*[:= ]\s*"?[^\s"$]{6}`)
	notInName   = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

// hide puts a reference in the place of each secret.
func (w *writer) hide(docs []*yaml.Node, sealed []string) {
	whole := func(name string, n *yaml.Node) {
		// What was hidden within it goes back in, as a secret's own references are not resolved.
		value := reference.ReplaceAllStringFunc(n.Value, func(ref string) string { return w.values[reference.FindStringSubmatch(ref)[1]] })
		*n = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: w.refer(name, value), HeadComment: n.HeadComment}
	}
	names := slices.SortedFunc(maps.Keys(w.Hidden), func(a, b string) int { return cmp.Or(len(w.Hidden[b])-len(w.Hidden[a]), cmp.Compare(a, b)) })
	for _, doc := range docs {
		values(doc, "", func(key string, n *yaml.Node) {
			structural := slices.Contains([]string{"apiVersion", "kind", "op", "$patch"}, key) || (doc.Kind == yaml.SequenceNode && key == "path")
			switch {
			case structural:
			case reference.MatchString(n.Value), slices.Contains(sealed, n.Value) && n.Value != "": // the first is text that only looks like ours
				n.Value, n.Style = w.refer(key, n.Value), 0
			default:
				n.Value = w.hideWithin(n.Value, names)
			}
		})
	}
	redact.Fields(docs, func(path string, n *yaml.Node, free bool) {
		if !free || !w.Public || looksSecret.MatchString(reference.ReplaceAllString(n.Value, "$$")) {
			whole(path, n)
		}
	})
}

// hideWithin refers to each hidden value that is in a text, the longest first.
func (w *writer) hideWithin(text string, names []string) string {
	for i, name := range names {
		if value := w.Hidden[name]; holds(text, value) {
			parts := strings.Split(text, value)
			for j := range parts {
				parts[j] = w.hideWithin(parts[j], names[i+1:])
			}
			return strings.Join(parts, w.refer(name, value))
		}
	}
	return text
}

// holds is strings.Contains, except that a short value could be part of anything.
func holds(text, value string) bool {
	return value != "" && (text == value || (len(value) >= 4 && strings.Contains(text, value)))
}

func (d *describer) hides(text string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d.Hidden)), func(value string) bool { return holds(text, value) })
}

// refer stores a value, once, and returns the reference to it.
func (w *writer) refer(name, value string) string {
	stem := cmp.Or(strings.Trim(notInName.ReplaceAllString(name, "-"), "._-"), "value")
	for i, name := 2, stem; ; i, name = i+1, fmt.Sprintf("%s-%d", stem, i) {
		if old, taken := w.values[name]; !taken || old == value {
			w.values[name] = value
			return "${secret:" + name + "}"
		}
	}
}

// exposed names the hidden values that the spec needs for its own fields, which take no reference.
func (d *describer) exposed(f *spec.File) (notes spec.Problems) {
	for _, name := range slices.Sorted(maps.Keys(d.Hidden)) {
		if holds(string(f.Text), d.Hidden[name]) {
			notes.Warn("", "look at it before you commit it", "the value of %s is in %s as plain text, since only patches can refer to a secret", name, spec.FileName)
		}
	}
	return notes
}
