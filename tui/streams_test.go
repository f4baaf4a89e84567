//go:build linux

package tui

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/talwiz/talwiz/engine/lab"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exitCode is -1 for a process that a signal killed.
func exitCode(t *testing.T, err error) int {
	t.Helper()
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		return ended.ExitCode()
	}
	must(t, err)
	return 0
}

func initialised(t *testing.T) string {
	dir := t.TempDir()
	must(t, command(t, dir, nil, "init", "--preset", "single").Run())
	return dir
}

// openPty returns both ends of a new terminal.
func openPty(t *testing.T) (master, tty *os.File) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	must(t, err)
	tty, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { _, _ = master.Close(), tty.Close() })
	return master, tty
}

func readUntil(t *testing.T, r io.Reader, text string) (seen string) {
	t.Helper()
	for buffer := make([]byte, 4096); !strings.Contains(seen, text); {
		n, err := r.Read(buffer)
		if seen += string(buffer[:n]); err != nil {
			t.Fatalf("%v before %q, after %q", err, text, seen)
		}
	}
	return seen
}

func TestSecretSetTakesAWholePasteAndRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	key := "-----BEGIN KEY-----\r" + strings.Repeat("MARKER", 1000) + "\r-----END KEY-----\r"
	for name, c := range map[string]struct {
		term, keys string
		code       int
	}{
		"marked":   {"xterm", "\x1b[200~" + key + "\x1b[201~", 0},
		"unmarked": {"dumb", key, 0},
		"ctrl+c":   {"xterm", "MARKER\x03", 130},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := initialised(t)
			master, tty := openPty(t)
			before, err := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
			must(t, err)
			set := command(t, dir, []string{"TERM=" + c.term}, "secret", "set", "key")
			set.Stdin, set.Stdout, set.Stderr = tty, tty, tty
			must(t, set.Start())
			seen := readUntil(t, master, "(hidden): ")
			_, err = master.WriteString(c.keys)
			must(t, err)
			code := exitCode(t, set.Wait())
			_, err = tty.WriteString("the end")
			must(t, err)
			seen += readUntil(t, master, "the end")
			if code != c.code || strings.Contains(seen, "MARKER") || strings.Contains(seen, "\x1b") != (c.term != "dumb") {
				t.Fatalf("it exited %d after showing %.300q", code, seen)
			}
			after, _ := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
			if left, _ := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCINQ); left > 0 || *after != *before {
				t.Errorf("%d bytes are left, and the modes went from %v to %v", left, before, after)
			}
			if c.code == 0 && !strings.Contains(seen, "Read 3 lines") {
				t.Errorf("it showed %q", seen)
			}
		})
	}
}

func TestAValueGivenAsAnArgumentIsNotPrinted(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"key", "MARKER"}, {"key=MARKER"}, {"key MARKER"}, {"key", "-MARKER"}, {"key", "--MARKER"}} {
		out, err := command(t, t.TempDir(), nil, append([]string{"secret", "set"}, args...)...).CombinedOutput()
		if exitCode(t, err) != 2 || strings.Contains(string(out), "ARKER") || !strings.Contains(string(out), "takes only a name") {
			t.Errorf("%q: %v\n%s", args, err, out)
		}
	}
}

func TestAResultThatWasNotWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	dir := initialised(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	defer func() { _ = full.Close() }()
	for _, args := range [][]string{{"version"}, {"--help"}, {"profiles"}, {"schema"}, {"validate"}, {"completion", "bash"}} {
		cmd, stderr := command(t, dir, nil, args...), &strings.Builder{}
		cmd.Stdout, cmd.Stderr = full, stderr
		if code := exitCode(t, cmd.Run()); code != 1 || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("%v exited %d: %s", args, code, stderr)
		}
	}
}

func TestAnApplyFinishesThoughNobodyReadsItsOutput(t *testing.T) {
	t.Parallel()
	l, err := lab.Start(lab.Options{})
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	dir := initialised(t)
	r, w, err := os.Pipe()
	must(t, err)
	must(t, r.Close())
	defer func() { _ = w.Close() }()
	apply := command(t, dir, l.Environ(), "apply", "--yes")
	apply.Stdout, apply.Stderr = w, w
	if code := exitCode(t, apply.Run()); code != 1 {
		t.Errorf("apply exited %d", code)
	}
	if out, err := command(t, dir, l.Environ(), "plan", "--exit-code").CombinedOutput(); err != nil {
		t.Errorf("the run did not finish: %v\n%s", err, out)
	}
}

func TestOneSignalEndsACommandThatIsStuck(t *testing.T) {
	t.Parallel()
	set := command(t, initialised(t), nil, "secret", "set", "key")
	stdin, err := set.StdinPipe()
	must(t, err)
	must(t, set.Start())
	_, err = stdin.Write(make([]byte, 1<<20)) // more than a pipe holds, so it has begun to read
	must(t, err)
	must(t, set.Process.Signal(syscall.SIGTERM))
	if code := exitCode(t, set.Wait()); code != 130 {
		t.Errorf("it exited %d", code)
	}
}

func TestInitLeavesALinkThatLeadsNowhere(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	link := filepath.Join(dir, "cluster.yaml")
	must(t, os.Symlink("not/mounted.yaml", link))
	code := exitCode(t, command(t, dir, nil, "init").Run())
	if _, err := os.Readlink(link); code != 1 || err != nil {
		t.Errorf("init exited %d, and the link is: %v", code, err)
	}
}
