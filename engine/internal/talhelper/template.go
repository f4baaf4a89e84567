package talhelper

import (
	"errors"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/yamltext"
	"github.com/talwiz/talwiz/engine/spec"
)

// template fills in a Go template, which sees the main document of the node's config.
func (r *reader) template(file string, at *yaml.Node, source string, cfg config.Provider) string {
	env := func(name string) string { return r.expand(file, at, "${"+name+":-}") }
	text, err := execute(filepath.Base(file), source, template.FuncMap{"env": env}, cfg.RawV1Alpha1())
	if err != nil {
		r.report(spec.Error, file, at, "write the value in its place", "%v", err)
		return ""
	}
	const fix = "talwiz has no templates, so edit the patches when their values change"
	r.report(spec.Warning, file, nil, fix, "its templates were filled in for each node")
	return text
}

func execute(name, source string, more template.FuncMap, data any) (string, error) {
	t, err := template.New(name).Funcs(sprig.HermeticTxtFuncMap()).Funcs(more).Parse(source)
	if err != nil {
		return "", err
	}
	var out boundedText
	err = t.Execute(&out, data)
	return out.text.String(), err
}

// boundedText stops a template that would write more than a file may hold.
type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(more []byte) (int, error) {
	if b.text.Len()+len(more) > yamltext.MaxBytes {
		return 0, errors.New("its templates give more than 4 MiB")
	}
	return b.text.Write(more)
}
