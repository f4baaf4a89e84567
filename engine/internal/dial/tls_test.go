package dial

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

// selfSigned starts a server that counts requests, and saves its certificate.
func selfSigned(t *testing.T) (server *httptest.Server, caFile string, requests *atomic.Int32) {
	requests = &atomic.Int32{}
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, save(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), requests
}

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func get(caFile, pin, url string) error {
	transport := dialer(map[string]string{"TALWIZ_CA_FILE": caFile}).Transport(pin, MaxReply)
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestNothingIsSentToAnUntrustedServer(t *testing.T) {
	t.Parallel()
	server, caFile, requests := selfSigned(t)
	pin, otherPin := Fingerprint(server.Certificate()), strings.Repeat("AB:", 31)+"AB"
	for _, c := range [][2]string{{"", ""}, {"", otherPin}, {caFile, otherPin}} {
		err := get(c[0], c[1], server.URL)
		if got, ok := errors.AsType[*UntrustedError](err); !ok || got.Changed != (c[1] != "") || Fingerprint(got.Certificate) != pin {
			t.Errorf("with roots and pin %q: got %v", c, err)
		}
	}
	if requests.Load() != 0 {
		t.Error("a request got through")
	}
	if err := errors.Join(get("", pin, server.URL), get(caFile, "", server.URL)); err != nil || requests.Load() != 2 {
		t.Errorf("a pin or a root is not trusted: %v", err)
	}
}

func TestTrustedCertificateMustNameTheHost(t *testing.T) {
	t.Parallel()
	server, caFile, _ := selfSigned(t)
	d := dialer(map[string]string{"TALWIZ_CA_FILE": caFile})
	_, err := d.DialTLS(t.Context(), server.Listener.Addr().String(), d.TLS("pve.lan", ""))
	if got, ok := errors.AsType[*UntrustedError](err); !ok || !errors.As(got.Cause, &x509.HostnameError{}) {
		t.Errorf("got %v", err)
	}
}

func TestFingerprintIsWrittenAsProxmoxShowsIt(t *testing.T) {
	t.Parallel()
	const abc = "BA:78:16:BF:8F:01:CF:EA:41:41:40:DE:5D:AE:22:23:B0:03:61:A3:96:17:7A:9C:B4:10:FF:61:F2:00:15:AD"
	if got := Fingerprint(&x509.Certificate{Raw: []byte("abc")}); got != abc {
		t.Errorf("got %s", got)
	}
}

func TestBadCAFileIsNamed(t *testing.T) {
	t.Parallel()
	server, _, _ := selfSigned(t)
	for _, path := range []string{filepath.Join(t.TempDir(), "missing"), save(t, []byte("text"))} {
		if err := get(path, "", server.URL); !strings.Contains(hint.Of(err), "TALWIZ_CA_FILE") || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v", err)
		}
	}
}

func TestProxyOverTLSIsVerified(t *testing.T) {
	t.Parallel()
	server, caFile, _ := selfSigned(t)
	proxy := "https://" + serve(tls.NewListener(listen(t), server.TLS), connectProxy("200 OK"))
	for caFile, want := range map[string]string{caFile: "CONNECT pve.example:8006", "": "is not trusted"} {
		if got := outcome(t, dialer(map[string]string{"HTTPS_PROXY": proxy, "TALWIZ_CA_FILE": caFile}), "pve.example:8006"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
