package dial

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/talwiz/talwiz/engine/lab/loopback"
)

func dialer(env map[string]string) *Dialer {
	return New(func(name string) string { return env[name] }, loopback.Dial)
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// serve returns the listener's address. The proxies that it runs connect
// nowhere: they play the target, which says what the proxy was asked.
func serve(l net.Listener, handle func(net.Conn)) string {
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			handle(conn)
			_ = conn.Close()
		}
	}()
	return l.Addr().String()
}

// connectProxy sends the target's first words in one write with its own reply.
func connectProxy(status string) func(net.Conn) {
	return func(conn net.Conn) {
		r, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		user, password, _ := r.BasicAuth()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 %s\r\n\r\n%s %s as %s:%s", status, r.Method, r.Host, user, password)
	}
}

func socksProxy(reply byte) func(net.Conn) {
	return func(conn net.Conn) {
		read := func(n int) []byte { b := make([]byte, n); _, _ = io.ReadFull(conn, b); return b }
		counted := func() []byte { return read(int(read(1)[0])) }
		var user, password []byte
		read(1)
		if methods := counted(); len(methods) > 1 {
			_, _ = conn.Write([]byte{5, 2})
			read(1)
			user, password = counted(), counted()
			_, _ = conn.Write([]byte{1, 0})
		} else {
			_, _ = conn.Write([]byte{5, 0})
		}
		var host string
		if read(4)[3] == 1 {
			host = net.IP(read(4)).String()
		} else {
			host = string(counted())
		}
		port := binary.BigEndian.Uint16(read(2))
		_, _ = conn.Write(fmt.Appendf([]byte{5, reply, 0, 1, 0, 0, 0, 0, 0, 0}, "SOCKS %s:%d as %s:%s", host, port, user, password))
	}
}
