package takeover_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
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
	if p := r.Plan(engine.PlanOptions{}); len(p.Changes) > 0 || p.Problems.Failed() || r.Lab.Report().Writes != before {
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

func TestARunningClusterImportsWithAnEmptyPlan(t *testing.T) {
	for _, c := range []struct{ name, contract string }{{"proxmox-ha", "v1.11"}, {"proxmox-ha", "v1.12"}, {"metal", "v1.12"}} {
		t.Run(c.name+"/"+c.contract, func(t *testing.T) {
			t.Parallel()
			built := withSecrets(t, c.name)
			built.Replace("\ntalos:\n", "\ntalos:\n  contract: "+c.contract+"\n")
			built.Apply()
			r := elsewhere(t, built)
			importInto(r, engine.RunningCluster{Talosconfig: built.Path(workspace.Talosconfig), Nodes: []string{"192.0.2.10"}})
			r.Settled()
			says(t, folder(r), "~MARKER", "maxPods: 200")
			says(t, r.Read(spec.FileName), "vip: 192.0.2.10", "contract: "+c.contract, "~address: 192.0.2.10", "~installer:")
			if c.name == "metal" {
				r.Replace("\ntalos:\n", "\ntalos:\n  extensions: [siderolabs/iscsi-tools]\n")
				says(t, strings.Join(enginetest.Describe(r.Plan(engine.PlanOptions{})), "\n"), "reboot")
			} else {
				says(t, r.Read(spec.FileName), "platform: nocloud", "siderolabs/iscsi-tools", "worker-2")
				built.Fault("power-off", "worker-2")
				from := engine.RunningCluster{Talosconfig: built.Path(workspace.Talosconfig)}
				_, err := elsewhere(t, built).Engine().ImportCluster(t.Context(), from)
				r.Says(err, "worker-2", "--skip")
				from.Skip = []string{"worker-2"}
				says(t, importInto(elsewhere(t, built), from).Warnings.Error(), "worker-2 is left out")
			}
		})
	}
}

func TestALostKeyIsRecovered(t *testing.T) {
	t.Parallel()
	r := withSecrets(t, "proxmox-single")
	r.Apply()
	before := r.Read(spec.FileName) + r.Read(workspace.StateFile)
	r.Must(os.Remove(r.Env["TALWIZ_AGE_KEY_FILE"]))
	from := engine.RunningCluster{Talosconfig: r.Path(workspace.Talosconfig)}

	other := elsewhere(t, r)
	other.Write(spec.FileName, enginetest.Spec("metal"))
	_, err := other.Engine().ImportCluster(t.Context(), from)
	r.Says(err, "named mini", "nothing was changed")

	imported := importInto(r, from)
	if imported.Spec != nil || len(imported.Secrets) != 2 || r.Read(spec.FileName)+r.Read(workspace.StateFile) != before {
		t.Errorf("it changed more or less than the secrets: %+v", imported)
	}
	says(t, imported.Warnings.Error(), "is kept as backups")
}
