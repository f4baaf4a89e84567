package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/spec"
)

const twoSites = `version: 1
name: corp
platform: vsphere
vsphere: {url: "HTTP://192.0.2.5:443/ui/#home", datacenter: DC0, resourcePool: Prod, datastores: [san], portGroup: VM Network}
network: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, vip: 192.0.2.10}
pools:
  - {name: cp, role: controlplane, nodes: [{name: cp-1, address: 192.0.2.11}, {name: cp-2, address: 192.0.2.12}]}
  - name: far
    role: worker
    vsphere: {url: vcenter2.example, credentialsEnv: SITE2}
    network: {subnet: 198.51.100.0/24, gateway: 198.51.100.1}
    nodes: [{name: far-1, address: 198.51.100.11}]
`

func TestVSphereSpecs(t *testing.T) {
	t.Parallel()
	farPlane := []string{"role: worker", "role: controlplane"}
	for _, test := range []struct {
		edits []string
		says  string // empty if the spec is good
	}{
		{nil, ""},
		{farPlane, "remove the VIP, and set kubernetes.endpoint"},
		{append(farPlane, ", vip: 192.0.2.10", ""), "cp-1 and far-1 are on different subnets"},
		{append(farPlane, ", vip: 192.0.2.10}", "}\nkubernetes: {endpoint: api.example}"), ""},
		{[]string{"datastores: [san], ", ""}, "vsphere.datastores is missing"},
		{[]string{"SITE2", "site-2"}, "cannot begin a variable's name"},
		{[]string{"vip: 192.0.2.10", "vip: 192.0.2.5"}, "is a vCenter's address"},
		{[]string{"192.0.2.12", "192.0.2.5"}, "cp-2's address 192.0.2.5 is a vCenter's"},
		{[]string{"pools:", "addons: [{name: load-balancer, addresses: 192.0.2.4-6}]\npools:"}, "the address of a vCenter"},
		{[]string{"vip:", "vlan: 20, vip:"}, "the port group sets the VLAN"},
		{[]string{"role: worker", "role: worker\n    memory: 4097MiB"}, "steps of 4MiB"},
		{[]string{"portGroup:", "provisioning: fat, portGroup:"}, "thick"},
	} {
		file, err := spec.Parse([]byte(strings.NewReplacer(test.edits...).Replace(twoSites)))
		if err == nil {
			err = file.Validate().Err()
		}
		if (err == nil) != (test.says == "") || err != nil && !strings.Contains(err.Error(), test.says) {
			t.Errorf("%q gives %v, want %q", test.edits, err, test.says)
		}
		if err == nil && file.Cluster.VSphere.URL != "https://192.0.2.5" {
			t.Errorf("the URL is read as %s", file.Cluster.VSphere.URL)
		}
	}
}

func TestALoneNameKeepsItsSpaces(t *testing.T) {
	t.Parallel()
	s := mustParse(t, "vsphere:\n  datastores: datastore1 (1), NFS share\n  extraPortGroups: VM Network\n").Cluster.VSphere
	if got, want := fmt.Sprintf("%q %q", s.Datastores, s.ExtraPortGroups), `["datastore1 (1)" "NFS share"] ["VM Network"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
