package dial

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/talwiz/talwiz/engine/internal/task"
)

func fetch(ctx context.Context, transport *Transport, url string) ([]byte, error) {
	defer transport.CloseIdleConnections()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	return io.ReadAll(resp.Body)
}

func pour(w io.Writer) {
	for err := error(nil); err == nil; {
		_, err = w.Write(make([]byte, 4096))
	}
}

func TestAReplyPastItsBoundIsRefusedAndNotAskedForAgain(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	for name, reply := range map[string]func(http.ResponseWriter){
		"endless":        func(w http.ResponseWriter) { pour(w) },
		"endless error":  func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway); pour(w) },
		"one byte more":  func(w http.ResponseWriter) { _, _ = w.Write(make([]byte, limit+1)) },
		"only announced": func(w http.ResponseWriter) { w.Header().Set("Content-Length", "99999999999") },
		"compressed": func(w http.ResponseWriter) {
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			_, _ = packer.Write(make([]byte, 2*limit))
			_ = packer.Close()
		},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w) }))
		tries := 0
		err := task.Poll(t.Context(), time.Second, task.Quiet, func(ctx context.Context) error {
			tries++
			_, err := fetch(ctx, dialer(nil).Transport("", limit), server.URL)
			return err
		})
		server.Close()
		if !errors.Is(err, ErrTooLarge) || tries != 1 || !strings.Contains(err.Error(), "sends more than 1 MiB") {
			t.Errorf("%s: after %d tries: %v", name, tries, err)
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, limit)) }))
	defer server.Close()
	if body, err := fetch(t.Context(), dialer(nil).Transport("", limit), server.URL); err != nil || len(body) != limit {
		t.Errorf("of a reply at the bound, %d bytes came: %v", len(body), err)
	}
}

func TestARedirectLeavesHTTPSOnlyForWhatHasAChecksum(t *testing.T) {
	t.Parallel()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	plain, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	defer plain.Close()
	defer secure.Close()
	transport := dialer(nil).Transport(Fingerprint(secure.Certificate()), MaxReply)
	for _, c := range []struct {
		ctx  context.Context
		url  string
		want error
	}{
		{t.Context(), secure.URL + "?to=" + plain.URL, ErrPlainHTTP},
		{t.Context(), secure.URL + "?to=" + secure.URL + "?to=" + plain.URL, ErrPlainHTTP},
		{t.Context(), secure.URL + "?to=" + secure.URL, nil},
		{t.Context(), plain.URL + "?to=" + plain.URL, nil},
		{Checksummed(t.Context()), secure.URL + "?to=" + plain.URL, nil},
	} {
		if _, err := fetch(c.ctx, transport, c.url); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.url, err, c.want)
		}
	}
}

func TestSkewGoesByTheServerThatAgreesBest(t *testing.T) {
	t.Parallel()
	d := dialer(nil)
	if _, known := d.Skew(); known {
		t.Fatal("the skew is known before any reply")
	}
	for _, c := range []struct{ server, age, want time.Duration }{
		{server: -72 * time.Hour, want: 72 * time.Hour},
		{server: 48 * time.Hour, want: -48 * time.Hour},
		{server: 96 * time.Hour, want: -48 * time.Hour},
		{server: -5 * time.Hour, age: 5 * time.Hour, want: 0},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(c.server).UTC().Format(http.TimeFormat))
			w.Header().Set("Age", fmt.Sprint(int(c.age.Seconds())))
		}))
		t.Cleanup(server.Close)
		_, err := fetch(t.Context(), d.Transport("", MaxReply), server.URL)
		if skew, known := d.Skew(); err != nil || !known || skew.Round(time.Hour) != c.want {
			t.Errorf("%+v: got %v, %v", c, skew, err)
		}
	}
}

func TestACAFileWorksHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	server, caFile, _ := selfSigned(t)
	saved, _ := os.ReadFile(caFile)
	clean := string(saved)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"byte-order mark":   "\ufeff" + clean,
		"appended to one":   "# the company's\n\ufeff" + clean,
		"UTF-16":            wide,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"indented":          "ca: |\n    " + strings.ReplaceAll(clean, "\n", "\n    "),
		"tabs and trailing": "\t" + strings.ReplaceAll(clean, "\n", " \u00a0\n\t"),
	} {
		if err := get(save(t, []byte(text)), "", server.URL); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := get(save(t, make([]byte, 5<<20)), "", server.URL); err == nil || !strings.Contains(err.Error(), "larger than 4 MiB") {
		t.Errorf("a huge file: %v", err)
	}
}
