//go:build scenario

package app

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

func TestNoScreenShowsASecret(t *testing.T) {
	s := newSite(t, lab.Options{})
	s.write("single")
	const patch = `patches:
  - machine: {registries: {config: {registry.example.com: {auth: {username: me, password: MARKER-registry}}}}}
    cluster: {inlineManifests: [{name: db, contents: "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: MARKER-manifest}}"}]}
`
	if err := os.WriteFile(filepath.Join(s.dir, spec.FileName), append(s.spec().Text, patch...), 0o600); err != nil {
		t.Fatal(err)
	}
	term := s.open(s.options())
	term.send(tea.WindowSizeMsg{Width: 200, Height: 300}) // so that nothing is scrolled out of view
	term.waitFor("a apply")
	term.press("2")
	term.waitFor("inline/1")
	term.press("3")
	term.waitFor("registry.example.com", "inlineManifests")
	term.press("4", "a")
	term.waitFor("is ready")
	term.press("enter")
	term.waitFor("no changes pending")
	term.press("enter")
	term.waitFor("kubelet")

	_, token, _ := strings.Cut(s.getenv("PROXMOX_VE_API_TOKEN"), "=")
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text))[:len(text)/3*4] }
	for frame := range term.seen.Range {
		for _, marker := range []string{"MARKER", token, "PRIVATE KEY", "-----BEGIN EC PRIVATE", "-----BEGIN ED25519 PRIVATE", "-----BEGIN RSA PRIVATE"} {
			if text := frame.(string); strings.Contains(text, marker) || strings.Contains(text, encoded(marker)) {
				t.Fatalf("%q is on this screen:\n%s", marker, text)
			}
		}
	}
}
