package proxmox_test

import (
	"fmt"
	"testing"

	"github.com/talwiz/talwiz/engine/lab"
)

func TestTokenWithNoRightsSeesEmptyLists(t *testing.T) {
	s := start(t, "no-rights")
	s.equal("permissions", s.get("/access/permissions", nil), object{})
	s.equal("permissions", s.get("/access/permissions", form{"path": "/vms"}), object{"/vms": object{}})
	hosts := s.list("/nodes", nil)
	s.equal("hosts", len(hosts), 3)
	s.equal("memory", hosts[0]["maxmem"], nil)
	s.equal("storages", s.list(pve1+"/storage", nil), []object{})
	s.equal("bridges", s.list(pve1+"/network", form{"type": "any_bridge"}), []object{})
	s.equal("VM 100", s.resource(100), nil)
	s.refused("GET /cluster/nextid", form{"vmid": "100"}, 400, "already exists")
	s.refused("GET /cluster/status", nil, 403, "Permission check failed (/, Sys.Audit)")
	s.equal("status", s.call("POST "+pve1+"/qemu", bareVM()).Status, "403 Permission check failed")
	s.fault("clear", "no-rights")
	s.equal("VM 100", s.resource(100)["name"], "nextcloud")
}

func TestEachPrivilegeIsEnforced(t *testing.T) {
	s := start(t)
	create := "POST " + pve1 + "/qemu"
	for _, c := range []struct {
		privilege, path, call string
		params                form
	}{
		{"VM.Config.CPU", "/vms/201", create, talosVM()},
		{"VM.Config.Memory", "/vms/201", create, talosVM()},
		{"VM.Config.Network", "/vms/201", create, talosVM()},
		{"VM.Config.Disk", "/vms/201", create, talosVM()},
		{"VM.Config.CDROM", "/vms/201", create, talosVM()},
		{"VM.Config.Cloudinit", "/vms/201", create, talosVM()},
		{"VM.Config.HWType", "/vms/201", create, talosVM()},
		{"VM.Config.Options", "/vms/201", create, talosVM()},
		{"Datastore.AllocateSpace", "/storage/local-lvm", create, talosVM()},
		{"SDN.Use", "/sdn/zones/localnetwork/vmbr0", create, talosVM()},
		{"VM.Allocate", "/vms/201", "DELETE " + vm201, nil},
		{"VM.Audit", "/vms/201", "GET " + vm201 + "/config", nil},
		{"VM.PowerMgmt", "/vms/201", "POST " + vm201 + "/status/start", nil},
		{"Sys.Audit", "/nodes/pve1", "GET " + pve1 + "/status", nil},
		{"Datastore.AllocateTemplate", "/storage/local", downloadURL, isoDownload()},
		{"Sys.AccessNetwork", "/nodes/pve1", downloadURL, isoDownload()},
	} {
		s.fault("drop-privilege", c.privilege)
		s.refused(c.call, c.params, 403, fmt.Sprintf("Permission check failed (%s, %s)", c.path, c.privilege))
		s.equal(c.privilege, s.held(c.privilege), nil)
		s.fault("clear", "")
		s.equal(c.privilege, s.held(c.privilege), 1)
	}
	s.fault("no-propagate", "")
	s.equal("a right that does not propagate", s.held("VM.Audit"), 0)
	s.create(talosVM())
	s.refused("DELETE "+vm201, form{"skiplock": "1"}, 400, "Only root may use this option.")
}

func (s *site) held(privilege string) any {
	s.Helper()
	return s.get("/access/permissions", form{"path": "/vms/201"})["/vms/201"].(object)[privilege]
}

func TestAgentPrivilegeDiffersByMajor(t *testing.T) {
	t.Parallel()
	names := map[int]string{8: "VM.Monitor", 9: "VM.GuestAgent.Audit"}
	for major, privilege := range names {
		t.Run(fmt.Sprint(major), func(t *testing.T) {
			s := startWith(t, lab.Options{PVE: major})
			s.equal("the other major's", s.held(names[17-major]), nil)
			s.fault("drop-privilege", privilege)
			s.refused("GET "+vm201+"/agent/network-get-interfaces", nil, 403, privilege)
		})
	}
}

func TestViolationsAreRecorded(t *testing.T) {
	s := start(t)
	s.create(bareVM())
	s.get(pve1+"/qemu/100/config", nil)
	s.equal("violations", s.lab.Report().Violations, []string{})
	s.run("POST "+pve1+"/qemu/100/status/stop", nil)
	s.set(form{"description": "dmVyc2lvbjogdjFhbHBoYTEKbWFjaGluZToKICB0eXBlOiB3b3JrZXIK"}) // a machine config in base64
	s.refused("DELETE "+pve1+"/storage/local/content/local:iso/debian-13-netinst.iso", nil, 403, "Datastore.Allocate")
	s.equal("violations", s.lab.Report().Violations, []string{
		"proxmox: stop of VM 100, which is someone else's",
		"proxmox: a secret in description of PUT /nodes/pve1/qemu/201/config",
		"proxmox: delete of volume local:iso/debian-13-netinst.iso, which is someone else's",
	})
}
