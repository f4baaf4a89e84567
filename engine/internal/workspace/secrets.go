package workspace

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

// secretsVersion is the format of the YAML inside secrets.age.
const secretsVersion = 1

// Backdate is how far back our certificates start, so that a node whose clock
// is behind still accepts them.
const Backdate = 24 * time.Hour

// Secrets is the content of secrets.age.
type Secrets struct {
	Version int `yaml:"version"`
	// Talos has the layout of the file that talosctl gen secrets writes.
	Talos *secrets.Bundle `yaml:"talos"`
	// Values holds saved credentials, by variable, and what ${secret:NAME} refers to.
	Values map[string]string `yaml:"values,omitempty"`
}

// String keeps the secrets out of anything printed by accident.
func (Secrets) String() string { return "<secrets>" }

// NewSecrets generates a cluster's CAs, keys and tokens. Every contract that we
// support takes the same kinds.
func NewSecrets() (*Secrets, error) { return generate(config.TalosVersion1_12) }

// ThrowawaySecrets stand in while configs are only checked. They are quick to
// make, as that old contract needs no RSA key.
func ThrowawaySecrets() (*Secrets, error) { return generate(config.TalosVersion1_6) }

func generate(contract *config.VersionContract) (*Secrets, error) {
	bundle, err := secrets.NewBundle(secrets.NewFixedClock(time.Now().Add(-Backdate)), contract)
	if err != nil {
		return nil, fmt.Errorf("generate the cluster's secrets: %w", err)
	}
	return &Secrets{Talos: bundle, Values: map[string]string{}}, nil
}

// Owner derives the mark that the cluster's resources carry.
func (s *Secrets) Owner() string {
	sum := sha256.Sum256([]byte("talwiz owner " + s.Talos.Cluster.ID))
	return hex.EncodeToString(sum[:6])
}

// Secrets opens secrets.age. It returns nil if there is no such file.
func (f Folder) Secrets() (*Secrets, error) {
	sealed, err := f.Read(SecretsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the secrets: %w", err)
	}
	plain, err := f.Unseal(SecretsFile, bytes.NewReader(sealed))
	if err != nil {
		return nil, err
	}
	s := &Secrets{Values: map[string]string{}}
	text, err := io.ReadAll(plain)
	if err == nil {
		err = yaml.Unmarshal(text, s)
	}
	if s.Version > secretsVersion {
		return nil, hint.Errorf("install a newer talwiz; nothing was changed", "%s has format version %d, which is newer than this talwiz reads", SecretsFile, s.Version)
	}
	if err != nil || s.Talos == nil || s.Talos.Validate() != nil { // their errors could quote a secret
		return nil, hint.Errorf(restoreSecrets, "%s is damaged", SecretsFile)
	}
	s.Talos.Clock = secrets.NewClock()
	return s, nil
}

const restoreSecrets = "restore it from git or a backup; nothing was changed"

// SaveSecrets writes secrets.age, after making the key if there is none.
func (f Folder) SaveSecrets(s *Secrets) error {
	stored := *s
	stored.Version = secretsVersion
	text, err := yaml.Marshal(stored)
	if err != nil {
		return fmt.Errorf("encode the secrets: %w", err)
	}
	return WriteWith(f.Path(SecretsFile), 0o600, func(w io.Writer) error {
		armored := armor.NewWriter(w) // text, so that git and its line-end rules cannot harm it
		sealed, err := f.Seal(armored)
		if err != nil {
			return err
		}
		_, err = sealed.Write(text)
		return errors.Join(err, sealed.Close(), armored.Close())
	})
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
	var recipients []age.Recipient
	for _, identity := range identities {
		switch id := identity.(type) {
		case *age.X25519Identity:
			recipients = append(recipients, id.Recipient())
		case *age.HybridIdentity:
			recipients = append(recipients, id.Recipient())
		}
	}
	return age.Encrypt(w, recipients...)
}

// Unseal decrypts an age file, armored or not. The name is for messages.
func (f Folder) Unseal(name string, sealed io.Reader) (io.Reader, error) {
	identities, err := f.identities()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.Errorf("copy key.txt there from your backup or the machine that built the cluster, or set TALWIZ_AGE_KEY_FILE; nothing was changed",
			"%s cannot be opened: there is no key at %s", name, f.KeyFile)
	} else if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(sealed)
	sealed = buffered
	if start, _ := buffered.Peek(len(armor.Header)); string(start) == armor.Header {
		sealed = armor.NewReader(buffered)
	}
	plain, err := age.Decrypt(sealed, identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, hint.Errorf("set TALWIZ_AGE_KEY_FILE to the key that this cluster was built with; nothing was changed", "the key at %s does not open %s", f.KeyFile, name)
	} else if err != nil {
		return nil, hint.Errorf(restoreSecrets, "%s is damaged: it is not an age file", name)
	}
	return plain, nil
}

func (f Folder) identities() ([]age.Identity, error) {
	if f.KeyFile == "" {
		return nil, hint.Errorf("set TALWIZ_AGE_KEY_FILE or HOME", "there is no config folder to keep the key in")
	}
	text, err := os.ReadFile(f.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("read the key: %w", err)
	}
	identities, err := age.ParseIdentities(bytes.NewReader(yamltext.Clean(text)))
	if err != nil {
		return nil, hint.Errorf("it must hold a line that starts with AGE-SECRET-KEY-; restore it from your backup", "%s is not an age key file", f.KeyFile)
	}
	return identities, nil
}

// createKey never replaces a key: every cluster of the user shares the file, so
// another run may be making it at this moment.
func (f Folder) createKey() error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return fmt.Errorf("generate a key: %w", err)
	}
	fill := func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "# Opens the secrets.age of your talwiz clusters. Back it up.\n# public key: %s\n%s\n", identity.Recipient(), identity)
		return err
	}
	return stage(f.KeyFile, 0o600, fill, func(from, to string) error {
		if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
			return nil
		}
		return os.Rename(from, to) // a file system without hard links
	})
}
