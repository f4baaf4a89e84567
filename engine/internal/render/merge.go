package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/merge"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// draft is a config that patches change in place. It does what machinery's
// StrategicMerge does, without a copy of the whole config for each patch, and
// without its failure on deleting what is absent.
type draft struct {
	// documents starts with the main one. config is a view of them.
	documents []configdoc.Document
	config    config.Provider
}

func newDraft(base config.Provider) *draft {
	clone := base.Clone()
	return &draft{clone.Documents(), clone}
}

func (d *draft) main() *v1alpha1.Config { return d.documents[0].(*v1alpha1.Config) }

func idOf(doc configdoc.Document) string {
	if named, ok := doc.(configdoc.NamedDocument); ok {
		return doc.Kind() + "/" + named.Name()
	}
	return doc.Kind()
}

func (d *draft) apply(p *patch) (failed *fault) {
	defer func() {
		if r := recover(); r != nil {
			failed = &fault{message: fmt.Sprintf("the Talos library cannot handle this: %v", r)}
		}
	}()
	for steps := p.steps; len(steps) > 0; {
		n := 1
		if steps[0].operation == nil {
			failed = d.merge(steps[0])
		} else {
			for n < len(steps) && steps[n].operation != nil {
				n++
			}
			failed = d.operate(steps[:n])
		}
		if steps = steps[n:]; failed != nil {
			return failed
		}
	}
	d.translate(p)
	view, err := container.New(d.documents...)
	if err != nil {
		return &fault{message: err.Error(), fix: "delete the earlier document with  $patch: delete, or list its patch in omitPatches"}
	}
	d.config = view
	return nil
}

func (d *draft) merge(s *step) *fault {
	id := idOf(s.document)
	i := slices.IndexFunc(d.documents, func(doc configdoc.Document) bool { return idOf(doc) == id })
	selector, deletes := s.document.(configloader.Selector)
	var err error
	switch {
	case i < 0 && (deletes || s.bare):
	case i < 0:
		d.documents = append(d.documents, s.document.Clone())
	case !deletes:
		err = merge.Merge(d.documents[i], s.document.Clone()) // the result shares memory with what is merged in
	default:
		if err = selector.ApplyTo(d.documents[i]); errors.Is(err, configloader.ErrLookupFailed) {
			return nil
		}
		if s.found.Store(true); errors.Is(err, configloader.ErrZeroedDocument) {
			d.documents, err = slices.Delete(d.documents, i, i+1), nil
		}
	}
	if err != nil {
		return &fault{message: err.Error(), line: s.line}
	}
	return nil
}

// operate applies JSON6902 operations to the main document. Machinery refuses
// them for a config that has others, as every 1.12 config does.
func (d *draft) operate(steps []*step) *fault {
	in := configpatcher.WithConfig(container.NewV1Alpha1(d.main()))
	for _, s := range steps {
		out, err := configpatcher.Apply(in, []configpatcher.Patch{s.operation})
		switch {
		case err == nil:
			in = out
			s.found.Store(true)
		case s.deletes == "":
			_, cause, _ := strings.Cut(err.Error(), "machine config: ")
			return &fault{message: "the operation " + s.what + " failed: " + cause, line: s.line,
				fix: "add what holds the path first, move the patch to the pool that has it, or write an ordinary patch, which creates what is missing"}
		}
	}
	patched, err := in.Config()
	if err != nil {
		f := fault{message: withoutValues(err).Error()}
		if text, _ := in.Bytes(); text != nil {
			f = diagnoseText(text, err)
		}
		return &f
	}
	d.documents[0] = patched.Documents()[0]
	return nil
}
