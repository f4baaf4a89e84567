//go:build e2e && linux

package tui

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/lab"
)

// The folder is a small file system of its own, in a mount namespace that ends with the script.
const diskScript = `set -eu
mkdir cluster; mount -t tmpfs -o size=1m none cluster
fill() { cat /dev/zero >cluster/filler 2>/dev/null || true; }
refused() { if talwiz -C cluster "$@" --yes; then exit 1; fi; }
writes() { talwiz lab report | grep '"writes"' | tr -dc 0-9; }
talwiz -C cluster init --preset single

before=$(writes)
fill; refused apply; rm cluster/filler
mount -o remount,ro cluster; refused apply; mount -o remount,rw cluster
[ "$(writes)" = "$before" ]

talwiz -C cluster apply --yes
files=$(cd cluster && cat cluster.yaml talwiz.state.yaml secrets.age) before=$(writes)
fill; refused node add; rm cluster/filler
[ "$(cd cluster && cat cluster.yaml talwiz.state.yaml secrets.age)" = "$files" ]
[ "$(writes)" = $((before + 2)) ] # the Lease, taken and given back
talwiz -C cluster node add --yes
talwiz -C cluster plan --exit-code
`

func TestE2EFullAndReadOnlyDisk(t *testing.T) {
	t.Parallel()
	unshare := need(t, "unshare")
	cmd := command(t, t.TempDir(), runLab(t, lab.Options{}).Environ())
	script := exec.CommandContext(t.Context(), unshare, "--map-root-user", "--mount", "sh", "-c", diskScript)
	script.Dir, script.Env = cmd.Dir, cmd.Env
	out := mustRun(t, script)
	if strings.Count(out, "no space left") != 2 || !strings.Contains(out, "read-only file system") || strings.Count(out, "its disk is not full") != 3 {
		t.Errorf("it said:\n%s", out)
	}
}
