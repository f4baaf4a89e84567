package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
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

func TestMissingOrWrongKeyChangesNothing(t *testing.T) {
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

func TestDamagedOrNewerSecretsAreRefused(t *testing.T) {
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

var oddValues = map[string]string{
	"tab": "\tserver a\n\tiburst", "tabs": "\ta\n\n\tb\n\n", "space": " a\nb", "line": "\n\tb", "latin1": "p\xe4ss",
	"control": "a\x1b\x00\u0085b", "merge": "<<", "null": "~", "nested": "a: |-\n    \tb\n",
}

func TestAnyValueComesBack(t *testing.T) {
	f := newFolder(t)
	s := saved(t, f)
	s.Values = oddValues
	must(t, f.SaveSecrets(s))
	got, err := f.Secrets()
	if must(t, err); !maps.Equal(got.Values, oddValues) {
		t.Errorf("got %q", got.Values)
	}
}

func TestAValueThatWasSavedWithoutItsIndentComesBack(t *testing.T) {
	f := newFolder(t)
	s := *saved(t, f)
	s.Version, s.Values = 1, map[string]string{"a": oddValues["tab"], "b": oddValues["tabs"], "c": oddValues["nested"], "d": "plain"}
	text, err := yaml.Marshal(s)
	if must(t, err); yaml.Unmarshal(text, &Secrets{}) == nil {
		t.Fatal("the library reads what it writes")
	}
	var sealed bytes.Buffer
	w, err := f.Seal(&sealed)
	must(t, err)
	_, err = w.Write(text)
	must(t, errors.Join(err, w.Close()))
	got, err := f.OpenSecrets(sealed.Bytes())
	if must(t, err); !maps.Equal(got.Values, s.Values) {
		t.Errorf("got %q", got.Values)
	}
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestKeyAndSecretsOpenAsEditorsSaveThem(t *testing.T) {
	f := newFolder(t)
	saved(t, f)
	key, sealed := read(t, f, f.KeyFile), read(t, f, SecretsFile)
	for name, save := range map[string]func(string) string{
		"mark":     func(s string) string { return "\ufeff" + s },
		"UTF-16":   utf16,
		"blank":    func(s string) string { return "\n" + s + "\n\n" },
		"spaces":   func(s string) string { return strings.ReplaceAll(s, "\n", " \n\t") },
		"no break": func(s string) string { return strings.TrimSpace(s) },
	} {
		must(t, errors.Join(f.Write(f.KeyFile, []byte(save(key))), f.Write(SecretsFile, []byte(save(sealed)))))
		if got, err := f.Secrets(); err != nil || got.Values["TOKEN"] != "hunter2\n" {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheKeyIsFoundAndGuarded(t *testing.T) {
	f := newFolder(t)
	for _, given := range []string{"~/k.txt", "$HOME/k.txt", "${HOME}/k.txt"} {
		env := map[string]string{"HOME": "/home/me", "TALWIZ_AGE_KEY_FILE": given}
		if got := KeyFile(func(name string) string { return env[name] }); got != filepath.Join("/home/me", "k.txt") {
			t.Errorf("%s leads to %s", given, got)
		}
	}
	s := saved(t, f)
	must(t, os.Chmod(f.KeyFile, 0o644))
	must(t, f.SaveSecrets(s))
	wantMode(t, f.KeyFile, 0o600)

	f.KeyFile = strings.Fields(strings.SplitN(read(t, f, f.KeyFile), "\n", 3)[2])[0]
	_, err := f.Secrets()
	for _, err := range []error{err, f.SaveSecrets(s)} {
		if wantRefusal(t, err, "the text of a key", "file's path"); strings.Contains(fmt.Sprint(err), f.KeyFile) {
			t.Error("the key is quoted")
		}
	}
}

func TestASecretArrivesWholeOrIsRefused(t *testing.T) {
	for raw, want := range map[string]string{
		"a\n": "a", "a\r\n": "a", "a\n\n": "a\n", " a ": " a ", "\ta\r\nb": "\ta\r\nb", "\ufeffpä\r\n": "pä", utf16("pä\r\n"): "pä",
	} {
		if got, err := ParseValue("k", []byte(raw)); err != nil || got != want {
			t.Errorf("%q gives %q, %v", raw, got, err)
		}
	}
	for raw, cause := range map[string]string{
		"p\xe4ss": "not UTF-8", "\ufeffp\xe4ss": "not UTF-8", "a\x00b\x00": "not UTF-8", "\xff\xfe\x00\xd8": "not UTF-8",
		"\n": "is empty", strings.Repeat("x", maxValue+1): "larger than 4 MiB",
	} {
		if _, err := ParseValue("k", []byte(raw)); err == nil || !strings.Contains(err.Error(), "secret k is") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20q gives %v", raw, err)
		}
	}
	if _, err := ParseValue("k=hunter2", []byte("x")); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a value in the name gives %v", err)
	}

	s, large := &Secrets{Values: map[string]string{}}, strings.Repeat("x", maxValue)
	for _, name := range []string{"a", "b", "c", "d", "d"} {
		must(t, s.Set(name, large))
	}
	if err := s.Set("e", "x"); err == nil || !strings.Contains(err.Error(), "larger than 16 MiB") {
		t.Errorf("past the bound: %v", err)
	}
}
