package dial

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

// outcome is what the other end says, or the error and its fix.
func outcome(t *testing.T, d *Dialer, address string) string {
	t.Helper()
	conn, err := d.DialContext(t.Context(), "tcp", address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "the target refuses"
	} else if err != nil {
		return err.Error() + "; " + hint.Of(err)
	}
	defer func() { _ = conn.Close() }()
	said, _ := io.ReadAll(conn)
	return string(said)
}

func TestProxies(t *testing.T) {
	t.Parallel()
	web, socks := serve(listen(t), connectProxy("200 OK")), serve(listen(t), socksProxy(0))
	const down = "127.0.0.1:0" // nothing can listen there
	for _, c := range [][3]string{
		{"", "192.0.2.11:50000", "a test dialled 192.0.2.11:50000"},
		{"http://" + web, "192.0.2.11:50000", "CONNECT 192.0.2.11:50000 as :"},
		{" " + web + "\n", "[2001:db8::1]:443", "CONNECT [2001:db8::1]:443 as :"},
		{"HTTP://me:hunter%402@" + web + "/", "pve.example:8006", "CONNECT pve.example:8006 as me:hunter@2"},
		{"socks5://" + socks, "192.0.2.11:50000", "SOCKS 192.0.2.11:50000 as :"},
		{"socks5h://me:pw@" + socks, "pve.example:8006", "SOCKS pve.example:8006 as me:pw"},

		{"http://me:hunter2@" + serve(listen(t), connectProxy("407 Who")), "pve.example:8006", "407 Who; give the user and password"},
		{serve(listen(t), connectProxy("502 connection refused")), "pve.example:8006", "dial pve.example:8006 through the proxy: 502"},
		{"socks5://" + serve(listen(t), socksProxy(5)), "pve.example:8006", "connection refused"},
		{"http://me:hunter2@" + down, "pve.example:8006", "check HTTPS_PROXY"},
		{"socks5://me:hunter2@" + down, "pve.example:8006", "check HTTPS_PROXY"},
		{"socks4://" + socks, "pve.example:8006", "cannot use a socks4 proxy"},
		{"http://me:hunter2%zz@" + web, "pve.example:8006", "HTTPS_PROXY is not a URL"},
		{"http://hunter2:1#x@" + web, "pve.example:8006", "HTTPS_PROXY is not a URL"},
	} {
		for _, name := range []string{"HTTPS_PROXY", "https_proxy"} {
			if got := outcome(t, dialer(map[string]string{name: c[0]}), c[1]); !strings.Contains(got, c[2]) || strings.Contains(got, "hunter2") {
				t.Errorf("%s=%q: got %q, want %q and no password", name, c[0], got, c[2])
			}
		}
	}
}

func TestNoProxy(t *testing.T) {
	t.Parallel()
	env := map[string]string{"HTTPS_PROXY": serve(listen(t), connectProxy("200 OK")), "NO_PROXY": "192.0.2.0/28, .lan.example,pve.example:8006"}
	for address, want := range map[string]string{
		"192.0.2.11:50000": "a test dialled", "192.0.2.21:50000": "CONNECT",
		"a.lan.example:443": "a test dialled", "plan.example:443": "CONNECT",
		"pve.example:8006": "a test dialled", "pve.example:443": "CONNECT",
		"127.0.0.1:0": "the target refuses", // as through ssh -L
	} {
		if got := outcome(t, dialer(env), address); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
	if got := outcome(t, dialer(map[string]string{"HTTPS_PROXY": "%", "no_proxy": "*"}), "pve.example:443"); !strings.HasPrefix(got, "a test dialled") {
		t.Errorf("a malformed proxy that is not needed gives %q", got)
	}
}

func TestSilentProxyYieldsToTheContext(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"http://", "socks5://"} {
		ctx, cancel := context.WithCancel(t.Context())
		silent := serve(listen(t), func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			cancel()
			_, _ = io.Copy(io.Discard, conn)
		})
		if _, err := dialer(map[string]string{"HTTPS_PROXY": scheme + silent}).DialContext(ctx, "tcp", "pve.example:8006"); err == nil || ctx.Err() == nil {
			t.Errorf("%s: got %v", scheme, err)
		}
		cancel()
	}
}
