package redact

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// Scalar is a key or value of a config or patch, with where it stands.
type Scalar struct {
	*yaml.Node
	// Path is dotted keys without list indexes, and starts with the document's kind.
	// The keys of a mapping share one path, which ends in keyMark.
	Path string
	// Name is what a value is called: its key, the name beside it, or the flag before it.
	Name string
}

const keyMark = ".*"

// IsKey tells a key from a value.
func (s Scalar) IsKey() bool { return strings.HasSuffix(s.Path, keyMark) }

// Walk visits each scalar, a key after its value. The value of a JSON6902
// operation counts as being at the operation's path, and that path as a key.
func Walk(docs []*yaml.Node, visit func(Scalar)) {
	for _, doc := range docs {
		if doc.Kind != yaml.SequenceNode {
			walk(Scalar{Node: doc, Path: valueOf(doc, "kind")}, visit)
			continue
		}
		for _, op := range doc.Content {
			at, value := valueOf(op, "path"), yamltext.Get(op, "value")
			if at == "" || value == nil {
				walk(Scalar{Node: op}, visit)
				continue
			}
			path := strings.ReplaceAll(listIndex.ReplaceAllString(at, ""), "/", ".")
			walk(Scalar{value, unescape.Replace(path), path[strings.LastIndex(path, ".")+1:]}, visit)
			visit(Scalar{Node: yamltext.Get(op, "path"), Path: keyMark})
		}
	}
}

var (
	listIndex = regexp.MustCompile(`/(\d+\b|-$)`)
	unescape  = strings.NewReplacer("~1", "/", "~0", "~")
	bareFlag  = regexp.MustCompile(`^--?[\w.-]+$`)
)

func valueOf(n *yaml.Node, key string) string {
	if value := yamltext.Get(n, key); value != nil {
		return value.Value
	}
	return ""
}

func walk(at Scalar, visit func(Scalar)) {
	at.Node, at.Path, at.Name = yamltext.Resolve(at.Node), clip(at.Path), clip(at.Name)
	switch at.Kind {
	case yaml.ScalarNode:
		visit(at)
	case yaml.MappingNode:
		beside := valueOf(at.Node, "name")
		for key, value := range yamltext.Pairs(at.Node) {
			name := key.Value
			if name == "$patch" {
				continue
			} else if name == "value" && beside != "" {
				name = beside
			}
			walk(Scalar{value, at.Path + "." + key.Value, name}, visit)
			visit(Scalar{Node: key, Path: at.Path + keyMark})
		}
	default:
		name := at.Name
		for _, item := range at.Content {
			text := yamltext.Resolve(item).Value
			if bareFlag.MatchString(text) {
				walk(Scalar{item, at.Path, at.Name}, visit)
				name = text
				continue
			}
			walk(Scalar{item, at.Path, name}, visit)
			name = at.Name
		}
	}
}

// clip keeps both ends of a path, so that long keys cost no more for each value below them.
func clip(path string) string {
	const half = 128
	if len(path) <= 2*half {
		return path
	}
	return path[:half] + path[len(path)-half:]
}
