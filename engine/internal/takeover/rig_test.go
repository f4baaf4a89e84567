//go:build scenario || e2e

package takeover_test

import (
	"path/filepath"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
)

// elsewhere is an empty folder with a key of its own, in the same lab.
func elsewhere(t *testing.T, r *enginetest.Rig) *enginetest.Rig {
	other := *r
	other.Dir, other.Env = t.TempDir(), map[string]string{"HOME": t.TempDir(), "TALWIZ_AGE_KEY_FILE": filepath.Join(t.TempDir(), "key.txt")}
	return &other
}

// importInto imports, and checks that nothing was written to a node and that the first plan is empty.
func importInto(r *enginetest.Rig, from engine.RunningCluster) *engine.Imported {
	r.T.Helper()
	before := r.Lab.Report().Writes
	imported, err := r.Engine().ImportCluster(r.T.Context(), from)
	r.Must(err)
	if p := r.Plan(engine.Request{}); len(p.Changes) > 0 || p.Problems.Failed() || r.Lab.Report().Writes != before {
		r.T.Fatalf("the first plan has %+v\n%v\n%s", p.Changes, p.Problems, folder(r))
	}
	return imported
}

const secretPatch = `machine:
  registries: {config: {r.example: {auth: {username: me, password: "${secret:registry}"}}}}
  files: [{op: create, path: /var/a, content: "MARKER-file ${secret:part} end"}]
  pods: [{metadata: {name: tunnel}, spec: {containers: [{args: [--token=MARKER-arg]}]}}]
  kubelet: {extraConfig: {maxPods: 200}}
  features: {hostDNS: {$patch: delete}}
`

func withSecrets(t *testing.T, name string) *enginetest.Rig {
	r := enginetest.New(t, name, lab.Options{})
	r.Write("patches/sysctls.yaml", secretPatch)
	if name != "proxmox-ha" {
		r.Append("patches: [patches/sysctls.yaml]\n")
	}
	r.Must(r.Engine().SetSecret(t.Context(), "registry", []byte("MARKER-registry")))
	r.Must(r.Engine().SetSecret(t.Context(), "part", []byte("MARKER-part")))
	return r
}
