package safefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error()+hint.Of(err), word) {
			t.Errorf("got %v; %s\nwant %s", err, hint.Of(err), word)
		}
	}
}

func TestTheOldFileStaysUnlessTheNewOneIsWhole(t *testing.T) {
	dir := t.TempDir()
	f := File{Path: filepath.Join(dir, "a"), Access: Private}
	must(t, f.Write([]byte("old")))

	wantRefusal(t, f.Stream(func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		if must(t, err); content(t, f.Path) != "old" {
			t.Error("a reader sees half a file")
		}
		return &fs.PathError{Op: "write", Err: syscall.ENOSPC}
	}), "no space left", "disk is not full")

	wantRefusal(t, f.Stream(func(w io.Writer) error {
		_, err := io.WriteString(w, "new")
		temps, _ := filepath.Glob(filepath.Join(dir, TempPrefix+"*"))
		return errors.Join(err, os.WriteFile(temps[0], []byte("rot"), 0o600))
	}), "would not read back", "other bytes")

	f.Check = func(io.Reader) error { return errors.New("it does not parse") }
	wantRefusal(t, f.Write([]byte("new")), "would not read back: it does not parse")

	if entries, _ := os.ReadDir(dir); len(entries) != 1 || content(t, f.Path) != "old" {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestOnlyRegularFilesAreReplaced(t *testing.T) {
	dir := t.TempDir()
	wantRefusal(t, File{Path: dir}.Write(nil), "is a folder")
	wantRefusal(t, MustBeRegular(os.DevNull), "a pipe or a device")

	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	must(t, errors.Join(os.WriteFile(target, nil, 0o644), os.Symlink("target", link)))
	must(t, File{Path: link}.Write([]byte("new")))
	if info, _ := os.Stat(target); content(t, target) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("the target is %v", info)
	}
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	out, err := exec.Command("git", append([]string{"-C", dir}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestGitNeverStagesASecret(t *testing.T) {
	for name, gitignore := range map[string]string{
		"none": "", "comment": "# secret\n", "no line end": "*.bak", "negated": "secret\n!sec*\n", "UTF-16": "\xff\xfes\x00e\x00c\x00r\x00e\x00t\x00\n\x00",
	} {
		for _, initFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(name, initFirst), func(t *testing.T) {
				dir := t.TempDir()
				if initFirst {
					git(t, dir, "init", "-q")
				}
				must(t, errors.Join(os.WriteFile(filepath.Join(dir, ".gitignore"), []byte(gitignore), 0o644), os.WriteFile(filepath.Join(dir, "a1"), nil, 0o644)))
				for _, name := range []string{"secret", "new/folder/secret", "a[1]", "a*", "#b", "!c ", ":d"} {
					must(t, File{Path: filepath.Join(dir, name)}.Write([]byte("MARKER")))
				}
				git(t, dir, "init", "-q")
				git(t, dir, "add", "-A")
				if staged := git(t, dir, "ls-files"); staged != ".gitignore\na1\nnew/folder/.gitignore\n" {
					t.Errorf("staged:\n%s", staged)
				}
			})
		}
	}
}

func TestNoSecretGoesIntoAFileThatGitTracks(t *testing.T) {
	dir := t.TempDir()
	f := File{Path: filepath.Join(dir, "kubeconfig")}
	must(t, os.WriteFile(f.Path, []byte("old"), 0o600))
	git(t, dir, "init", "-q")
	git(t, dir, "add", "-A")
	if wantRefusal(t, f.Write([]byte("new")), "git tracks", "git rm --cached"); content(t, f.Path) != "old" {
		t.Error("it was written")
	}
	git(t, dir, "rm", "-q", "--cached", "kubeconfig")
	must(t, f.Write([]byte("new")))
}

func TestEditsLoseNothing(t *testing.T) {
	f := File{Path: filepath.Join(t.TempDir(), "config"), Access: Private}
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if err := f.Edit(func(old []byte) ([]byte, error) { return append(old, 'x'), nil }); err != nil {
				t.Error(err)
			}
		})
	}
	if wg.Wait(); len(content(t, f.Path)) != 20 {
		t.Errorf("20 edits left %q", content(t, f.Path))
	}

	// kubectl knows nothing of our lock.
	overtake := sync.OnceFunc(func() { must(t, os.WriteFile(f.Path, []byte("theirs"), 0o600)) })
	must(t, f.Edit(func(old []byte) ([]byte, error) {
		overtake()
		return []byte(string(old) + "+ours"), nil
	}))
	if got := content(t, f.Path); got != "theirs+ours" {
		t.Errorf("got %q", got)
	}
}
