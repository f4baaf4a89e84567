package render

import (
	"testing"

	"github.com/talwiz/talwiz/engine/spec"
)

func TestAnExtensionThatWaitsNeedsItsSettings(t *testing.T) {
	for _, extension := range []spec.Extension{"siderolabs/tailscale", "siderolabs/multipath-tools"} {
		service, _ := waitingServiceOf(extension)
		for patch, accepted := range map[string]bool{"": false, waitingService{name: "other", file: "/a"}.patch(): false, service.patch(): true} {
			in := scene{worker: patch, secrets: map[string]string{"TS_AUTHKEY": "MARKER-key"}}.input(t)
			in.Cluster.Nodes[1].Image.Schematic.Extensions = []spec.Extension{"siderolabs/iscsi-tools", extension}
			_, problems := All(in)
			if accepted {
				must(t, problems.Err())
			} else if says(t, problems.Error(), "worker-1: the extension "+string(extension), "~cp-1"); !problems.Failed() {
				t.Errorf("%s passes with the patch %q", extension, patch)
			}
		}
	}
}
