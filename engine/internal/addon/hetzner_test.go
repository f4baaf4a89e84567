//go:build scenario

package addon_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
)

func TestHetznersTokenReachesItsSecretAndNothingElse(t *testing.T) {
	t.Parallel()
	r := rig{Rig: enginetest.New(t, "hetzner-ha", lab.Options{})}
	token := r.Getenv("HCLOUD_TOKEN")
	p := r.plans("create hcloud-ccm none", "create hcloud-csi none", "create gateway-api none", "create cilium none")
	r.has(change(p, "cilium").Diff, "routingMode: native", "ipv4NativeRoutingCIDR: 10.0.128.0/17")
	r.Apply()
	if r.secret("kube-system", "hcloud", "token") != token || r.secret("kube-system", "hcloud", "network") != "cloud" {
		t.Error("the Secret does not hold the token and the network's name")
	}
	if shown := r.shown(p); strings.Contains(shown, token) || strings.Contains(shown, base64.StdEncoding.EncodeToString([]byte(token))) {
		t.Errorf("the token shows in:\n%s", shown)
	}
	r.has(r.get("/apis/apps/v1/namespaces/kube-system/deployments"), "--cluster-cidr=10.0.128.0/17", "fsn1", "talwiz.dev/volume-of=")
}
