package workspace_test

import (
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/workspace"
)

func TestIgnoreIsNotFooledByComments(t *testing.T) {
	f := workspace.Folder{Dir: t.TempDir()}
	if err := f.Write(".gitignore", []byte("# never commit kubeconfig\r\ntalosconfig\r\n")); err != nil {
		t.Fatal(err)
	}
	if err := f.Ignore(); err != nil {
		t.Fatal(err)
	}
	text, _ := f.Read(".gitignore")
	if !strings.Contains(string(text), "\nkubeconfig\n") || strings.Count(string(text), "talosconfig\n") != 1 {
		t.Errorf(".gitignore holds %q", text)
	}
}
