//go:build e2e && linux

package tui

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestE2EInstallFromTheDeb(t *testing.T) {
	need(t, "make")
	need(t, "dpkg-deb")
	dist, root := t.TempDir(), t.TempDir()
	mustRun(t, exec.Command("make", "-C", "..", "dist", "DIST="+dist, "VERSION=1.2.3-rc.1", "TARGETS=linux/"+runtime.GOARCH))
	sums := exec.Command("sha256sum", "--check", "SHA256SUMS")
	sums.Dir = dist
	if out := mustRun(t, sums); !strings.Contains(out, ".deb: OK") || !strings.Contains(out, ".tar.gz: OK") {
		t.Errorf("the checksums cover:\n%s", out)
	}
	deb := filepath.Join(dist, "talwiz_1.2.3-rc.1_"+runtime.GOARCH+".deb")
	if version := mustRun(t, exec.Command("dpkg-deb", "--field", deb, "Version")); version != "1.2.3~rc.1\n" {
		t.Errorf("the package's version is %q", version)
	}
	mustRun(t, exec.Command("dpkg-deb", "--extract", deb, root))
	installed(t, filepath.Join(root, "usr"), "talwiz v1.2.3-rc.1\n", "man/man1/talwiz.1.gz", "zsh/vendor-completions/_talwiz")
}

func TestE2EInstallFromAClone(t *testing.T) {
	need(t, "make")
	need(t, "git")
	checkout, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(checkout, ".git")); err != nil {
		t.Skip("this is not a git checkout")
	}
	clone, prefix := t.TempDir(), filepath.Join(t.TempDir(), "my tools")
	mustRun(t, exec.Command("git", "clone", "--quiet", "--depth", "1", "file://"+checkout, clone))
	mustRun(t, exec.Command("make", "-C", clone, "install", "PREFIX="+prefix))
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}
	installed(t, prefix, "talwiz v", "man/man1/talwiz.1", "zsh/site-functions/_talwiz")
}

// installed checks the files under a prefix, and builds a lab cluster with nothing else on PATH.
func installed(t *testing.T, prefix, version string, shared ...string) {
	t.Helper()
	for _, name := range append(shared, "bash-completion/completions/talwiz", "fish/vendor_completions.d/talwiz.fish", "talwiz/cluster.schema.json") {
		if info, err := os.Stat(filepath.Join(prefix, "share", name)); err != nil || info.Size() == 0 {
			t.Errorf("share/%s is missing or empty", name)
		}
	}
	program, err := elf.Open(filepath.Join(prefix, "bin", "talwiz"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	if libraries, err := program.ImportedLibraries(); err != nil || len(libraries) > 0 {
		t.Errorf("it is not static: %v, %v", libraries, err)
	}

	cmd := exec.Command("/bin/sh", "-c", "talwiz version && talwiz init && talwiz lab run -- /bin/sh -c 'talwiz apply --yes && talwiz status'")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + filepath.Join(prefix, "bin")}
	if out := mustRun(t, cmd); !strings.HasPrefix(out, version) || !strings.Contains(out, "homelab is healthy") {
		t.Errorf("it printed:\n%s", out)
	}
}
