package hcloudschema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	dir := os.Getenv("TALWIZ_CONFORMANCE_DIR")
	if dir == "" {
		t.Skip("TALWIZ_CONFORMANCE_DIR is not set")
	}
	s, err := Load(filepath.Join(dir, "schemas", "hcloud-openapi.json"))
	if err != nil {
		t.Fatal(err)
	}
	const (
		refusal = `{"error":{"code":"locked","message":"busy","details":null}}`
		key     = `{"ssh_key":{"id":1,"name":"a","fingerprint":"f","public_key":"k","labels":{},"created":"2026-01-01T00:00:00Z"}}`
	)
	for _, c := range []struct {
		call, request string
		status        int
		reply, want   string
	}{
		{"POST /v1/ssh_keys", `{"name":"a","public_key":"k"}`, 201, key, ""},
		{"DELETE /v1/ssh_keys/1", "", 204, "", ""},
		{"GET /v1/servers/actions?status=running", "", 423, refusal, ""},
		{"POST /v1/ssh_keys", `{"name":"a"}`, 201, key, "public_key"},
		{"POST /v1/ssh_keys", `{"name":"a","public_key":"k"}`, 200, key, "status"},
		{"GET /v1/ssh_keys/1", "", 200, strings.Replace(key, "{}", "null", 1), "labels"},
		{"GET /v1/ssh_keys/one", "", 200, key, `"id"`},
		{"GET /v1/servers?labels=a", "", 423, refusal, "unknown query parameter"},
		{"GET /v1/servers?status=asleep", "", 423, refusal, "status"},
		{"GET /v1/servers", "", 423, `{"error":{}}`, "code"},
		{"GET /v1/datacenters", "", 410, refusal, "not in the schema"},
		{"POST /v1/servers", `{"name":"a","image":1,"server_type":"t","user_data":"` + strings.Repeat("hunter2", 5000) + `"}`, 423, refusal, "user_data"},
	} {
		method, target, _ := strings.Cut(c.call, " ")
		switch err := s.Check(method, target, []byte(c.request), c.status, []byte(c.reply)); {
		case err == nil && c.want != "":
			t.Errorf("%s passed, want an error about %s", c.call, c.want)
		case err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")):
			t.Errorf("%s: got %.300v, want %q", c.call, err, c.want)
		}
	}
}
