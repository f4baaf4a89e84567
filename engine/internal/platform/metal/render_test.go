package metal_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

const cloud = `version: 1
name: cloud
platform: metal
talos: {version: v1.12.6, platform: aws}
kubernetes: {endpoint: "https://k8s.example.com:6443"}
network: {subnet: 10.0.0.0/24}
pools:
  - {name: cp, role: controlplane, nodes: [{name: cp-1, address: 203.0.113.11}]}
  - {name: worker, role: worker, nodes: [{name: worker-1, address: 203.0.113.21}]}
`

// shape is one way in which a config can come out.
type shape struct {
	edits [][2]string
	// planned says that a plan has learnt the machines.
	planned      bool
	has, hasNone []string
}

var (
	olderContract = [2]string{"version: v1.12.6", "version: v1.12.6\n  contract: v1.11"}
	tagged        = [2]string{"network:\n", "network:\n  vlan: 30\n  mtu: 9000\n"}
	named         = [2]string{"    installDisk:", "    link: enp1s0\n    installDisk:"}
	leased        = [2]string{"address: 192.0.2.11", "address: dhcp"}
)

var shapes = map[string]shape{
	"offline":            {has: []string{"disk: /dev/nvme0n1", "physical: true", "192.0.2.11/24", "ip: 192.0.2.10"}, hasNone: []string{"serial"}},
	"offline 1.11":       {edits: [][2]string{olderContract}, has: []string{"physical: true"}, hasNone: []string{"kind: Link"}},
	"offline, no disk":   {edits: [][2]string{{"    installDisk: /dev/nvme0n1\n", ""}}, has: []string{"set-installDisk"}, hasNone: []string{"/dev/sda"}},
	"offline, link":      {edits: [][2]string{named}, has: []string{"name: enp1s0", "link: enp1s0"}, hasNone: []string{"physical"}},
	"offline 1.11, link": {edits: [][2]string{named, olderContract}, has: []string{"interface: enp1s0"}},
	"planned":            {planned: true, has: []string{"serial: LABNVME0001", `"02:4c:41:42:01:01"`, "link: net0"}, hasNone: []string{"physical"}},
	"planned 1.11":       {planned: true, edits: [][2]string{olderContract}, has: []string{"serial: LABNVME0001", "hardwareAddr: 02:4c:41:42:01:01"}},
	"VLAN":               {planned: true, edits: [][2]string{tagged}, has: []string{"vlanID: 30", "parent: net0", "link: vlan30", "mtu: 9000"}},
	"VLAN 1.11":          {planned: true, edits: [][2]string{tagged, olderContract}, has: []string{"vlanId: 30", "ip: 192.0.2.10"}},
	"DHCP":               {planned: true, edits: [][2]string{leased}, has: []string{"kind: DHCPv4Config"}},
	"DHCP 1.11":          {planned: true, edits: [][2]string{leased, olderContract}, has: []string{"dhcp: true"}},
}

func (s shape) rack(t *testing.T) rack {
	r := single(t, lab.Options{})
	r.Append(worker)
	for _, edit := range s.edits {
		r.Replace(edit[0], edit[1])
	}
	if s.planned {
		r.Must(r.Plan(none).Problems.Err())
	}
	return r
}

func TestConfigsSelectByWhatIsKnown(t *testing.T) {
	t.Parallel()
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := s.rack(t)
			config := string(r.config("cp-1"))
			r.has(config, s.has...)
			for _, word := range s.hasNone {
				if strings.Contains(config, word) {
					t.Errorf("the config has %q", word)
				}
			}
			if n := r.Lab.Report().Requests["talos"]; !s.planned && n > 0 {
				t.Errorf("rendering made %d requests", n)
			}
		})
	}
}

func TestUserData(t *testing.T) {
	t.Parallel()
	r := newRack(t, lab.Options{})
	r.Write(spec.FileName, cloud)
	configs, _, err := r.Engine().Render(t.Context(), r.File())
	r.Must(err)
	for i, address := range []string{"203.0.113.11", "203.0.113.21"} {
		text := string(configs[i].YAML)
		if r.has(text, "aws-installer", "- "+address, "- 10.0.0.0/24"); strings.Contains(text, "LinkConfig") || strings.Contains(text, "interfaces") {
			t.Errorf("the cloud sets up the network, but the config does too:\n%s", text)
		}
	}

	plane := configs[0]
	plain, compressed, err := plane.UserData(engine.UserDataLimit("aws"))
	if r.Must(err); compressed || string(plain) != base64.StdEncoding.EncodeToString(plane.YAML) {
		t.Error("a config that fits is not plain base64")
	}
	packed, compressed, err := plane.UserData(len(plain) - 1)
	r.Must(err)
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(packed)))
	r.Must(err)
	if text, _ := io.ReadAll(unpacked); !compressed || !bytes.Equal(text, plane.YAML) {
		t.Error("a compressed config does not come back whole")
	}
	_, _, err = plane.UserData(len(packed) - 1)
	r.Says(err, "cp-1", "even when compressed")
}

func TestMistakesAreFoundOffline(t *testing.T) {
	t.Parallel()
	r := single(t, lab.Options{})
	sound := r.Read(spec.FileName)
	for _, c := range [][3]string{
		{"/dev/nvme0n1", "nvme0n1", "is not a device path"},
		{"/dev/nvme0n1", "/dev/../etc", "is not a device path"},
		{"/dev/nvme0n1", "/dev/nvme0n1p2", "is a partition"},
		{"found: 192.0.2.101", "found: 127.0.0.1", "cannot wait at"},
		{"found:", "link: 'eth0\" || true', found:", "is not a network link"},
		{"found:", "cpu: 4, found:", "no meaning on metal"},
		{"address: 192.0.2.11", "address: 198.51.100.11", "outside the subnet"},
		{"  gateway: 192.0.2.1\n", "", "gateway is missing"},
		{"found: 192.0.2.101", "omitPatches: [network/static]", "which link holds the VIP"},
	} {
		r.Write(spec.FileName, strings.Replace(sound, c[0], c[1], 1))
		r.Says(r.Engine().Validate(r.File()).Err(), c[2])
	}
}
