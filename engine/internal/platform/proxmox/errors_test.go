package proxmox

import (
	"errors"
	"net"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

func TestAnUnreachableProxmoxKeepsTheNetworksError(t *testing.T) {
	refused := &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	err := (&client{url: "https://pve.example.com:8006"}).explain(&url.Error{Op: "Get", Err: refused})
	fails(t, err, "cannot reach Proxmox at https://pve.example.com:8006", "proxmox.url")
	if found, _ := errors.AsType[net.Error](err); found != refused || !is(err, unreachable) {
		t.Errorf("found %v in %v", found, err)
	}
}

func TestAStartOnABusyHostIsTriedAgain(t *testing.T) {
	for _, exit := range []string{"timeout waiting on systemd", "timeout: no zvol device link for 'vm-101-disk-0' found after 10 sec."} {
		if !transient(classify(exit)) {
			t.Errorf("gave up on %q", exit)
		}
	}
}

func TestStorageFailuresAreRetriedOnlyIfTheyMayPass(t *testing.T) {
	const create = "unable to create VM 201 - "
	for _, c := range []struct {
		exit, fix string
		retried   bool
	}{
		{"Could not determine current size of volume 'nas:201/vm-201-disk-0.qcow2'", "other tasks", true},
		{create + "cannot import from 'local:import/talos.qcow2' - could not get size of local:import/talos.qcow2", "other tasks", true},
		{"failed to verify file: failed to query file information with qemu-img", "other tasks", true},
		{"command '/usr/bin/qemu-img resize '--preallocation=metadata' -f qcow2 /mnt/pve/nas/images/201/vm-201-disk-0.qcow2 2199023255552' failed: got timeout", "--preallocation off", true},
		{create + `lvcreate 'pve/vm-201-cloudinit' error:   Logical Volume "vm-201-cloudinit" already exists in volume group "pve"`, "pvesm free", false},
		{create + "zfs error: cannot create 'rpool/data/vm-201-cloudinit': dataset already exists", "pvesm free", false},
		{create + "rbd create 'vm-201-cloudinit' error: rbd: create error: (17) File exists", "pvesm free", false},
	} {
		if f := classify(c.exit); transient(f) != c.retried || !strings.Contains(hint.Of(f), c.fix) {
			t.Errorf("%s: retried %t, with the hint %q", c.exit, transient(f), hint.Of(f))
		}
	}
}
