package render

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/yamltext"
	"github.com/talwiz/talwiz/engine/spec"
)

// cni switches off Flannel, and for Cilium kube-proxy too.
func (t target) cni() docs {
	cni := t.cluster.Spec.Kubernetes.CNI
	if cni == spec.Flannel || !t.IsControlPlane() {
		return nil
	}
	var proxy *yaml.Node
	if cni == spec.Cilium {
		proxy = at("proxy.disabled", plain("true"))
	}
	return docs{at("cluster", block(at("network.cni.name", str("none")), proxy))}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// manifests gives every control plane the same ones, as Talos asks.
func (t target) manifests() docs {
	if !t.IsControlPlane() {
		return nil
	}
	var urls, inline docs
	for _, m := range t.cluster.Spec.Manifests {
		if m.IsURL() {
			urls = append(urls, str(string(m)))
		} else if text := t.manifestFiles[m]; text != "" {
			inline = append(inline, block(at("name", str(notInName.ReplaceAllString(fileOf(m), "-"))), at("contents", str(text))))
		}
	}
	return nonEmpty(at("cluster", block(at("extraManifests", list(urls...)), at("inlineManifests", list(inline...)))))
}

func fileOf(m spec.Manifest) string { return path.Clean(strings.ReplaceAll(string(m), `\`, "/")) }

// manifestFiles holds the text of each, by the name that the spec gives.
type manifestFiles map[spec.Manifest]string

func (r *renderer) loadManifests() {
	r.manifestFiles = manifestFiles{}
	for i, m := range r.Cluster.Spec.Manifests {
		if m.IsURL() {
			continue
		}
		text, err := r.ReadFile(fileOf(m))
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			r.problems.Refuse(fmt.Sprintf("manifests[%d]", i), "give a file's path from the cluster's folder, or a URL that starts with https://", "cannot read the manifest %s: %v", m, err)
			continue
		}
		r.manifestFiles[m] = r.manifest(fileOf(m), text)
	}
}

// manifest checks a file and resolves its secrets. Talos itself reports a wrong one only in its log.
func (r *renderer) manifest(file string, text []byte) string {
	fail := func(line int, message, fix string) {
		r.problems = append(r.problems, spec.Problem{Severity: spec.Error, File: file, Line: line, Message: message, Hint: fix})
	}
	objects, err := yamltext.Parse(text)
	if syntax, ok := errors.AsType[*yamltext.Error](err); ok {
		fail(syntax.Line, syntax.Message, syntax.Hint)
		return ""
	}
	for _, object := range objects {
		for _, each := range unlisted(object) {
			if key := missingKey(each); key != "" {
				fail(each.Line, "this is not a Kubernetes object: it has no "+key, "put one object in each YAML document, with --- between them")
			}
		}
		eachScalar(object, func(n *yaml.Node) {
			if r.resolve(n, fail) {
				n.Style = yaml.DoubleQuotedStyle // Kubernetes would read a bare yes or 1e3 as no text
			}
		})
	}
	if len(objects) == 0 {
		return ""
	}
	return string(yamltext.Encode(objects...))
}

// unlisted gives the items of a List, as kubectl get writes and Talos unwraps, or else the object itself.
func unlisted(object *yaml.Node) docs {
	if items := yamltext.Get(object, "items"); items != nil && items.Kind == yaml.SequenceNode && yamltext.Get(object, "kind") != nil {
		return items.Content
	}
	return docs{object}
}

// missingKey names the first of the keys of every Kubernetes object that this one lacks.
func missingKey(object *yaml.Node) string {
	for _, key := range []string{"apiVersion", "kind", "metadata.name"} {
		if value := yamltext.Get(object, strings.Split(key, ".")...); value == nil || value.Value == "" {
			return key
		}
	}
	return ""
}
