package redact

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

var (
	// secretPath matches the fields that hold secrets or free text that may. Paths
	// are dotted keys without list indexes, and start with the document's kind.
	secretPath = regexp.MustCompile(`(?i)(token|secret|password|passphrase|privatekey|presharedkey|\.auth|\.(ca|aggregatorCA|serviceAccount|clientIdentity)\.key` +
		`|\.files\.content|\.configFiles\.content|\.inlineManifests\.contents|\.environment|\.env\.value|SideroLinkConfig\.apiUrl)$` +
		`|^(\.machine\.env|\.cluster\.extraManifestHeaders|EnvironmentConfig\.variables)\.`)
	bulkPath    = regexp.MustCompile(`\.crt$`)
	urlPassword = regexp.MustCompile(`(://[^/:@\s]+:)[^/@\s]+@`)
	urlToken    = regexp.MustCompile(`(?i)([?&]\w*token=)[^&\s$][^&\s]*`)
	reference   = regexp.MustCompile(`^\$\{secret:[^}]*\}$`)
)

// YAML hides the secrets in a machine config or a patch, and shortens its
// certificates. If before is not nil, a hidden value that it lacks is marked as
// changed, so that a diff of the two still shows it. Unreadable text is hidden whole.
func (s *Scrubber) YAML(text, before []byte) []byte {
	docs, err := yamltext.Parse(text)
	if err != nil {
		return []byte(Hidden + "\n")
	}
	known := map[[2]string]bool{}
	if old, err := yamltext.Parse(before); err == nil {
		scalars(old, func(path string, n *yaml.Node) { known[[2]string{path, n.Value}] = true })
	}
	for i, doc := range docs {
		docs[i] = yamltext.Expand(doc) // an alias could carry a secret to a harmless key
	}
	scalars(docs, func(path string, n *yaml.Node) {
		shown := urlPassword.ReplaceAllString(s.Text(n.Value), "${1}"+Hidden+"@")
		shown = urlToken.ReplaceAllString(shown, "${1}"+Hidden)
		switch {
		case n.Value == "" || reference.MatchString(n.Value):
		case secretPath.MatchString(path):
			shown = Hidden
		case bulkPath.MatchString(path) && len(n.Value) > 100:
			shown = "<certificate>"
		}
		if shown == n.Value {
			return
		}
		if before != nil && !known[[2]string{path, n.Value}] {
			shown += " (changed)"
		}
		*n = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: shown, Line: n.Line}
	})
	if len(docs) == 0 {
		return nil
	}
	return yamltext.Encode(docs...)
}

// Learn records the values that a config or patch holds in secret fields, so
// that Text hides them if an error quotes them.
func (s *Scrubber) Learn(docs []*yaml.Node) {
	scalars(docs, func(path string, n *yaml.Node) {
		// The environment is hidden where it stands, but holds addresses that messages need.
		if secretPath.MatchString(path) && !strings.Contains(path, ".env") && !reference.MatchString(n.Value) {
			s.Add(n.Value)
		}
	})
}

// scalars visits each value with its path. The value of a JSON6902 operation
// counts as being at the operation's path.
func scalars(docs []*yaml.Node, visit func(path string, n *yaml.Node)) {
	for _, doc := range docs {
		if doc.Kind != yaml.SequenceNode {
			path := ""
			if kind := yamltext.Get(doc, "kind"); kind != nil {
				path = kind.Value
			}
			walk(doc, path, visit)
			continue
		}
		for _, op := range doc.Content {
			if at, value := yamltext.Get(op, "path"), yamltext.Get(op, "value"); at != nil && value != nil {
				walk(value, strings.ReplaceAll(listIndex.ReplaceAllString(at.Value, ""), "/", "."), visit)
			} else {
				walk(op, "", visit)
			}
		}
	}
}

var listIndex = regexp.MustCompile(`/(\d+\b|-$)`)

func walk(n *yaml.Node, path string, visit func(string, *yaml.Node)) {
	switch n = yamltext.Resolve(n); n.Kind {
	case yaml.ScalarNode:
		visit(path, n)
	case yaml.MappingNode:
		for key, value := range yamltext.Pairs(n) {
			if key.Value != "$patch" {
				walk(value, path+"."+key.Value, visit)
			}
		}
	default:
		for _, item := range n.Content {
			walk(item, path, visit)
		}
	}
}
