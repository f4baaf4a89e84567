//go:build e2e && linux

package tui

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/talwiz/talwiz/tui/internal/text"
)

// screenTimeout is how long any one screen may take to come, on a slow and busy machine.
const screenTimeout = 3 * time.Minute

func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

func mustRun(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// build returns a folder that holds the real program.
func build(t *testing.T) string {
	t.Helper()
	bin := t.TempDir()
	mustRun(t, exec.Command("go", "build", "-ldflags", "-s -w", "-o", filepath.Join(bin, "talwiz"), ".."))
	return bin
}

// terminal is a shell in a tmux server of its own.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

func openTerminal(t *testing.T, bin string, width, height int, env ...string) *terminal {
	t.Helper()
	need(t, "tmux")
	dir, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t, dir, slices.Concat(env, []string{
		"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + bin + ":" + os.Getenv("PATH"), "LANG=C.UTF-8", "PS1=ready$ ",
	})}
	term.tmux("new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), "-c", dir, "sh", "-i")
	t.Cleanup(func() {
		term.tmux("kill-server")
		_ = os.RemoveAll(dir)
	})
	term.tmux("set-option", "status", "off")
	term.resize(width, height)
	term.waitFor("ready$")
	return term
}

func (term *terminal) tmux(args ...string) string {
	term.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(term.dir, "socket")}, args...)...)
	cmd.Env = term.env
	return mustRun(term.t, cmd)
}

func (term *terminal) resize(width, height int) {
	term.tmux("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

func (term *terminal) press(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }

// start types a command, and has the shell tell how it ends.
func (term *terminal) start(command string) {
	script := fmt.Sprintf(`modes=$(stty -g); %s; code=$?; [ "$modes" = "$(stty -g)" ] && echo "exit $code." || echo "raw $code."`, command)
	term.tmux("send-keys", "-l", "clear; eval "+text.Quote(script)+"\n")
}

// ended waits for the exit code, and checks that the terminal is as it was.
func (term *terminal) ended(code int, receipt ...string) {
	term.t.Helper()
	term.waitFor(append(receipt, fmt.Sprintf("exit %d.", code))...)
	if modes := term.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}"); modes != "0 1 0\n" {
		term.t.Errorf("alternate screen, cursor and mouse are left as %q", modes)
	}
}

func (term *terminal) screen() string { return term.tmux("capture-pane", "-p", "-J") }

func (term *terminal) until(what string, holds func(screen string) bool) string {
	term.t.Helper()
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(screenTimeout); ; <-poll.C {
		if screen := term.screen(); holds(screen) {
			return screen
		} else if time.Now().After(deadline) {
			term.t.Fatalf("waited in vain for %s:\n%s", what, screen)
		}
	}
}

func (term *terminal) waitFor(texts ...string) string {
	term.t.Helper()
	return term.until(fmt.Sprintf("%q", texts), func(screen string) bool {
		return !slices.ContainsFunc(texts, func(want string) bool { return !strings.Contains(screen, want) })
	})
}

// enterUntil presses enter at each question until the want shows.
func (term *terminal) enterUntil(want string) {
	term.t.Helper()
	for answered := ""; ; term.press("Enter") {
		answered = term.until("the next question", func(screen string) bool {
			return strings.Contains(screen, want) || screen != answered && strings.Contains(screen, "enter ") && !strings.ContainsAny(screen, "⠋⠙⠹⠸⠼⠴⠦⠧")
		})
		if strings.Contains(answered, want) {
			return
		}
	}
}
