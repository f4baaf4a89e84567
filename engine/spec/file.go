package spec

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// File is a spec together with the text it was read from. Treat it as
// read-only: edits return a new File.
type File struct {
	Cluster Cluster
	// Text is what goes on disk: the user's own bytes, comments and all.
	Text []byte

	root  *yaml.Node
	lines map[string]int
}

// Parse reads a cluster.yaml. Its error is Problems. It checks form only; see
// Cluster.Validate.
func Parse(text []byte) (*File, error) {
	docs, err := yamltext.Parse(text)
	if syntax, ok := errors.AsType[*yamltext.Error](err); ok {
		return nil, Problems{{Severity: Error, File: FileName, Line: syntax.Line, Message: syntax.Message, Hint: syntax.Hint}}
	}
	f := &File{Text: text, lines: map[string]int{}}
	d := decoder{lines: f.lines}
	switch {
	case len(docs) == 0:
		d.fail(&yaml.Node{}, "", "run talwiz init to write an example", "the file is empty")
	case len(docs) > 1:
		d.fail(docs[1], "", "keep one cluster in a file, and put Talos documents in a patch", "there is a second YAML document")
	default:
		f.root = docs[0]
		if version := yamltext.Get(f.root, "version"); version != nil && atoi(version.Value) > FormatVersion {
			d.fail(version, "version", "install a newer talwiz", "format version %s is newer than this talwiz reads", version.Value)
			break
		}
		d.decode(f.root, reflect.ValueOf(&f.Cluster).Elem(), "")
	}
	if len(d.problems) > 0 {
		return nil, f.withValidation(d.problems)
	}
	return f, nil
}

// withValidation adds what the validator finds in the parts that could be read,
// so that one run reports every mistake. A key that could not be read is not
// reported again as missing.
func (f *File) withValidation(unread Problems) Problems {
	all := unread
	for _, p := range f.Validate() {
		related := slices.ContainsFunc(unread, func(u Problem) bool {
			return strings.HasPrefix(p.Path, u.Path) || strings.HasPrefix(u.Path, p.Path)
		})
		if p.Severity == Error && !related {
			all = append(all, p)
		}
	}
	return f.Locate(all)
}

// Validate is Cluster.Validate, with lines.
func (f *File) Validate() Problems { return f.Locate(f.Cluster.Validate()) }

// Locate gives each problem that has a path the line of that key, or of the
// nearest block around it, and sorts the list: errors first, then by line.
func (f *File) Locate(problems Problems) Problems {
	located := slices.Clone(problems)
	for i, p := range located {
		if p.File != "" || p.Path == "" {
			continue
		}
		located[i].File = FileName
		for path := p.Path; path != "" && located[i].Line == 0; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
			located[i].Line = f.lines[path]
		}
	}
	slices.SortStableFunc(located, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return located
}
