package dial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/task"
)

// The bounds on a reply's body, after decompression. docs/spec.md states them.
const (
	// MaxReply is for the APIs of Proxmox, Hetzner and the Image Factory.
	MaxReply = 32 << 20
	// MaxDownload is for charts, their indexes and manifests, and for the long lists of Kubernetes and vCenter.
	MaxDownload = 128 << 20
	// MaxImage is for a disk image, which is streamed to a file.
	MaxImage = 4 << 30

	maxHeader = 1 << 20
)

// ErrTooLarge ends a reply that is past its bound. It comes as task.Permanent, so no wait asks again.
var ErrTooLarge = errors.New("the reply is too large")

// ErrPlainHTTP refuses a redirect from HTTPS to plain HTTP.
var ErrPlainHTTP = errors.New("it redirects to plain HTTP, where anyone on the way could change the reply")

// Transport carries every HTTP request. It bounds each reply, keeps redirects on
// HTTPS, and notes the servers' clocks.
type Transport struct {
	next   *http.Transport
	limit  int64
	clocks *clocks
}

// Transport speaks HTTP/1.1, verifies servers as TLS does, and reads no more of a reply than limit.
func (d *Dialer) Transport(pin string, limit int64) *Transport {
	return d.Guard(&http.Transport{
		DialContext: d.DialContext,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			host, _, _ := net.SplitHostPort(address)
			conn, err := d.DialTLS(ctx, address, d.TLS(host, pin))
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
		IdleConnTimeout:     3 * time.Second, // Proxmox drops idle connections after 5
		MaxIdleConnsPerHost: 8,
	}, limit)
}

// Guard is Transport for a caller that connects in a way of its own.
func (d *Dialer) Guard(next *http.Transport, limit int64) *Transport {
	next.MaxResponseHeaderBytes = maxHeader
	return &Transport{next: next, limit: limit, clocks: &d.clocks}
}

// CloseIdleConnections lets http.Client's method of that name through.
func (t *Transport) CloseIdleConnections() { t.next.CloseIdleConnections() }

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if isDowngrade(req) && req.Context().Value(checksummed{}) == nil {
		return nil, task.Permanent(ErrPlainHTTP)
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	t.clocks.note(req.URL.Host, resp.Header)
	resp.Body = &boundedBody{
		ReadCloser: http.MaxBytesReader(nil, resp.Body, t.limit),
		host:       req.URL.Host,
		limit:      t.limit,
		announced:  resp.ContentLength > t.limit && req.Method != http.MethodHead,
	}
	return resp, nil
}

type checksummed struct{}

// Checksummed marks requests whose replies the caller checks against a digest. They may be redirected to plain HTTP.
func Checksummed(ctx context.Context) context.Context {
	return context.WithValue(ctx, checksummed{}, true)
}

// isDowngrade reports whether redirects have led from an HTTPS address to a plain one.
func isDowngrade(req *http.Request) bool {
	first := req
	for first.Response != nil && first.Response.Request != nil {
		first = first.Response.Request
	}
	return first.URL.Scheme == "https" && req.URL.Scheme != "https"
}

type boundedBody struct {
	io.ReadCloser
	host  string
	limit int64
	// announced says that the header gives a length past the limit.
	announced bool
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if b.announced {
		return 0, b.refusal()
	}
	n, err := b.ReadCloser.Read(p)
	if _, past := errors.AsType[*http.MaxBytesError](err); past {
		return n, b.refusal()
	}
	return n, err
}

func (b *boundedBody) refusal() error {
	size := fmt.Sprintf("%d MiB", b.limit>>20)
	if b.limit < 1<<20 {
		size = fmt.Sprintf("%d bytes", b.limit)
	}
	const fix = "check that the address and its port are the right service's, and any proxy on the way"
	return task.Permanent(hint.Errorf(fix, "%w: %s sends more than %s", ErrTooLarge, b.host, size))
}
