package world

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// window is how much a connection buffers before a writer has to wait.
const window = 1 << 20

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

// stream is one direction of a connection. Unlike net.Pipe it buffers, so
// both ends may write at once, as TLS and HTTP/2 do.
type stream struct {
	mu      sync.Mutex
	changed chan struct{}
	buf     bytes.Buffer

	readerGone, writerGone bool
	readBy, writeBy        time.Time
}

func (s *stream) update(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	s.wake()
}

func (s *stream) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// wait gives up the lock until the stream changes or the deadline passes.
func (s *stream) wait(deadline time.Time) {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	changed := s.changed
	s.mu.Unlock()
	defer s.mu.Lock()
	var expired <-chan time.Time
	if !deadline.IsZero() {
		t := time.NewTimer(time.Until(deadline))
		defer t.Stop()
		expired = t.C
	}
	select {
	case <-changed:
	case <-expired:
	}
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && !time.Now().Before(deadline) }

type conn struct {
	in, out       *stream
	local, remote address
	closed        func()
}

func pipe(hostport string) (client, server *conn) {
	up, down := &stream{}, &stream{}
	const operator = Operator + ":49152"
	return &conn{in: down, out: up, local: operator, remote: address(hostport)},
		&conn{in: up, out: down, local: address(hostport), remote: operator}
}

func (c *conn) Read(p []byte) (int, error) {
	s := c.in
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case s.readerGone:
			return 0, net.ErrClosed
		case passed(s.readBy):
			return 0, os.ErrDeadlineExceeded
		case s.buf.Len() > 0:
			s.wake()
			return s.buf.Read(p)
		case s.writerGone:
			return 0, io.EOF
		}
		s.wait(s.readBy)
	}
}

func (c *conn) Write(p []byte) (int, error) {
	s := c.out
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case s.writerGone:
			return 0, net.ErrClosed
		case s.readerGone:
			return 0, io.ErrClosedPipe
		case passed(s.writeBy):
			return 0, os.ErrDeadlineExceeded
		case s.buf.Len() < window:
			s.wake()
			return s.buf.Write(p)
		}
		s.wait(s.writeBy)
	}
}

func (c *conn) shut() {
	c.in.update(func() { c.in.readerGone = true })
	c.out.update(func() { c.out.writerGone = true })
}

func (c *conn) Close() error {
	c.shut()
	if c.closed != nil {
		c.closed()
	}
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	c.in.update(func() { c.in.readBy = t })
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.readBy = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writeBy = t })
	return nil
}
