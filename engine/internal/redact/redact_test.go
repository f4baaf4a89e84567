package redact

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
)

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestKnownValuesAreHiddenInEveryForm(t *testing.T) {
	t.Parallel()
	const secret = `hunter "2" & more`
	var s Scrubber
	if got := s.Text(secret); got != secret {
		t.Errorf("an empty scrubber gives %q", got)
	}
	s.Add("abc", "", "hunter", secret+"\n")
	for _, form := range []string{secret, b64(secret), b64(secret + "\n"), url.QueryEscape(secret), strings.Trim(fmt.Sprintf("%q", secret), `"`)} {
		if got := s.Text("abc " + form + "."); got != "abc <hidden>." {
			t.Errorf("%s gives %q", form, got)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		if got := s.Text(b64(user + secret + "tail")); !strings.Contains(got, Hidden) {
			t.Errorf("it shows within %s", got)
		}
	}
}

func TestErrorKeepsItsCauseAndHint(t *testing.T) {
	t.Parallel()
	var s Scrubber
	s.Add("hunter2")
	err := s.Error(hint.Errorf("remove hunter2", "read hunter2: %w", fs.ErrNotExist))
	if err.Error() != "read <hidden>: file does not exist" || hint.Of(err) != "remove <hidden>" || !errors.Is(err, fs.ErrNotExist) || s.Error(nil) != nil {
		t.Errorf("got %v; %s", err, hint.Of(err))
	}
}

func TestNoSecretOfARealConfigShowsByFieldOrByValue(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b, err := secrets.NewBundle(secrets.NewFixedClock(time.Now()), config.TalosVersion1_12)
	must(err)
	input, err := generate.NewInput("homelab", "https://192.0.2.10:6443", "1.34.3", generate.WithSecretsBundle(b))
	must(err)
	cfg, err := input.Config(machine.TypeControlPlane)
	must(err)
	text, err := cfg.EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
	must(err)

	var blind, told Scrubber
	told.AddBundle(b)
	byField, byValue := string(blind.YAML(text, nil)), told.Text(string(text))
	all := []string{b.Cluster.Secret, b.Secrets.BootstrapToken, b.Secrets.SecretboxEncryptionSecret, b.TrustdInfo.Token}
	for _, key := range [][]byte{b.Certs.OS.Key, b.Certs.K8s.Key, b.Certs.K8sAggregator.Key, b.Certs.Etcd.Key, b.Certs.K8sServiceAccount.Key} {
		all = append(all, b64(string(key)))
		if line := strings.Split(string(key), "\n")[1]; told.Text("    "+line) != "    "+Hidden {
			t.Error("a line of a key shows")
		}
	}
	for i, secret := range all {
		if !strings.Contains(string(text), secret) || strings.Contains(byField+byValue, secret) {
			t.Errorf("secret %d shows, or was never there", i)
		}
	}
	if !strings.Contains(byField, "crt: <certificate>") || !strings.Contains(byField, "https://192.0.2.10:6443") {
		t.Errorf("got:\n%s", byField)
	}
}

var patchesWithSecrets = []string{
	"machine: {registries: {config: {ghcr.io: {auth: {password: MARKER, auth: MARKER, identityToken: MARKER}}}}}",
	"machine: {files: [{content: MARKER}], env: {KEY: MARKER}}",
	"machine: {systemDiskEncryption: {state: {keys: [{static: {passphrase: MARKER}}]}}}",
	"machine: {network: {interfaces: [{wireguard: {privateKey: MARKER}, vip: {hcloud: {apiToken: MARKER}}}]}}",
	"machine: {install: {extraKernelArgs: ['siderolink.api=https://omni.example?jointoken=MARKER']}}",
	"cluster: {inlineManifests: [{contents: MARKER}], extraManifests: ['https://me:MARKER@git.example/a'], extraManifestHeaders: {A: MARKER}}",
	"kind: ExtensionServiceConfig\nenvironment: [TS_AUTHKEY=MARKER]\nconfigFiles: [{content: MARKER}]",
	"- {op: add, path: /machine/files/-, value: {content: MARKER}}\n- {op: replace, path: /cluster/inlineManifests/0/contents, value: MARKER}",
	"- machine: {token: MARKER}",
	"machine: {logging: {destinations: [{endpoint: 'tcp://MARKER@logs.example?k=MARKER', extraTags: {apikey: MARKER, key: MARKER}}]}}",
	"cluster: {apiServer: {extraArgs: {oidc-client-secret: MARKER}, env: {A: MARKER}}, extraManifests: ['https://a.example/?ref=a&sig=MARKER']}",
	"machine: {pods: [{args: [--token=MARKER, --api-key, MARKER, -u, 'me:MARKER', MARKERa1b2c3d4e5f6g7h8i9]}]}",
	`machine: {pods: [{command: ['curl -H "Authorization: Bearer MARKER" -H "X-Api-Key: MARKER" --password MARKER --set=db.pass=MARKER']}]}`,
	"machine: {pods: [{httpHeaders: [{name: X-Id, value: MARKER}]}], kernel: {modules: [{parameters: [psk=MARKER]}]}}",
	"machine: {nodeAnnotations: {hook: 'https://hooks.example/services/MARKERa1b2c3d4e5f6g7h8i9'}}",
	"machine: {token: x} # was MARKER",
	"machine: {token: 'MARKER",
}

func TestSecretFieldsOfPatchesAreHidden(t *testing.T) {
	t.Parallel()
	for _, patch := range patchesWithSecrets {
		if got := string(new(Scrubber).YAML([]byte(patch), nil)); strings.Contains(got, "MARKER") || !strings.Contains(got, Hidden) {
			t.Errorf("got %s", got)
		}
	}
}

func TestWhatOnlySoundsLikeACredentialIsShown(t *testing.T) {
	t.Parallel()
	for _, patch := range []string{
		"{extraArgs: {anonymous-auth: \"true\", tls-private-key-file: /var/a.key, authorization-mode: RBAC, client-key: /etc/a.key}}",
		"{tolerations: [{key: arm}], topologyKey: zone, publicKey: abcdef, secretName: db, automountServiceAccountToken: false}",
		"{args: [--token-file=/var/token, --token=$(TOKEN), --bypass=x, --user, '1000:1000', '--token=${secret:k}']}",
		"{extraManifests: ['https://a.example/0123456789abcdef0123456789abcdef01234567/a.yaml?ref=main']}",
	} {
		if got := string(new(Scrubber).YAML([]byte(patch), nil)); strings.Contains(got, Hidden) {
			t.Errorf("got %s", got)
		}
	}
}

func TestChangedSecretShowsAsChangedAndReferencesStay(t *testing.T) {
	t.Parallel()
	got := new(Scrubber).YAML([]byte("a: {token: new, secret: same, password: '${secret:PW}'}"), []byte("a: {token: old, secret: same}"))
	if want := "a: {token: <hidden> (changed), secret: <hidden>, password: '${secret:PW}'}\n"; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestLearntValuesAreHiddenElsewhere(t *testing.T) {
	t.Parallel()
	patch := []byte("machine: {token: &t hunter2, env: {PROXY: proxy.example}, nodeLabels: {a: *t}}")
	docs, err := yamltext.Parse(patch)
	if err != nil {
		t.Fatal(err)
	}
	var s Scrubber
	s.Learn(docs)
	if got := s.Text("hunter2 at proxy.example") + string(s.YAML(patch, nil)); !strings.HasPrefix(got, "<hidden> at proxy.example") || strings.Contains(got, "hunter2") {
		t.Errorf("got %s", got)
	}
}
