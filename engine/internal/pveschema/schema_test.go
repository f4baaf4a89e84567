package pveschema_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/pveschema"
)

func load(t *testing.T, major int) *pveschema.Schema {
	t.Helper()
	dir := os.Getenv("TALWIZ_CONFORMANCE_DIR")
	if dir == "" {
		t.Skip("TALWIZ_CONFORMANCE_DIR is not set")
	}
	s, err := pveschema.Load(filepath.Join(dir, "schemas", "proxmox-api.json"), major)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// check takes a request as "METHOD path name=value name=value".
func check(s *pveschema.Schema, request string) error {
	words := strings.Fields(request)
	params := map[string]string{}
	for _, word := range words[2:] {
		name, value, _ := strings.Cut(word, "=")
		params[name] = value
	}
	return s.Check(words[0], words[1], params)
}

func expect(t *testing.T, s *pveschema.Schema, request, want string) {
	t.Helper()
	err := check(s, request)
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%.90s: got %v, want %q", request, err, want)
	}
}

func TestPublishedSchema(t *testing.T) {
	const create = "POST /nodes/pve1/qemu vmid=201 "
	const download = "POST /nodes/pve1/storage/local/download-url content=iso filename=a.iso "
	requests := map[string]string{
		"GET /api2/json/version":                                   "",
		"DELETE /nodes/pve1/storage/local/content/local:iso/a.iso": "",
		download + "url=https://example.com/a.iso":                 "",
		create + "name=cp-1 cpu=x86-64-v2-AES memory=4096 agent=enabled=on machine=q35 tags=a;b boot=order=scsi0;ide2 " +
			"scsi0=local-lvm:0,import-from=local:import/a.qcow2,ssd=1,vendor=x net0=virtio=BC:24:11:00:00:01,bridge=vmbr0,tag=20 " +
			"ipconfig0=ip=192.0.2.11/24,gw=192.0.2.1 smbios1=uuid=0b0e7a52-3c11-4c1e-9d55-0123456789ab": "",

		"GET /nodes/pve1/qemu/201/nothing":                      "no such operation",
		"PUT /nodes/pve1/qemu vmid=201":                         "no such operation",
		"GET /version verbose=1":                                "verbose: unknown",
		"GET /nodes/pve_1/status":                               "not a valid pve-node",
		"GET /nodes/pve1/qemu/99/config":                        "below the minimum",
		"GET /nodes/pve1/status node=pve2":                      "differs",
		"POST /nodes/pve1/qemu":                                 "vmid: required",
		"PUT /nodes/pve1/qemu/201/resize disk=scsi0 size=40GiB": "does not match",
		download + "url=ftp://example.com/a.iso":                "does not match",
		download + "url=http://a checksum=00":                   "needs checksum-algorithm",
		create + "cores=two":                                    "not of type integer",
		create + "onboot=true":                                  "not of type boolean",
		create + "bios=uefi":                                    "not one of",
		create + "name=cp_1":                                    "not a valid dns-name",
		create + "tags=a;cluster=b":                             "not a valid pve-tag",
		create + "ide4=none":                                    "ide4: unknown",
		create + "scsi[n]=none":                                 "unknown",
		create + "scsi0=local-lvm:8,trim=1":                     "trim: unknown",
		create + "scsi0=discard=on":                             "file: required",
		create + "scsi0=local-lvm:8,ssd=1,ssd=0":                "given twice",
		create + "net0=virtio,tag=4095":                         "above the maximum",
		create + "net0=virtio=01:00:00:00:00:01":                "not a valid mac-addr",
		create + "net0=bridge=vmbr0":                            "model: required",
		create + "ipconfig0=ip=192.0.2.11":                      "not a valid pve-ipv4-config",
		create + "boot=order=scsi0,ide2":                        "legacy",
		create + "smbios1=uuid=cp-1":                            "not a valid uuid",
		create + "description=" + strings.Repeat("x", 8193):     "longer than 8192",
	}
	for major, onlyNine := range map[int]string{8: "allow-ksm: unknown", 9: ""} {
		s := load(t, major)
		for request, want := range requests {
			expect(t, s, request, want)
		}
		expect(t, s, create+"allow-ksm=0", onlyNine)
	}
}

func TestOwnSchema(t *testing.T) {
	path := filepath.Join(t.TempDir(), "api.json")
	text := `{"defs": {"size": {"type": "integer", "minimum": 1}}, "pve9": {
		"POST /ticket": {"allowtoken": 0},
		"PUT /disks/{size}": {"allowtoken": 1, "parameters": {"properties": {"size": {"$ref": "#/defs/size"}}}}}}`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := pveschema.Load(path, 8); err == nil {
		t.Error("loaded a version that the file lacks")
	}
	s, err := pveschema.Load(path, 9)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, s, "POST /ticket", "not available with an API token")
	expect(t, s, "PUT /disks/1", "")
	expect(t, s, "PUT /disks/0", "below the minimum")
}
