package proxmox_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/talwiz/talwiz/engine/lab"
)

func TestTasks(t *testing.T) {
	s := start(t)
	upid := s.ends("POST /nodes/pve2/qemu", bareVM(), "OK")
	if !regexp.MustCompile(`^UPID:pve2:[0-9A-F]{8}:[0-9A-F]{8,9}:[0-9A-F]{8}:qmcreate:201:talos@pve!builder:$`).MatchString(upid) {
		t.Errorf("%s is no UPID of this create", upid)
	}
	s.contains(s.log(upid), `"t":"TASK OK"}]`)
	s.refused("GET "+pve1+"/tasks/"+upid+"/status", nil, 400, "upid: no such task")
	s.equal("finished", s.list("/nodes/pve2/tasks", form{"vmid": "201"})[0]["upid"], upid)
	s.equal("active", s.list("/nodes/pve2/tasks", form{"source": "active"}), []object{})

	failed := s.ends("POST "+vm201+"/status/stop", nil, "unable to find configuration file for VM 201 on node 'pve1'")
	s.contains(s.log(failed), "TASK ERROR: unable to find")
}

func TestCreateHoldsItsLockUntilTheTaskEnds(t *testing.T) {
	s := startWith(t, lab.Options{Speed: 0.001}) // so the task never ends by itself
	upid := s.fork("POST "+pve1+"/qemu", bareVM().with(form{"tags": "a"}))
	s.equal("status", s.get(taskPath(upid)+"/status", nil)["status"], "running")
	s.contains(s.log(upid), "no content")
	s.equal("resource", s.resource(201), object{"id": "qemu/201", "type": "qemu", "node": "pve1", "vmid": 201, "status": "unknown", "lock": "create"})
	s.refused("PUT "+vm201+"/config", form{"cores": "2"}, 500, "VM is locked (create)")
	s.refused("POST /nodes/pve2/qemu", bareVM(), 500, "VM 201 already exists on node 'pve1'")
	s.equal("active", len(s.list(pve1+"/tasks", form{"source": "active", "vmid": "201"})), 1)

	data[any](s, s.call("DELETE "+taskPath(upid), nil))
	s.equal("exit", s.wait(upid), "received interrupt")
	s.equal("resource", s.resource(201), nil)
}

func TestFailedCreateLeavesNothing(t *testing.T) {
	s := start(t)
	s.ends("POST "+pve1+"/qemu", talosVM().with(form{"ide2": "local:iso/x.iso,media=cdrom"}), "unable to create VM 201 - volume 'local:iso/x.iso' does not exist")
	s.equal("volumes", s.list(pve1+"/storage/local-lvm/content", form{"vmid": "201"}), []object{})
	s.equal("resources", s.lab.Report().Resources, 0)
}

func TestConfigIsRewritten(t *testing.T) {
	t.Parallel()
	for major, tags := range map[int]string{8: "B,a", 9: "a;b"} {
		t.Run(fmt.Sprint(major), func(t *testing.T) {
			s := startWith(t, lab.Options{PVE: major})
			s.create(talosVM().with(form{"scsi0": "local-lvm:32,ssd=1,discard=on", "tags": "B,a"}))
			config := s.get(vm201+"/config", nil)
			for name, want := range (object{
				"scsi0": "local-lvm:vm-201-disk-1,discard=on,size=32G,ssd=1", "ide0": "local-lvm:vm-201-cloudinit,media=cdrom",
				"memory": "4096", "agent": "1", "cores": 2, "tags": tags,
			}) {
				s.equal(name, config[name], want)
			}
			s.set(form{"tags": "c a A", "net0": "virtio,bridge=vmbr0", "digest": config["digest"].(string)})
			s.equal("tags", s.resource(201)["tags"], "a;c")
			s.equal("keeps its MAC", s.get(vm201+"/config", nil)["net0"] == config["net0"], false)
			s.refused("PUT "+vm201+"/config", form{"cores": "4", "digest": config["digest"].(string)}, 500, "checksum mismatch")
		})
	}
}

func TestChangesToARunningVMArePending(t *testing.T) {
	s := start(t)
	s.launch(s.isoVM())
	s.set(form{"memory": "8192", "ide2": "none,media=cdrom", "delete": "ide0"})
	current := func(name string) any { return s.get(vm201+"/config", form{"current": "1"})[name] }
	s.equal("memory", s.get(vm201+"/config", nil)["memory"], "8192")
	s.equal("current memory", current("memory"), "4096")
	s.equal("current ISO", current("ide2"), "none,media=cdrom")
	pending := s.list(vm201+"/pending", nil)
	s.equal("pending", find(pending, "key", "memory"), object{"key": "memory", "value": "4096", "pending": "8192"})
	s.equal("deleted", find(pending, "key", "ide0")["delete"], 1)

	s.run("POST "+vm201+"/status/reboot", nil)
	s.equal("current memory", current("memory"), "8192")
	s.equal("current cloud-init drive", current("ide0"), nil)
	s.reaches("stuck: no bootable device")
}

func TestDisksOnlyGrow(t *testing.T) {
	s := start(t)
	s.create(bareVM())
	for _, step := range [][3]string{{"10G", "OK", "10G"}, {"10G", "OK", "10G"}, {"+2G", "OK", "12G"}, {"40", "shrinking disks is not supported", "12G"}} {
		s.ends("PUT "+vm201+"/resize", form{"disk": "scsi0", "size": step[0]}, step[1])
		s.equal("disk", s.get(vm201+"/config", nil)["scsi0"], "local-lvm:vm-201-disk-0,size="+step[2])
	}
}

func TestPowerAndDelete(t *testing.T) {
	s := start(t)
	s.launch(bareVM())
	s.ends("POST "+vm201+"/status/start", nil, "VM 201 already running")
	s.refused("DELETE "+vm201, nil, 500, "VM 201 is running - destroy failed")
	s.ends("POST "+vm201+"/status/shutdown", form{"timeout": "0"}, "VM quit/powerdown failed - got timeout") // nothing runs to hear it
	s.run("POST "+vm201+"/status/shutdown", form{"timeout": "0", "forceStop": "1"})
	s.run("POST "+vm201+"/status/stop", nil)
	s.set(form{"protection": "1"})
	s.refused("DELETE "+vm201, nil, 500, "protection mode enabled")
	s.set(form{"delete": "protection"})
	s.run("DELETE "+vm201, form{"purge": "1"})
	s.equal("volumes", len(s.list(pve1+"/storage/local-lvm/content", nil)), 1)
	s.equal("machines", s.lab.Report().Machines, []lab.Machine{})
	s.equal("resources", s.lab.Report().Resources, 0)
}

func TestMistakesThatOnlyTheStartFinds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault     string
		change    form
		exit, log string
	}{
		"cores":              {"", form{"cores": "17"}, "MAX 16 vcpus allowed", ""},
		"bridge":             {"", form{"net0": "virtio,bridge=vmbr9"}, "bridge 'vmbr9' does not exist", ""},
		"MTU":                {"", form{"net0": "virtio,bridge=vmbr0,mtu=9000"}, "MTU '9000' is bigger than the bridge MTU '1500'", ""},
		"cloud-init storage": {"", form{"ide0": "local:cloudinit"}, "storage 'local' does not support content-type 'images'", ""},
		"iothread":           {"", form{"scsi0": "local-lvm:8,iothread=1"}, "WARNINGS: 1", "iothread is only valid"},
		"no-bridge":          {"no-bridge", nil, "bridge 'vmbr0' does not exist", ""},
		"no-kvm":             {"no-kvm", nil, "KVM virtualisation configured, but not available", ""},
		"old-cpu":            {"old-cpu", nil, "QEMU exited with code 1", "support requested features"},
		"low-memory":         {"low-memory", nil, "QEMU exited with code 1", "Cannot allocate memory"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			if c.fault != "" {
				s.fault(c.fault, "pve1")
			}
			s.create(talosVM().with(c.change))
			s.contains(s.log(s.ends("POST "+vm201+"/status/start", nil, c.exit)), c.log)
		})
	}
}
