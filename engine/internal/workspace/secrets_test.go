package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var sharedSecrets = sync.OnceValues(NewSecrets) // making them takes seconds

func saved(t *testing.T, f Folder) *Secrets {
	t.Helper()
	shared, err := sharedSecrets()
	must(t, err)
	s := &Secrets{Talos: shared.Talos, Values: map[string]string{"TOKEN": "hunter2\n"}}
	must(t, f.SaveSecrets(s))
	return s
}

func TestSecretsAreSealedAndComeBack(t *testing.T) {
	f := newFolder(t)
	if s, err := f.Secrets(); s != nil || err != nil {
		t.Errorf("with no file: got %v, %v", s, err)
	}
	want := saved(t, f)
	wantMode(t, f.Path(SecretsFile), 0o600)
	wantMode(t, f.KeyFile, 0o600)
	wantMode(t, filepath.Dir(f.KeyFile), 0o700)
	if shown := read(t, f, SecretsFile) + fmt.Sprintf("%v %+v", want, want); strings.Contains(shown, "hunter2") || strings.Contains(shown, want.Talos.Cluster.Secret) {
		t.Error("a secret is in the clear")
	}
	for _, name := range []string{SecretsFile, f.KeyFile} { // as git and Notepad leave them on Windows
		must(t, f.Write(name, []byte(strings.ReplaceAll(read(t, f, name), "\n", "\r\n"))))
	}
	got, err := f.Secrets()
	must(t, err)
	if got.Values["TOKEN"] != "hunter2\n" || got.Owner() != want.Owner() || !bytes.Equal(got.Talos.Certs.OS.Key, want.Talos.Certs.OS.Key) {
		t.Error("other secrets came back")
	}
}

func TestLargeSecretsComeBack(t *testing.T) {
	f := newFolder(t)
	s := saved(t, f)
	s.Values["manifest"] = strings.Repeat("x", 3<<20) // past 4 MiB once armored
	must(t, f.SaveSecrets(s))
	got, err := f.Secrets()
	if must(t, err); got.Values["manifest"] != s.Values["manifest"] {
		t.Error("another value came back")
	}
}

func TestP26MissingOrWrongKeyChangesNothing(t *testing.T) {
	f := newFolder(t)
	saved(t, f)
	sealed := read(t, f, SecretsFile)

	must(t, os.Remove(f.KeyFile))
	_, err := f.Secrets()
	wantRefusal(t, err, "there is no key at "+f.KeyFile, "TALWIZ_AGE_KEY_FILE")
	if _, err := os.Stat(f.KeyFile); !errors.Is(err, fs.ErrNotExist) {
		t.Error("reading made a new key")
	}

	must(t, f.createKey())
	_, err = f.Secrets()
	wantRefusal(t, err, "does not open secrets.age", "the key that this cluster was built with")

	must(t, f.Write(f.KeyFile, []byte("AGE-SECRET-KEY-1HUNTER2\n")))
	_, err = f.Secrets()
	if wantRefusal(t, err, "is not an age key file", "backup"); strings.Contains(fmt.Sprint(err), "HUNTER2") {
		t.Error("the key is quoted")
	}
	shared, _ := sharedSecrets()
	wantRefusal(t, f.SaveSecrets(shared), "is not an age key file", "backup")
	if read(t, f, SecretsFile) != sealed || !strings.Contains(read(t, f, f.KeyFile), "HUNTER2") {
		t.Error("the secrets or the key changed")
	}
}

func TestP26DamagedOrNewerSecretsAreRefused(t *testing.T) {
	f := newFolder(t)
	saved(t, f)
	whole := read(t, f, SecretsFile)
	seal := func(text string) string {
		var out bytes.Buffer
		w, err := f.Seal(&out)
		must(t, err)
		_, err = io.WriteString(w, text)
		must(t, errors.Join(err, w.Close()))
		return out.String()
	}
	for content, cause := range map[string]string{
		"":                                   "is damaged",
		whole[:len(whole)/2]:                 "is damaged",
		"values: {A: hunter2}":               "is damaged",
		seal("version: 1\ntalos: hunter2"):   "is damaged",
		seal("version: 1\ntalos: {}"):        "is damaged",
		seal("version: 2\ntalos: [hunter2]"): "format version 2",
	} {
		must(t, f.Write(SecretsFile, []byte(content)))
		_, err := f.Secrets()
		if wantRefusal(t, err, cause, "nothing was changed"); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%v quotes a secret", err)
		}
	}
}

func TestClustersMadeAtOnceShareOneKey(t *testing.T) {
	keyFile := newFolder(t).KeyFile
	shared, err := sharedSecrets()
	must(t, err)
	folders, errs := make([]Folder, 8), make([]error, 8)
	var wg sync.WaitGroup
	for i := range folders {
		folders[i] = Folder{Dir: t.TempDir(), KeyFile: keyFile}
		wg.Go(func() { errs[i] = folders[i].SaveSecrets(shared) })
	}
	wg.Wait()
	for i, f := range folders {
		_, err := f.Secrets()
		must(t, errors.Join(errs[i], err))
	}
}
