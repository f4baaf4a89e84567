package access

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// ReadTalosconfig returns the credentials and endpoints of a talosconfig's current context.
func ReadTalosconfig(text []byte) (a Admin, endpoints []string, _ error) {
	config, err := clientconfig.FromBytes(yamltext.Clean(text))
	if err != nil || config.Contexts[config.Context] == nil { // the parser's error could quote a key
		return a, nil, errors.New("it is not a talosconfig with a current context")
	}
	current := config.Contexts[config.Context]
	var errs [3]error
	a.CA, errs[0] = base64.StdEncoding.DecodeString(current.CA)
	a.Certificate, errs[1] = base64.StdEncoding.DecodeString(current.Crt)
	a.Key, errs[2] = base64.StdEncoding.DecodeString(current.Key)
	if errors.Join(errs[:]...) != nil || len(a.Key) == 0 {
		return a, nil, errors.New("its current context has no client certificate")
	}
	return a, current.Endpoints, nil
}

// The merges work on YAML nodes, so that keys we do not know and comments survive.

// MergeKubeconfig adds a cluster to the user's kubeconfig and returns the
// context's name. An entry of that name is replaced only if it has the same CA;
// otherwise ours gets a number.
func (a Admin) MergeKubeconfig(theirs []byte, cluster, server string) (merged []byte, context string, _ error) {
	root, err := mapping(theirs, "a kubeconfig", "kind", "clusters", "contexts", "users")
	if err != nil {
		return nil, "", err
	}
	name := freeName(cluster, func(name string) bool {
		if entry := named(yamltext.Get(root, "clusters"), name); entry != nil {
			return !a.hasCA(yamltext.Get(entry, "cluster"), "certificate-authority-data")
		}
		return named(yamltext.Get(root, "contexts"), kubeContext(name)) != nil || named(yamltext.Get(root, "users"), kubeContext(name)) != nil
	})
	text, err := a.Kubeconfig(name, server)
	if err != nil {
		return nil, "", err
	}
	ours, _ := mapping(text, "")
	for _, key := range []string{"clusters", "contexts", "users"} {
		list, entry := child(root, key, yaml.SequenceNode), yamltext.Get(ours, key).Content[0]
		if list == nil {
			return nil, "", fmt.Errorf("it is not a kubeconfig: %s is not a list", key)
		}
		if old := named(list, yamltext.Get(entry, "name").Value); old == nil {
			list.Content = append(list.Content, entry)
		} else if key != "contexts" { // the user may have chosen a namespace
			*old = *entry
		}
	}
	fillIn(root, ours, "apiVersion", "kind", "current-context")
	return yamltext.Encode(root), kubeContext(name), nil
}

// MergeTalosconfig is MergeKubeconfig for a talosconfig.
func (a Admin) MergeTalosconfig(theirs []byte, cluster string, endpoints []string, node string) (merged []byte, context string, _ error) {
	root, err := mapping(theirs, "a talosconfig", "context", "contexts")
	if err != nil {
		return nil, "", err
	}
	contexts := child(root, "contexts", yaml.MappingNode)
	if contexts == nil {
		return nil, "", errors.New("it is not a talosconfig: contexts is not a map")
	}
	name := freeName(cluster, func(name string) bool {
		entry := yamltext.Get(contexts, name)
		return entry != nil && !a.hasCA(entry, "ca")
	})
	text, err := a.Talosconfig(name, endpoints, node)
	if err != nil {
		return nil, "", err
	}
	ours, _ := mapping(text, "")
	*child(contexts, name, yaml.MappingNode) = *yamltext.Get(yamltext.Get(ours, "contexts"), name)
	fillIn(root, ours, "context")
	return yamltext.Encode(root), name, nil
}

func (a Admin) hasCA(entry *yaml.Node, key string) bool {
	ca := yamltext.Get(entry, key)
	return ca != nil && ca.Value == base64.StdEncoding.EncodeToString(a.CA)
}

func freeName(name string, taken func(string) bool) string {
	free := name
	for n := 1; taken(free); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}

// mapping parses a file that is empty, or one map with any of the keys.
func mapping(text []byte, what string, keys ...string) (*yaml.Node, error) {
	docs, err := yamltext.Parse(text)
	if syntax, ok := errors.AsType[*yamltext.Error](err); ok {
		return nil, fmt.Errorf("line %d: %s", syntax.Line, syntax.Message)
	}
	if len(docs) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	}
	has := func(key string) bool { return yamltext.Get(docs[0], key) != nil }
	if len(docs) > 1 || docs[0].Kind != yaml.MappingNode || (keys != nil && !slices.ContainsFunc(keys, has)) {
		return nil, errors.New("it is not " + what)
	}
	return docs[0], nil
}

// child returns a key's value, which it makes if it is absent or null. It is nil if the value is of another kind.
func child(parent *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	value := yamltext.Get(parent, key)
	if value == nil {
		value = &yaml.Node{Kind: kind}
		parent.Content = append(parent.Content, yamltext.String(key), value)
	} else if value.Tag == "!!null" || (value.Kind == kind && kind != yaml.ScalarNode && len(value.Content) == 0) {
		*value = yaml.Node{Kind: kind}
	}
	if value.Kind != kind {
		return nil
	}
	return value
}

func named(list *yaml.Node, name string) *yaml.Node {
	if list != nil {
		for _, entry := range list.Content {
			if n := yamltext.Get(entry, "name"); n != nil && n.Value == name {
				return entry
			}
		}
	}
	return nil
}

// fillIn copies the values that the user's file lacks.
func fillIn(theirs, ours *yaml.Node, keys ...string) {
	for _, key := range keys {
		if value := child(theirs, key, yaml.ScalarNode); value != nil && value.Value == "" {
			*value = *yamltext.Get(ours, key)
		}
	}
}
