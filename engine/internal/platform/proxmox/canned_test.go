package proxmox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/lab/loopback"
	"github.com/talwiz/talwiz/engine/spec"
)

// canned connects a cluster, with a node pinned to VM 201, to a server with fixed
// replies, for states that the lab cannot get into. A reply that is not JSON is a refusal.
func canned(t *testing.T, replies map[string]string) (*driver, *platform.Cluster) {
	return served(t, func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimPrefix(r.URL.Path, "/api2/json") + r.URL.Query().Get("path")
		reply, ok := replies[path]
		switch {
		case !ok:
			t.Errorf("no reply for %s", path)
		case strings.ContainsAny(reply[:1], "[{"):
			_, _ = fmt.Fprintf(w, `{"data":%s}`, reply)
		default:
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprintf(w, `{"data":null,"errors":{"vmid":%q}}`, reply)
		}
	})
}

func served(t *testing.T, handler http.HandlerFunc) (*driver, *platform.Cluster) {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	c := &platform.Cluster{Nodes: []platform.Node{{Member: spec.Member{Node: spec.Node{Name: "cp-1", VMID: 201}}}}}
	c.Spec.Proxmox.URL = spec.ProxmoxURL(server.URL)
	c.Spec.Proxmox.Fingerprint = spec.Fingerprint(dial.Fingerprint(server.Certificate()))
	d, err := connect(c.Spec, platform.Env{
		Dialer:     dial.New(func(string) string { return "" }, loopback.Dial),
		Credential: func(string) string { return "a@pve!ci=0a1b2c3d-1111-2222-3333-444444444444" },
		Deadline:   func(usual time.Duration) time.Duration { return max(usual-time.Minute, 0) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return d.(*driver), c
}

func observeCanned(t *testing.T, replies map[string]string) error {
	d, c := canned(t, replies)
	_, err := d.Observe(t.Context(), c)
	return err
}

func TestAVMHiddenByAnACLIsNotTakenForDeleted(t *testing.T) {
	fails(t, observeCanned(t, map[string]string{
		"/version": `{"version":"8.4.1"}`, "/nodes": `[{"node":"pve1","status":"online"}]`,
		"/cluster/resources": `[]`, "/cluster/nextid": "VM 201 already exists",
		"/access/permissions/vms": `{"/vms":{"VM.Audit":1}}`, "/access/permissions/vms/201": `{"/vms/201":{}}`,
	}), "VM 201 exists, but the API token may not see it", "pveum acl modify /vms/201")
}

func TestACreateLockLeftByACrashIsNamed(t *testing.T) {
	fails(t, observeCanned(t, map[string]string{
		"/nodes": `[{"node":"pve1","status":"online"}]`, "/nodes/pve1/tasks": `[]`,
		"/cluster/resources":      `[{"vmid":201,"node":"pve1","type":"qemu","lock":"create"}]`,
		"/access/permissions/vms": `{"/vms":{"VM.Audit":1}}`,
	}), "VM 201 is still being created on pve1", "qm unlock 201")
}

func TestTheReasonAfterQEMUsCommandLineIsKept(t *testing.T) {
	const id = "UPID:pve1:0001A000:00000001:6789ABCD:qmstart:201:a@pve!ci:"
	reason := "start failed: command '/usr/bin/kvm -id 201" + strings.Repeat(" -device 'virtio-blk-pci,id=virtio0'", 150) + "' failed: got timeout"
	for _, exit := range []string{reason, "unexpected status"} {
		d, _ := canned(t, map[string]string{
			"/nodes/pve1/tasks/" + id + "/status": fmt.Sprintf(`{"status":"stopped","exitstatus":%q}`, exit),
			"/nodes/pve1/tasks/" + id + "/log":    fmt.Sprintf(`[{"n":1,"t":%q}]`, "TASK ERROR: "+reason),
		})
		err := d.await(t.Context(), id, taskDeadline, task.Quiet, "starting")
		fails(t, err, "start failed: command '/usr/bin/kvm …' failed: got timeout", "other tasks")
		if !transient(err) {
			t.Errorf("gave up on %v", err)
		}
	}
}
