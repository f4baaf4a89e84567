package cli

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
)

// stdout remembers the first write that failed. Printing never stops a run,
// but a command whose result went nowhere must not exit 0.
type stdout struct {
	file   *os.File
	failed atomic.Pointer[error]
}

func (s *stdout) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if err != nil {
		s.failed.CompareAndSwap(nil, &err)
	}
	return n, err
}

// lost returns that write's error.
func (s *stdout) lost() error {
	if err := s.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// outcome gives a command's error, once what became of its output is known.
func (s *stdout) outcome(err error) error {
	lost := s.lost()
	_, explained := errors.AsType[failure](err)
	switch {
	case lost == nil, explained, err != nil && !errors.Is(err, exitPending) && !errors.Is(err, lost):
		return err
	case errors.Is(lost, syscall.EPIPE): // the reader, such as head, has had enough and wants no message
		return exitFailed
	}
	return failf("", "the output is incomplete: %w", lost)
}
