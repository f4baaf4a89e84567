package cli

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// echoWindow is how soon after the first signal another counts as the same one:
// a wrapper such as timeout or lab run passes on what the terminal also sent.
const echoWindow = 250 * time.Millisecond

// signals stops the command in two stages. The first signal asks it to stop
// safely, and the second leaves at once.
type signals struct {
	arrived chan os.Signal
	// release ends the watch, and waits for it.
	release func()
}

func watchSignals(cancel, abandon func()) *signals {
	s := &signals{arrived: make(chan os.Signal, 4)}
	signal.Notify(s.arrived, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(s.arrived, syscall.SIGHUP)
	}
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		var first time.Time
		for {
			select {
			case <-done:
				return
			case sig := <-s.arrived:
				if first.IsZero() {
					first = time.Now()
					cancel()
				} else if sig != syscall.SIGHUP && time.Since(first) > echoWindow {
					abandon()
				}
			}
		}
	})
	s.release = sync.OnceFunc(func() {
		close(done)
		watcher.Wait()
	})
	return s
}

// takeOver hands all further signals to the caller.
func (s *signals) takeOver() <-chan os.Signal {
	s.release()
	return s.arrived
}

func (s *signals) stop() {
	s.release()
	signal.Stop(s.arrived)
}

// abandon returns the function that leaves at once, with the terminal as it is now.
func (c *cli) abandon() func() {
	fd := int(c.in.Fd())
	before, _ := term.GetState(fd) // nil unless it is a terminal
	return func() {
		if now, err := term.GetState(fd); err == nil && before != nil && *now != *before {
			_ = term.Restore(fd, before)
			_ = c.write(ansi.ResetModeAltScreenSaveCursor + ansi.ResetModeBracketedPaste + ansi.ShowCursor)
		}
		c.err.Linef("Left at once. To resume, run talwiz apply; or talwiz destroy, if that was running.")
		os.Exit(int(exitInterrupted))
	}
}
