package dial

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"syscall"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

// ProxyError is an HTTP proxy's answer to a CONNECT that it did not carry out.
type ProxyError struct {
	Code   int
	Status string
}

func (e *ProxyError) Error() string { return e.Status }

// Forbidden reports whether the proxy would not even try, so that waiting cannot help.
func Forbidden(err error) bool {
	e, ok := errors.AsType[*ProxyError](err)
	return ok && e.Code/100 == 4 && e.Code != http.StatusRequestTimeout && e.Code != http.StatusTooManyRequests
}

// Cause words a failed connection briefly, for a message that names the address already.
func Cause(err error) error {
	if hint.Of(err) != "" && !errors.Is(err, syscall.EHOSTUNREACH) {
		return err
	}
	if e, ok := errors.AsType[*ProxyError](err); ok {
		return cause{"the proxy says " + e.Status, err}
	}
	if e, ok := errors.AsType[net.Error](err); errors.Is(err, context.DeadlineExceeded) || (ok && e.Timeout()) {
		return cause{"timed out", err}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return cause{errno.Error(), err}
	}
	return err
}

type cause struct {
	text string
	err  error
}

func (c cause) Error() string { return c.text }
func (c cause) Unwrap() error { return c.err }

// withLocalNetworkHint names what macOS 15 and later do to an app without that permission: the whole LAN has no route.
func withLocalNetworkHint(goos string, err error) error {
	if goos != "darwin" || !errors.Is(err, syscall.EHOSTUNREACH) {
		return err
	}
	return hint.Errorf("if the machine is on, allow your terminal under System Settings, Privacy & Security, Local Network", "%w", err)
}

// AskProxy returns what the proxy says to a connection. It sends nothing if no proxy is in the way.
func (d *Dialer) AskProxy(ctx context.Context, address string) error {
	if via, err := d.proxyFor(&url.URL{Scheme: "https", Host: address}); via == nil {
		return err
	}
	conn, err := d.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
