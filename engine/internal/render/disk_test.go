package render_test

import (
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

// It goes through the engine, as the stand-in for a disk is the metal driver's.
func TestOnlyAConfigThatInstallsNowhereIsWarnedOf(t *testing.T) {
	t.Parallel()
	const cluster = `version: 1
name: rack
platform: metal
network: {subnet: 192.0.2.0/24, gateway: 192.0.2.1}
pools:
  - name: cp
    role: controlplane
    nodes:
      - {name: cp-1, address: 192.0.2.11, KEY}
`
	r := enginetest.Empty(t, lab.Options{})
	for key, want := range map[string]string{
		"":                       "cluster.yaml:9: cp-1 has no installDisk",
		"installDisk: /dev/sda":  "",
		"found: 192.0.2.101":     "",
		"talos: {platform: aws}": "",
		"patches: [{machine: {install: {diskSelector: {type: nvme}}}}]": "",
		"patches: [{machine: {install: {disk: /dev/sda}}}]":             "",
	} {
		r.Write(spec.FileName, strings.Replace(cluster, "KEY", key, 1))
		problems := r.Engine().Validate(r.File())
		if got := problems.Error(); problems.Failed() || (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", key, got, want)
		}
	}
}
