package yamltext

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Resolve follows an alias.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Pairs yields a mapping's keys and values: its own, then those that a merge
// key brings and that it does not override.
func Pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		seen := map[string]bool{}
		for stack := []*yaml.Node{n}; len(stack) > 0; {
			current := Resolve(stack[len(stack)-1])
			stack = stack[:len(stack)-1]
			if current.Kind != yaml.MappingNode {
				continue
			}
			var merged []*yaml.Node
			for i := 0; i+1 < len(current.Content); i += 2 {
				key, value := Resolve(current.Content[i]), Resolve(current.Content[i+1])
				switch {
				case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
					merged = append(merged, value.Content...)
				case key.Tag == "!!merge":
					merged = append(merged, value)
				case !seen[key.Value]:
					seen[key.Value] = true
					if !yield(key, value) {
						return
					}
				}
			}
			slices.Reverse(merged)
			stack = append(stack, merged...)
		}
	}
}

// Get follows keys down from a mapping. It returns nil if one is missing.
func Get(n *yaml.Node, keys ...string) *yaml.Node {
	for _, want := range keys {
		var found *yaml.Node
		for key, value := range Pairs(n) {
			if key.Value == want {
				found = value
			}
		}
		if n = found; n == nil {
			return nil
		}
	}
	return n
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// SameKey reports whether typed is the camel-case key name, in any case and
// with any hyphens, underscores or spaces.
func SameKey(typed, name string) bool { return strings.EqualFold(separators.Replace(typed), name) }

// Expand returns a copy with no aliases, merge keys, anchors or comments.
func Expand(n *yaml.Node) *yaml.Node {
	n = Resolve(n)
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line, Column: n.Column}
	if n.Kind == yaml.MappingNode {
		for key, value := range Pairs(n) {
			out.Content = append(out.Content, Expand(key), Expand(value))
		}
		return out
	}
	for _, child := range n.Content {
		out.Content = append(out.Content, Expand(child))
	}
	return out
}

// String returns a scalar that stays a string whatever it holds.
func String(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if s == "<<" { // which the library writes bare, and reads back as a merge key
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
