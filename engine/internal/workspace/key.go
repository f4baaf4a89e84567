package workspace

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"filippo.io/age"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/safefile"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// keyStart begins the line that holds an age key.
const keyStart = "AGE-SECRET-KEY-"

// KeyFile says where the key is. It follows os.UserConfigDir, but through getenv.
func KeyFile(getenv func(string) string) string {
	if file := getenv("TALWIZ_AGE_KEY_FILE"); file != "" {
		return ExpandHome(file, getenv)
	}
	dir, home := ExpandHome(getenv("XDG_CONFIG_HOME"), getenv), getenv("HOME")
	switch {
	case runtime.GOOS == "windows":
		dir = getenv("AppData")
	case dir != "" || home == "":
	case runtime.GOOS == "darwin":
		dir = filepath.Join(home, "Library", "Application Support")
	default:
		dir = filepath.Join(home, ".config")
	}
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, "talwiz", "key.txt")
}

// ExpandHome does what no shell did for a path from a .env or unit file.
func ExpandHome(path string, getenv func(string) string) string {
	home := cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
	for _, word := range []string{"~/", `~\`, "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(path, word); ok && home != "" {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// Seal encrypts to every identity in the key file, making the file if there is none.
func (f Folder) Seal(w io.Writer) (io.WriteCloser, error) {
	identities, err := f.identities()
	if errors.Is(err, fs.ErrNotExist) {
		if err = f.createKey(); err == nil {
			identities, err = f.identities()
		}
	}
	if err != nil {
		return nil, err
	}
	if err := f.hideKey(); err != nil {
		return nil, err
	}
	// age refuses to mix the two kinds.
	var classic, postQuantum []age.Recipient
	for _, identity := range identities {
		switch id := identity.(type) {
		case *age.X25519Identity:
			classic = append(classic, id.Recipient())
		case *age.HybridIdentity:
			postQuantum = append(postQuantum, id.Recipient())
		}
	}
	if classic != nil {
		return age.Encrypt(w, classic...)
	}
	return age.Encrypt(w, postQuantum...)
}

// hideKey keeps a key of the user's own making from being committed beside what it opens.
func (f Folder) hideKey() error {
	key := safefile.Target(f.KeyFile)
	inFolder, err := filepath.Rel(safefile.Target(f.Dir), key)
	if (err != nil || !filepath.IsLocal(inFolder)) && !safefile.InGit(key) {
		return nil
	}
	return safefile.Ignore(filepath.Dir(key), safefile.Pattern(filepath.Base(key)))
}

// Unseal decrypts an age stream. The name is for messages.
func (f Folder) Unseal(name string, sealed io.Reader) (io.Reader, error) {
	identities, err := f.identities()
	if errors.Is(err, fs.ErrNotExist) {
		const fix = "copy key.txt there from your backup or the machine that built the cluster, or set TALWIZ_AGE_KEY_FILE; nothing was changed"
		return nil, hint.Errorf(fix, "%s cannot be opened: there is no key at %s", name, f.KeyFile)
	} else if err != nil {
		return nil, err
	}
	plain, err := age.Decrypt(unarmored(bufio.NewReader(sealed)), identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		const fix = "set TALWIZ_AGE_KEY_FILE to the key that this cluster was built with; nothing was changed"
		return nil, hint.Errorf(fix, "the key at %s does not open %s", f.KeyFile, name)
	} else if err != nil {
		return nil, hint.Errorf(restoreSecrets, "%s is damaged: it is not an age file", name)
	}
	return plain, nil
}

func (f Folder) identities() ([]age.Identity, error) {
	switch {
	case f.KeyFile == "":
		return nil, hint.Errorf("set TALWIZ_AGE_KEY_FILE or HOME", "there is no config folder to keep the key in")
	case strings.Contains(strings.ToUpper(f.KeyFile), keyStart) || strings.Contains(f.KeyFile, "\n"):
		return nil, hint.Errorf("write the key to a file, and give that file's path", "TALWIZ_AGE_KEY_FILE holds the text of a key, not a path")
	}
	text, err := safefile.Read(f.KeyFile, yamltext.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("read the key: %w", err)
	}
	identities, err := age.ParseIdentities(bytes.NewReader(trimLines(text)))
	if err != nil {
		return nil, hint.Errorf("it must hold a line that starts with "+keyStart+"; restore it from your backup", "%s is not an age key file", f.KeyFile)
	}
	if info, err := os.Stat(f.KeyFile); err == nil && info.Mode().IsRegular() && info.Mode()&0o007 != 0 {
		_ = os.Chmod(f.KeyFile, info.Mode()&^0o077) // a mounted secret is read-only, and not ours to guard
	}
	return identities, nil
}

// trimLines undoes what editors and password managers do to text in which no space has meaning.
func trimLines(text []byte) (trimmed []byte) {
	for line := range bytes.Lines(yamltext.Clean(text)) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			trimmed = append(append(trimmed, line...), '\n')
		}
	}
	return trimmed
}

// createKey never replaces a key: every cluster of the user shares the file, so
// another run may be making it at this moment.
func (f Folder) createKey() error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return fmt.Errorf("generate a key: %w", err)
	}
	text := fmt.Sprintf("# Opens the secrets.age of your talwiz clusters. Back it up.\n# public key: %s\n%s\n", identity.Recipient(), identity)
	return safefile.File{Path: f.KeyFile, KeepOld: true}.Write([]byte(text))
}
