//go:build scenario && unix

package tui

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/talwiz/talwiz/engine/lab"
)

// TestKilledAtTheWorstMoments ends the real process just after a call took
// effect and before it hears so, again and again in one cluster's life.
func TestKilledAtTheWorstMoments(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) { // under nohup, talwiz would inherit that and rightly carry on
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	var mu sync.Mutex
	var victim *exec.Cmd
	var at string
	var sent syscall.Signal
	l, err := lab.Start(lab.Options{After: func(c lab.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if victim == nil || !strings.HasSuffix(c.Path+" "+c.Method, at) {
			return nil
		}
		_ = victim.Process.Signal(sent)
		victim = nil
		return os.ErrClosed
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	dir := t.TempDir()
	talwiz := func(args ...string) *exec.Cmd { return command(t, dir, l.Environ(), args...) }
	kill := func(with syscall.Signal, call string, args ...string) {
		t.Helper()
		cmd := talwiz(append(args, "--yes", "--allow-destroy")...)
		mu.Lock()
		err := cmd.Start()
		victim, at, sent = cmd, call, with
		mu.Unlock()
		if err != nil || cmd.Wait() == nil {
			t.Fatalf("%v was not killed at %s: %v", args, call, err)
		}
	}
	settled := func(machines int) {
		t.Helper()
		succeeds(t, talwiz("apply", "--yes", "--allow-destroy"))
		succeeds(t, talwiz("plan", "--exit-code"))
		if r := l.Report(); len(r.Machines) != machines || r.Bootstraps != 1 || r.EtcdClusters != 1 || len(r.Violations) > 0 {
			t.Fatalf("the lab reports %+v", r)
		}
	}

	succeeds(t, talwiz("init"))
	kill(syscall.SIGKILL, "/qemu POST", "apply")
	secrets, _ := os.ReadFile(filepath.Join(dir, "secrets.age"))
	kill(syscall.SIGHUP, "/status/start POST", "apply") // a closed terminal
	kill(syscall.SIGKILL, "ApplyConfiguration", "apply")
	kill(syscall.SIGKILL, "Bootstrap", "apply")
	settled(5)
	kill(syscall.SIGKILL, "EtcdLeaveCluster", "node", "replace", "cp-1")
	kill(syscall.SIGKILL, "/qemu POST", "apply")
	settled(5)
	kill(syscall.SIGKILL, "DELETE", "destroy")
	if now, _ := os.ReadFile(filepath.Join(dir, "secrets.age")); len(now) == 0 || string(now) != string(secrets) {
		t.Error("the secrets changed while the cluster had machines")
	}
	succeeds(t, talwiz("destroy", "--yes", "--allow-destroy"))
	if left := l.Report().Machines; len(left) > 0 {
		t.Errorf("the lab still has %v", left)
	}
}
