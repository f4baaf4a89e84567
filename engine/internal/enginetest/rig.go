// Package enginetest runs the engine against a lab, for tests.
package enginetest

import (
	"cmp"
	"context"
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/lab/loopback"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

//go:embed specs
var specs embed.FS

// sharedSecrets spares each test the second that an RSA key takes.
var sharedSecrets = sync.OnceValues(workspace.NewSecrets)

// Rig is a lab and one cluster's folder.
type Rig struct {
	T   testing.TB
	Lab *lab.Lab
	Dir string
	// Env is looked up before the lab's environment.
	Env map[string]string
	// Timeout is the deadline of every wait. Tests that expect one to pass shorten it.
	Timeout time.Duration
	// Events holds those of the latest apply.
	Events []status.Event
}

// New starts a lab, and makes a folder with secrets and one of the specs, such as "proxmox-ha".
func New(t testing.TB, name string, o lab.Options) *Rig {
	t.Helper()
	r := Empty(t, o)
	patches, _ := fs.Sub(specs, "specs/patches")
	r.Must(os.CopyFS(r.Path("patches"), patches))
	r.Write(spec.FileName, Spec(name))
	secrets, err := sharedSecrets()
	r.Must(err)
	r.Must(r.Folder().SaveSecrets(secrets))
	return r
}

// Empty starts a lab, and makes an empty folder.
func Empty(t testing.TB, o lab.Options) *Rig {
	t.Helper()
	l, err := lab.Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	home := t.TempDir()
	env := map[string]string{"HOME": home, "TALWIZ_AGE_KEY_FILE": filepath.Join(home, "key.txt")}
	return &Rig{T: t, Lab: l, Dir: t.TempDir(), Timeout: 90 * time.Second, Env: env}
}

// Spec returns the text of one of the specs.
func Spec(name string) string {
	text, err := specs.ReadFile("specs/" + name + ".yaml")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatalf("%v\nhint: %s", err, engine.Hint(err))
	}
}

// Getenv is the environment that the engine sees.
func (r *Rig) Getenv(name string) string {
	if value, ok := r.Env[name]; ok {
		return value
	}
	return r.Lab.Getenv(name)
}

// Engine opens the folder as a new process would.
func (r *Rig) Engine() *engine.Engine {
	return engine.Open(engine.Options{Dir: r.Dir, Getenv: r.Getenv, Timeout: r.Timeout, Dial: loopback.Dial})
}

// Folder gives direct access to the state and the secrets.
func (r *Rig) Folder() workspace.Folder {
	return workspace.Folder{Dir: r.Dir, KeyFile: r.Env["TALWIZ_AGE_KEY_FILE"]}
}

// Path is where a file of the folder is.
func (r *Rig) Path(name string) string { return filepath.Join(r.Dir, name) }

// Read returns a file of the folder.
func (r *Rig) Read(name string) string {
	r.T.Helper()
	text, err := os.ReadFile(r.Path(name))
	r.Must(err)
	return string(text)
}

// Write writes a file of the folder.
func (r *Rig) Write(name, text string) {
	r.T.Helper()
	r.Must(r.Folder().Write(name, []byte(text)))
}

// Replace edits cluster.yaml as a user would. The old text must be there.
func (r *Rig) Replace(old, with string) {
	r.T.Helper()
	text := r.Read(spec.FileName)
	if !strings.Contains(text, old) {
		r.T.Fatalf("cluster.yaml has no %q:\n%s", old, text)
	}
	r.Write(spec.FileName, strings.Replace(text, old, with, 1))
}

// Append adds lines to cluster.yaml.
func (r *Rig) Append(lines string) { r.Write(spec.FileName, r.Read(spec.FileName)+lines) }

// File reads cluster.yaml.
func (r *Rig) File() *spec.File {
	r.T.Helper()
	f, err := r.Engine().Spec()
	r.Must(err)
	return f
}

// Fault injects a fault, with its argument if it takes one.
func (r *Rig) Fault(name string, arg ...string) {
	r.T.Helper()
	r.Must(r.Lab.Fault(name, cmp.Or(arg...)))
}

// Program runs a real program in the lab's environment, in the folder. A missing one skips the test, but fails it in CI.
func (r *Rig) Program(name string, args ...string) string {
	r.T.Helper()
	Need(r.T, name)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = r.Dir
	cmd.Env = append(r.Lab.Environ(), "PATH="+os.Getenv("PATH"), "HOME="+r.Env["HOME"], "KUBECONFIG="+r.Path("kubeconfig"), "TALOSCONFIG="+r.Path("talosconfig"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.T.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
	}
	return string(out)
}

// Need skips a test whose programs are missing, but fails it in CI.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") != "" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
}
