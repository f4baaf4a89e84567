package render

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/suggest"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/profiles"
)

// patch is one named step of rendering.
type patch struct {
	name, source string
	// shown is the text before ${secret:NAME} is resolved.
	shown []byte
	// docs is the patch with secrets resolved. It is shared between nodes, so it is read-only.
	docs docs
	// file and line say where a user's patch is. Lines within an inline patch are not tracked.
	file string
	line int
}

func (p *patch) problem(severity spec.Severity, node string, err error) spec.Problem {
	problem := spec.Problem{Severity: severity, File: p.file, Line: p.line, Hint: hint.Of(err), Message: node + ": " + err.Error()}
	if p.file == "" {
		problem.Path, problem.Message = "pools", fmt.Sprintf("%s: patch %s: %v", node, p.name, err)
	}
	if unknown, ok := errors.AsType[*unknownKeyError](err); ok && p.file != spec.FileName {
		problem.Line = lineOf(p.docs, unknown.key)
	}
	if problem.Hint == "" && severity == spec.Error {
		problem.Hint = "correct the patch, or move it to the pool or node that it is meant for"
	}
	return problem
}

// loadUserPatches reads each of the user's patches once, however many nodes share it.
func (r *renderer) loadUserPatches() {
	inline := 0
	for _, n := range r.Cluster.Nodes {
		for _, ref := range n.Patches {
			if r.loaded[ref] != nil {
				continue
			}
			p := &patch{name: filepath.ToSlash(ref.File), source: "yours", file: ref.File, shown: []byte(ref.Inline)}
			r.loaded[ref] = p
			if ref.File == "" {
				inline++
				p.name, p.file, p.line = "inline/"+strconv.Itoa(inline), spec.FileName, ref.Line
			} else if !r.read(p, ref) {
				continue
			}
			r.parse(p)
		}
	}
}

func (r *renderer) read(p *patch, ref spec.Patch) bool {
	var err error
	if p.shown, err = r.ReadFile(ref.File); err == nil {
		return true
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	r.problems = append(r.problems, spec.Problem{
		Severity: spec.Error, File: spec.FileName, Line: ref.Line,
		Message: fmt.Sprintf("cannot read the patch %s: %v", ref.File, err), Hint: "give its path from the cluster's folder",
	})
	return false
}

var secretReference = regexp.MustCompile(`\$\{secret:([^}]*)\}`)

func (r *renderer) parse(p *patch) {
	fail := func(line int, message, fix string) {
		r.problems = append(r.problems, spec.Problem{Severity: spec.Error, File: p.file, Line: cmp.Or(p.line, line), Message: message, Hint: fix})
	}
	parsed, err := yamltext.Parse(p.shown)
	if syntax, ok := errors.AsType[*yamltext.Error](err); ok {
		fail(syntax.Line, syntax.Message, syntax.Hint)
		return
	}
	r.Scrubber.Learn(parsed)
	for _, doc := range parsed {
		doc = yamltext.Expand(doc)
		p.docs = append(p.docs, doc)
		// Secrets go into parsed values, so whatever they hold stays text.
		eachScalar(doc, func(n *yaml.Node) {
			if n.Value == "$$patch" { // as escaped for envsubst
				n.Value = "$patch"
			}
			n.Value = secretReference.ReplaceAllStringFunc(n.Value, func(reference string) string {
				name := secretReference.FindStringSubmatch(reference)[1]
				value, ok := r.Secret(name)
				if !ok {
					fail(n.Line, fmt.Sprintf("there is no secret %q", name), "store it with: talwiz secret set "+name)
				}
				return value
			})
		})
	}
}

func eachScalar(n *yaml.Node, visit func(*yaml.Node)) {
	if n.Kind == yaml.ScalarNode {
		visit(n)
	}
	for _, child := range n.Content {
		eachScalar(child, visit)
	}
}

// patchesOf lists a node's patches in order: ours, the profiles, then the user's.
func (r *renderer) patchesOf(t target) (patches []*patch, problems spec.Problems) {
	var names []string
	for _, g := range t.generatedPatches() {
		names = append(names, g.name)
		if len(g.docs) > 0 && !slices.Contains(t.OmitPatches, g.name) {
			patches = append(patches, &patch{name: g.name, source: g.source, docs: g.docs})
		}
	}
	for _, name := range t.OmitPatches {
		if !slices.Contains(names, name) {
			problems.Refuse(r.Cluster.Spec.PathOf(t.Member, "omitPatches"), suggest.Fix(name, names), "omitPatches: there is no generated patch %q", name)
		}
	}
	for i, name := range t.Profiles {
		profile, _ := profiles.Find(profiles.Patches(), name)
		if slices.Index(t.Profiles, name) == i && (t.IsControlPlane() || !profile.ControlPlaneOnly) {
			parsed, _ := yamltext.Parse([]byte(profile.Text)) // a test parses them all
			patches = append(patches, &patch{name: "profiles/" + name, source: "from profiles", docs: parsed})
		}
	}
	for _, ref := range t.Patches {
		patches = append(patches, r.loaded[ref])
	}
	return patches, problems
}

// apply returns a patched copy of a config.
func (p *patch) apply(cfg config.Provider) (patched config.Provider, err error) {
	defer recoverTo(&err)
	if len(p.docs) == 0 {
		return cfg, nil
	}
	if p.docs[0].Kind == yaml.SequenceNode {
		return applyOperations(cfg, p.docs)
	}
	// Loaded anew for each node, as merging lets the result share the patch's memory.
	loaded, err := configloader.NewFromBytes(yamltext.Encode(p.docs...), configloader.WithAllowPatchDelete())
	if err != nil {
		return nil, withoutValues(err)
	}
	patched, err = configpatcher.StrategicMerge(cfg, configpatcher.NewStrategicMergePatch(loaded))
	if err != nil {
		return nil, explain(err)
	}
	return patched, nil
}

// applyOperations applies a JSON6902 patch to the main document. Machinery
// refuses one for a config that has others, as every 1.12 config does.
func applyOperations(cfg config.Provider, lists docs) (config.Provider, error) {
	in := configpatcher.WithConfig(container.NewV1Alpha1(cfg.RawV1Alpha1()))
	for _, operations := range lists {
		loaded, err := configpatcher.LoadPatch(yamltext.Encode(operations))
		if err != nil {
			return nil, errors.New("a list must hold JSON6902 operations, each with an op and a path")
		}
		if in, err = configpatcher.Apply(in, []configpatcher.Patch{loaded}); err != nil {
			return nil, err
		}
	}
	main, err := in.Config()
	if err != nil {
		return nil, withoutValues(err)
	}
	documents := main.Documents()
	for _, doc := range cfg.Documents() {
		if doc.Kind() != "v1alpha1" {
			documents = append(documents, doc)
		}
	}
	return container.New(documents...)
}

// unknownKeyError is a key that Talos does not have.
type unknownKeyError struct{ path, key string }

func (e *unknownKeyError) Error() string { return "Talos has no setting " + e.path }
func (e *unknownKeyError) Hint() string {
	return "check its spelling and indentation against the Talos configuration reference"
}

var quotedValue = regexp.MustCompile(" `[^`]*`")

// withoutValues rewords a decoding error, because machinery quotes the values of unknown keys.
func withoutValues(err error) error {
	_, unknown, ok := strings.Cut(err.Error(), "unknown keys found during decoding:\n")
	if !ok {
		return errors.New(strings.Join(strings.Fields(quotedValue.ReplaceAllString(err.Error(), "")), " "))
	}
	var path []string
	if parsed, err := yamltext.Parse([]byte(unknown)); err == nil && len(parsed) > 0 {
		for n := parsed[0]; len(n.Content) > 0; {
			if n.Kind == yaml.MappingNode {
				path, n = append(path, n.Content[0].Value), n.Content[1]
			} else {
				n = n.Content[0]
			}
		}
	}
	if len(path) == 0 {
		return errors.New("it has a key that Talos does not know")
	}
	return &unknownKeyError{strings.Join(path, "."), path[len(path)-1]}
}

func lineOf(parsed docs, key string) (line int) {
	for _, doc := range parsed {
		eachScalar(doc, func(n *yaml.Node) {
			if line == 0 && n.Value == key {
				line = n.Line
			}
		})
	}
	return line
}
