//go:build unix

package tui

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/talwiz/talwiz/engine/lab"
)

// command is talwiz in a folder, with a home of its own there.
func command(t *testing.T, dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "talwiz", args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(env, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")})
	return cmd
}

func TestASignalStopsAnApplyAndTheNextResumes(t *testing.T) {
	t.Parallel()
	// The lab holds the first VM's start until the signal has been sent.
	reached, signalled := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(reached) })
	l, err := lab.Start(lab.Options{Before: func(c lab.Call) error {
		if strings.HasSuffix(c.Path, "/status/start") {
			arrive()
			select {
			case <-signalled:
			case <-t.Context().Done():
			}
		}
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	dir := t.TempDir()
	if out, err := command(t, dir, nil, "init").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	apply, out := command(t, dir, l.Environ(), "apply", "--yes"), &strings.Builder{}
	apply.Stdout, apply.Stderr = out, out
	if err := apply.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- apply.Wait() }()
	select {
	case err := <-ended:
		t.Fatalf("apply ended before it started a VM: %v\n%s", err, out)
	case <-reached:
	}
	_ = apply.Process.Signal(syscall.SIGTERM)
	close(signalled)
	if exit, ok := errors.AsType[*exec.ExitError](<-ended); !ok || exit.ExitCode() != 130 || !strings.Contains(out.String(), "Resume  talwiz apply") {
		t.Fatalf("apply ended with %v:\n%s", exit, out)
	}

	if out, err := command(t, dir, l.Environ(), "apply", "--yes").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if r := l.Report(); len(r.Machines) != 5 || r.Bootstraps != 1 || len(r.Violations) > 0 {
		t.Errorf("the lab reports %+v", r)
	}
}

func TestLabServeStaysUpUntilASignal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	serve := command(t, dir, nil, "lab", "serve")
	stdout, err := serve.StdoutPipe()
	if err = errors.Join(err, serve.Start()); err != nil {
		t.Fatal(err)
	}
	var line string
	for lines := bufio.NewScanner(stdout); !strings.HasPrefix(line, "export TALWIZ_LAB=") && lines.Scan(); {
		line = lines.Text()
	}
	report := command(t, dir, nil)
	report.Path, report.Args = "/bin/sh", []string{"sh", "-c", line + "; talwiz lab report"}
	if out, err := report.CombinedOutput(); err != nil || !strings.Contains(string(out), `"violations": []`) {
		t.Errorf("after %q: %v\n%s", line, err, out)
	}
	if err := errors.Join(serve.Process.Signal(os.Interrupt), serve.Wait()); err != nil {
		t.Error(err)
	}
}

func succeeds(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
}
