package redact

import (
	"regexp"

	"go.yaml.in/yaml/v3"
)

var freeText = regexp.MustCompile(`(?i)\.(content|contents|environment|env\.value)$|^(\.machine\.env|EnvironmentConfig\.variables)\.`)

// Fields visits each value of a config or patch that YAML would hide for where
// it stands. Free says that it is text, such as a file, that only may hold a secret.
func Fields(docs []*yaml.Node, visit func(path string, n *yaml.Node, free bool)) {
	scalars(docs, func(path string, n *yaml.Node) {
		switch {
		case n.Value == "" || n.Tag == "!!null" || reference.MatchString(n.Value):
		case urlPassword.MatchString(n.Value) || urlToken.MatchString(n.Value):
			visit(path, n, false)
		case secretPath.MatchString(path):
			visit(path, n, freeText.MatchString(path))
		}
	})
}
