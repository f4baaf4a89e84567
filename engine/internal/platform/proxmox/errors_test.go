package proxmox

import (
	"errors"
	"net"
	"net/url"
	"syscall"
	"testing"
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
