package spec_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/profiles"
)

// schemaCheck judges YAML as an editor would.
func schemaCheck(t *testing.T) func(text string) error {
	t.Helper()
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(spec.Schema()))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", doc); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
}

func TestSchemaAcceptsThePresets(t *testing.T) {
	check := schemaCheck(t)
	for _, preset := range profiles.Presets() {
		if err := check(preset.Text + "x-anchors: {a: 1}\npatches: [a.yaml, {machine: {}}]\n"); err != nil {
			t.Errorf("%s: %v", preset.Name, err)
		}
	}
}

func TestSchemaAcceptsTheConformanceSpecsThatParse(t *testing.T) {
	dir := os.Getenv("TALWIZ_CONFORMANCE_DIR")
	if dir == "" {
		t.Skip("TALWIZ_CONFORMANCE_DIR is not set")
	}
	check, checked := schemaCheck(t), 0
	paths, _ := filepath.Glob(filepath.Join(dir, "specs", "*.yaml"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := spec.Parse(text); err != nil {
			continue
		}
		if checked++; check(string(text)) != nil {
			t.Errorf("%s: %v", path, check(string(text)))
		}
	}
	if checked == 0 {
		t.Error("no spec was checked")
	}
}

func TestSchemaRefusesMistakes(t *testing.T) {
	check := schemaCheck(t)
	preset, _ := profiles.Find(profiles.Presets(), "ha")
	for right, wrong := range map[string]string{
		"version: 1": "version: 2", "platform: proxmox": "platform: xen", "  bridge:": "  brigde:", "role: worker": "role: minion",
		"cpu: 2": "cpu: two", "memory: 4GiB": "memory: 4096", "name: cp-1, ": "", "cni: flannel": "cni: weave",
	} {
		if check(strings.Replace(preset.Text, right, wrong, 1)) == nil {
			t.Errorf("%q passes in place of %q", wrong, right)
		}
	}
	if !bytes.Contains(spec.Schema(), []byte(`"description": "for VM disks"`)) {
		t.Error("the doc tags are missing")
	}
}
