//go:build e2e

package workspace

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

func runAge(t *testing.T, input []byte, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath("age"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("age is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "age", args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
	out, err := cmd.Output()
	must(t, err)
	return out
}

func TestE2ERealAgeOpensAndReplacesTheSecrets(t *testing.T) {
	f := newFolder(t)
	want := saved(t, f)
	plain := runAge(t, nil, "--decrypt", "--identity", f.KeyFile, f.Path(SecretsFile))
	if !bytes.Contains(plain, []byte(want.Talos.Secrets.BootstrapToken)) {
		t.Fatal("age gives something other than the secrets")
	}
	must(t, f.Write(SecretsFile, runAge(t, bytes.Replace(plain, []byte("hunter2"), []byte("edited"), 1), "--encrypt", "--identity", f.KeyFile)))
	got, err := f.Secrets()
	if must(t, err); got.Values["TOKEN"] != "edited\n" || got.Owner() != want.Owner() {
		t.Error("the edit made with age is not read")
	}
}
