package cli

import (
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

const (
	// echoWindow is how soon after the first signal another counts as the same one:
	// a wrapper such as timeout or lab run passes on what the terminal also sent.
	echoWindow = 250 * time.Millisecond
	// grace is how long a command with nothing to wind down gets to return by itself.
	grace = time.Second
)

// signals stops the command. The first signal cancels its context, and the
// second leaves at once. Only a command that has called stopSafely is waited
// for: any other may be stuck in a read or a write that no context can end.
type signals struct {
	arrived chan os.Signal
	safely  atomic.Bool
	// release ends the watch, and waits for it.
	release func()
}

func watchSignals(cancel func(), leave func(message string)) *signals {
	s := &signals{arrived: make(chan os.Signal, 4)}
	signal.Notify(s.arrived, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(s.arrived, syscall.SIGHUP)
	}
	// A write to a closed stdout or stderr now fails, and kills nothing.
	// signal.Ignore would do that too, but the programs that we start would inherit it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watch(done, cancel, leave) })
	s.release = sync.OnceFunc(func() {
		close(done)
		watcher.Wait()
	})
	return s
}

func (s *signals) watch(done <-chan struct{}, cancel func(), leave func(message string)) {
	var first time.Time
	var overdue <-chan time.Time
	for {
		select {
		case <-done:
			return
		case <-overdue:
			if !s.safely.Load() {
				leave("Interrupted.")
			}
		case sig := <-s.arrived:
			switch {
			case first.IsZero():
				first, overdue = time.Now(), time.After(grace)
				cancel()
			case sig != syscall.SIGHUP && time.Since(first) > echoWindow && s.safely.Load():
				leave("Left at once. To resume, run talwiz apply; or talwiz destroy, if that was running.")
			}
		}
	}
}

// stopSafely says that from here on the command has work to wind down, however long that takes.
func (s *signals) stopSafely() { s.safely.Store(true) }

// takeOver hands all further signals to the caller.
func (s *signals) takeOver() <-chan os.Signal {
	s.release()
	return s.arrived
}

func (s *signals) stop() {
	s.release()
	signal.Stop(s.arrived)
}

// leaver returns the function that ends the process, with the terminal as it is now.
func (c *cli) leaver() func(message string) {
	fd := int(c.in.Fd())
	before, _ := term.GetState(fd) // nil unless it is a terminal
	end := func() { os.Exit(int(exitInterrupted)) }
	return func(message string) {
		time.AfterFunc(grace, end) // the streams may be pipes that nobody reads
		if now, err := term.GetState(fd); err == nil && before != nil && *now != *before {
			_ = term.Restore(fd, before)
			_ = c.write(ansi.ResetModeAltScreenSaveCursor + ansi.ResetModeBracketedPaste + ansi.ShowCursor)
		}
		c.err.Linef("%s", message)
		end()
	}
}
