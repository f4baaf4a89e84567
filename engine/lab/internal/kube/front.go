package kube

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

// The backend learns who is asking as from an authenticating proxy.
const (
	userHeader     = "X-Remote-User"
	groupHeader    = "X-Remote-Group"
	administrators = "system:masters"
)

// Server is the state of the API server on one control plane.
type Server struct {
	Version     string
	EtcdHealthy bool
	ClientCAs   *x509.CertPool
	Now         time.Time
}

// Handler serves the API as one control plane does. It must sit behind TLS
// that requests client certificates, and be used only once Started.
func (c *Cluster) Handler(server func() Server) http.Handler {
	dryRun := func(call *world.Call) { call.Changes = call.Changes && !call.Params.Has("dryRun") }
	return c.world.Watch("kubernetes", dryRun, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := server()
		c.world.Ledger.Request("kubernetes")
		// Talos turns anonymous requests off, for health checks too.
		if !authenticate(r, s) && (c.builtIn || r.Header.Get("Authorization") == "") {
			writeError(w, apierrors.NewUnauthorized("Unauthorized"))
			return
		}
		path := strings.TrimSuffix(r.URL.Path, "/")
		probe := path == "/readyz" || path == "/healthz" || path == "/livez"
		switch {
		case probe && !s.EtcdHealthy:
			http.Error(w, "[-]etcd failed: reason withheld\n"+path[1:]+" check failed", http.StatusInternalServerError)
		case probe && c.builtIn:
			_, _ = io.WriteString(w, "ok")
		case path == "/version" && c.builtIn:
			major, rest, _ := strings.Cut(strings.TrimPrefix(s.Version, "v"), ".")
			minor, _, _ := strings.Cut(rest, ".")
			writeJSON(w, http.StatusOK, version.Info{Major: major, Minor: minor, GitVersion: s.Version, Platform: "linux/amd64"})
		case path != "/version" && !s.EtcdHealthy:
			writeError(w, errors.New("etcdserver: request timed out"))
		default:
			c.forward(w, r)
		}
	}))
}

func (c *Cluster) forward(w http.ResponseWriter, r *http.Request) {
	write := r.Method != http.MethodGet && !r.URL.Query().Has("dryRun")
	if write && c.builtIn {
		// Budgets are brought up to date between one eviction and the next.
		c.writing.Lock()
		defer c.writing.Unlock()
	}
	settle := func() {
		if c.builtIn {
			c.catchUp(context.WithoutCancel(r.Context()))
		}
	}
	settle()
	c.backend.Load().handler.ServeHTTP(w, r)
	if write {
		c.world.Ledger.Write()
		c.touch()
		settle()
	}
}

// authenticate replaces whatever identity a request claims with that of its certificate.
func authenticate(r *http.Request, s Server) bool {
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Remote-") {
			r.Header.Del(name)
		}
	}
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return false
	}
	cert := r.TLS.PeerCertificates[0]
	options := x509.VerifyOptions{Roots: s.ClientCAs, CurrentTime: s.Now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if _, err := cert.Verify(options); err != nil {
		return false
	}
	r.Header.Set(userHeader, cert.Subject.CommonName)
	r.Header[groupHeader] = cert.Subject.Organization
	return cert.Subject.CommonName != ""
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

func writeError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	writeJSON(w, int(status.Code), status)
}

func statusOf(err error) metav1.Status {
	status := metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: fmt.Sprint(err)}
	if known := new(apierrors.StatusError); errors.As(err, &known) {
		status = known.Status()
	}
	status.Kind, status.APIVersion = "Status", "v1"
	return status
}
