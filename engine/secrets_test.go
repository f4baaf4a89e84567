//go:build scenario

package engine_test

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	siderox509 "github.com/siderolabs/crypto/x509"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/access"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/status"
)

const secretPatch = `machine:
  registries:
    config:
      registry.example.com:
        auth: {username: me, password: "${secret:registry}"}
  env: {API_KEY: MARKER-env}
  files:
    - {path: /var/etc/token, op: create, permissions: 0o600, content: MARKER-file}
cluster:
  inlineManifests:
    - name: db
      contents: |
        {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: MARKER-manifest}}
`

// TestNoSecretIsShown plants markers, and looks for them in all that the engine says or writes.
func TestNoSecretIsShown(t *testing.T) {
	t.Parallel()
	var sent strings.Builder
	calls := make(chan lab.Call, 1<<14)
	r := enginetest.New(t, "proxmox-ha", lab.Options{Trace: func(c lab.Call) {
		if c.Service != "kubernetes" && c.Changes {
			calls <- c
		}
	}})
	r.Write("patches/sysctls.yaml", secretPatch)
	r.Must(r.Engine().SetSecret(t.Context(), "registry", []byte("MARKER-registry")))

	var said strings.Builder
	hear := func(values ...any) {
		text, err := json.Marshal(values)
		r.Must(err)
		said.Write(text)
	}
	run := func() {
		p := r.Plan(none)
		config, err := p.Explain("cp-1")
		r.Must(err)
		hear(p.Plan, config, r.Apply(), r.Events, r.Status())
	}
	run()
	r.Must(r.Engine().SetSecret(t.Context(), "registry", []byte("MARKER-rotated")))
	r.Write("patches/sysctls.yaml", strings.ReplaceAll(secretPatch, "MARKER-manifest", "MARKER-changed"))
	run()
	ctx, cancel := context.WithCancel(t.Context())
	r.Must(r.Engine().Logs(ctx, "cp-1", "dmesg", func(line string) { hear(line); cancel() }))
	r.Write("patches/sysctls.yaml", "machine: {tokn: MARKER-typo}\n")
	_, err := r.Try(t.Context(), nil, none)
	r.Says(err, "tokn")
	hear(err.Error(), engine.Hint(err))

	r.Must(fs.WalkDir(os.DirFS(r.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, "patches/") {
			hear(r.Read(name)) // the exports hold keys of their own, but none of these
		}
		return err
	}))
	for len(calls) > 0 {
		c := <-calls
		fmt.Fprintln(&sent, c.Params, string(c.Body))
	}

	secrets, err := r.Folder().Secrets()
	r.Must(err)
	b := secrets.Talos
	_, token, _ := strings.Cut(r.Getenv("PROXMOX_VE_API_TOKEN"), "=")
	markers := []string{
		"MARKER-registry", "MARKER-rotated", "MARKER-env", "MARKER-file", "MARKER-manifest", "MARKER-changed", "MARKER-typo",
		token, b.Cluster.Secret, b.Secrets.BootstrapToken, b.Secrets.SecretboxEncryptionSecret, b.TrustdInfo.Token,
	}
	for _, key := range [][]byte{b.Certs.OS.Key, b.Certs.K8s.Key, b.Certs.Etcd.Key, b.Certs.K8sAggregator.Key, b.Certs.K8sServiceAccount.Key} {
		markers = append(markers, string(key), strings.Split(string(key), "\n")[1])
	}
	for _, marker := range markers {
		for _, form := range []string{marker, base64.StdEncoding.EncodeToString([]byte(marker))} {
			if strings.Contains(said.String(), form) || strings.Contains(sent.String(), form) {
				t.Errorf("%.24q was shown or sent to the platform", form)
			}
		}
	}
	if !strings.Contains(said.String(), "registry.example.com") || sent.Len() == 0 {
		t.Error("the test did not see the config or the requests")
	}
}

func TestExportedCredentials(t *testing.T) {
	r := built(t, "proxmox-ha")
	_, endpoints, err := access.ReadTalosconfig([]byte(r.Read(workspace.Talosconfig)))
	if r.Must(err); !slices.Equal(endpoints, []string{"192.0.2.11", "192.0.2.12", "192.0.2.13"}) {
		t.Errorf("the talosconfig's endpoints are %v", endpoints)
	}
	wantServer := func(server string) {
		t.Helper()
		_, err := r.Kubernetes().Discovery().ServerVersion()
		if r.Must(err); !strings.Contains(r.Read(workspace.Kubeconfig), "server: "+server) {
			t.Errorf("the kubeconfig does not name %s", server)
		}
	}
	wantServer("https://192.0.2.10:6443")

	r.Replace("  cni:", "  publicEndpoint: 192.0.2.77\n  cni:")
	failsAfter(t, r, nil, none, "no answer from the Kubernetes API at 192.0.2.77:6443")
	r.Replace("192.0.2.77", "192.0.2.50:443")
	failsAfter(t, r, nil, none, "192.0.2.50:443 has a certificate of another CA")
	r.Replace("192.0.2.50:443", "192.0.2.12")
	r.Apply()
	wantServer("https://192.0.2.12:6443")
}

func TestExpiredFilesLockNobodyOut(t *testing.T) {
	r := built(t, "proxmox-single")
	secrets, err := r.Folder().Secrets()
	r.Must(err)
	ca, err := siderox509.NewCertificateAuthorityFromCertificateAndKey(secrets.Talos.Certs.OS)
	r.Must(err)
	pair, err := siderox509.NewKeyPair(ca, siderox509.Organization("os:admin"), siderox509.ExtKeyUsage([]x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}),
		siderox509.NotBefore(time.Now().Add(-2*time.Hour)), siderox509.NotAfter(time.Now().Add(-time.Hour)))
	r.Must(err)
	expired, err := access.Admin{CA: ca.CrtPEM, Certificate: pair.CrtPEM, Key: pair.KeyPEM}.Talosconfig("mini", []string{"192.0.2.11"}, "")
	r.Must(err)
	r.Write(workspace.Talosconfig, string(expired))

	health := r.Status()
	if last := health.Checks[len(health.Checks)-1]; !health.Healthy || last.State != status.Warning || !strings.Contains(last.Detail, "talosconfig") {
		t.Errorf("checks: %+v", health.Checks)
	}
	writes := r.Lab.Report().Writes
	r.Apply()
	if until, _ := access.TalosconfigExpiry([]byte(r.Read(workspace.Talosconfig))); time.Until(until) < 300*24*time.Hour || r.Lab.Report().Writes != writes {
		t.Errorf("the new talosconfig ends at %s", until)
	}
}

func TestBadConnectionsSayWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*enginetest.Rig)
		words []string
	}{
		"wrong token": {func(r *enginetest.Rig) {
			r.Env["PROXMOX_VE_API_TOKEN"] = "talwiz@pve!x=00000000-0000-0000-0000-000000000000"
		}, []string{"token"}},
		"no token":    {func(r *enginetest.Rig) { r.Env["PROXMOX_VE_API_TOKEN"] = "" }, []string{"PROXMOX_VE_API_TOKEN"}},
		"no rights":   {func(r *enginetest.Rig) { r.Fault("no-rights") }, []string{"pveum"}},
		"self-signed": {func(r *enginetest.Rig) { r.Fault("self-signed") }, []string{"not trusted", "no credential was sent", "fingerprint: \""}},
		"unreachable": {func(r *enginetest.Rig) { r.Replace("192.0.2.2:", "192.0.2.9:") }, []string{"192.0.2.9"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "proxmox-single")
			c.spoil(r)
			r.Refuses(nil, none, c.words...)
		})
	}
}

func TestTypedCredentialIsSavedOnlyOnRequest(t *testing.T) {
	r := start(t, "proxmox-single")
	const variable = "PROXMOX_VE_API_TOKEN"
	token := r.Getenv(variable)
	r.Env[variable] = ""
	for _, save := range []bool{false, true} {
		e := r.Engine()
		e.SetCredential(variable, " "+token+" \n", save)
		_, err := e.Plan(t.Context(), r.File(), none)
		if r.Must(err); r.Engine().HasCredential(variable) != save {
			t.Errorf("with save %v, the next run has it: %v", save, !save)
		}
	}
	r.Apply()
}

func TestAnUntrustedCloudIsNotOfferedAPin(t *testing.T) {
	r := start(t, "hetzner-ha")
	r.Env["TALWIZ_CA_FILE"] = ""
	r.Refuses(nil, none, "api.hetzner.cloud is not trusted", "TALWIZ_CA_FILE")
}

func TestABrokenProxyIsNotBlamedOnTheNodes(t *testing.T) {
	r := built(t, "proxmox-single")
	r.Env["HTTPS_PROXY"] = "http://:3128"
	for _, check := range r.Status().Checks {
		if (check.Name == status.CheckTalos || check.Name == status.CheckKubernetes) && !strings.Contains(check.Hint, "http://host:3128") {
			t.Errorf("got %+v", check)
		}
	}
}
