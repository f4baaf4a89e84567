package charts

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

const registry = "registry.example.com"

// serveRegistry offers a chart as oci://registry.example.com/charts/NAME. Like
// the public registries, it wants a token, and gives one to anyone.
func serveRegistry(mux *http.ServeMux, c chart, send func(http.ResponseWriter, []byte)) {
	const token, manifestType = "anonymous", "application/vnd.oci.image.manifest.v1+json"
	digest := func(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }
	mux.HandleFunc("GET "+registry+"/token", func(rw http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintf(rw, `{"token":%q}`, token) })
	mux.HandleFunc("GET "+registry+"/v2/{path...}", func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			rw.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="https://%s/token",service=%[1]q`, registry))
			http.Error(rw, `{"errors":[{"code":"UNAUTHORIZED"}]}`, http.StatusUnauthorized)
			return
		}
		base := "charts/" + c.name
		if r.PathValue("path") == base+"/tags/list" {
			_ = json.NewEncoder(rw).Encode(map[string][]string{"tags": c.versions})
			return
		}
		for _, version := range c.versions {
			archive, config := c.archive(version), fmt.Appendf(nil, `{"apiVersion":"v2","name":%q,"version":%q}`, c.name, version)
			manifest := fmt.Appendf(nil, `{"schemaVersion":2,"config":{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest":%q,"size":%d},`+
				`"layers":[{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q,"size":%d}]}`,
				digest(config), len(config), digest(archive), len(archive))
			switch r.PathValue("path") {
			case base + "/manifests/" + version, base + "/manifests/" + digest(manifest):
				rw.Header().Set("Content-Type", manifestType)
				rw.Header().Set("Content-Length", strconv.Itoa(len(manifest)))
				rw.Header().Set("Docker-Content-Digest", digest(manifest))
				_, _ = rw.Write(manifest)
			case base + "/blobs/" + digest(config):
				_, _ = rw.Write(config)
			case base + "/blobs/" + digest(archive):
				send(rw, archive)
			default:
				continue
			}
			return
		}
		http.Error(rw, `{"errors":[{"code":"NAME_UNKNOWN"}]}`, http.StatusNotFound)
	})
}
