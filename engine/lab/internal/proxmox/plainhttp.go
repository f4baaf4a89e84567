package proxmox

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
)

// redirector answers plain HTTP on the TLS port with a redirect, as pveproxy does.
type redirector struct{ net.Listener }

func (l redirector) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &sniffer{Conn: conn}, nil
}

type sniffer struct {
	net.Conn
	seen bool
}

func (s *sniffer) Read(p []byte) (int, error) {
	const tlsHandshake = 0x16
	n, err := s.Conn.Read(p)
	if s.seen || n == 0 || p[0] == tlsHandshake {
		s.seen = s.seen || n > 0
		return n, err
	}
	r, err := http.ReadRequest(bufio.NewReader(io.MultiReader(bytes.NewReader(p[:n]), s.Conn)))
	if err != nil {
		return 0, err
	}
	status := http.StatusPermanentRedirect
	if r.Method == http.MethodGet {
		status = http.StatusMovedPermanently
	}
	_, _ = fmt.Fprintf(s.Conn, "HTTP/1.1 %d %s\r\nLocation: https://%s%s\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
		status, http.StatusText(status), r.Host, r.URL.RequestURI())
	return 0, io.EOF
}
