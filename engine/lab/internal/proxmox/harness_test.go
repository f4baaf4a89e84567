package proxmox_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/talwiz/talwiz/engine/lab"
)

const (
	agentSchematic = "ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515"
	images         = "https://factory.talos.dev/image/" + agentSchematic + "/v1.12.6/"
	machineUUID    = "7a105000-0000-4000-8000-000000000201"
	pve1           = "/nodes/pve1"
	vm201          = pve1 + "/qemu/201"
)

// form is a request's parameters.
type form map[string]string

// with returns a changed copy; an empty value removes its key.
func (f form) with(changes form) form {
	out := form{}
	for _, source := range []form{f, changes} {
		for name, value := range source {
			if out[name] = value; value == "" {
				delete(out, name)
			}
		}
	}
	return out
}

// bareVM needs no image, and so never boots.
func bareVM() form { return form{"vmid": "201", "name": "cp-1", "scsi0": "local-lvm:8"} }

// talosVM is a VM that boots, given isoVM's or diskVM's drives.
func talosVM() form {
	return form{
		"vmid": "201", "name": "cp-1", "cpu": "x86-64-v2-AES", "cores": "2", "memory": "4096", "agent": "1",
		"bios": "ovmf", "machine": "q35", "efidisk0": "local-lvm:1,efitype=4m,pre-enrolled-keys=0", "scsihw": "virtio-scsi-pci",
		"net0": "virtio=BC:24:11:00:02:01,bridge=vmbr0", "smbios1": "uuid=" + machineUUID, "onboot": "1",
		"ide0": "local-lvm:cloudinit", "ipconfig0": "ip=192.0.2.11/24,gw=192.0.2.1", "nameserver": "192.0.2.1",
	}
}

// site is a lab as a client outside its door sees it.
type site struct {
	*testing.T
	lab   *lab.Lab
	roots *x509.CertPool
	http  *http.Client
}

func start(t *testing.T, faults ...string) *site { return startWith(t, lab.Options{Faults: faults}) }

func startWith(t *testing.T, o lab.Options) *site {
	t.Helper()
	t.Parallel()
	l, err := lab.Start(o)
	if err != nil {
		t.Fatal(err)
	}
	s := &site{T: t, lab: l, roots: x509.NewCertPool()}
	t.Cleanup(func() { s.ok(l.Close()) })
	ca, err := os.ReadFile(l.Getenv("SSL_CERT_FILE"))
	s.ok(err)
	s.roots.AppendCertsFromPEM(ca)
	door, err := url.Parse(l.Getenv("HTTPS_PROXY"))
	s.ok(err)
	s.http = &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(door), TLSClientConfig: &tls.Config{RootCAs: s.roots}, ForceAttemptHTTP2: true, IdleConnTimeout: 3 * time.Second,
	}}
	return s
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) equal(what string, got, want any) {
	s.Helper()
	if show(got) != show(want) {
		s.Errorf("%s is %s, want %s", what, show(got), show(want))
	}
}

// show is JSON, so that 1 differs from "1" but not from 1.0.
func show(v any) string { text, _ := json.Marshal(v); return string(text) }

func (s *site) contains(got, want string) {
	s.Helper()
	if !strings.Contains(got, want) {
		s.Errorf("got %q, want %q in it", got, want)
	}
}

func (s *site) fault(name, arg string) { s.Helper(); s.ok(s.lab.Fault(name, arg)) }

func (s *site) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s: %+v", what, s.lab.Report())
		}
	}
}

type reply struct {
	*http.Response
	body []byte
}

func (s *site) request(method, path string, body io.Reader) *http.Request {
	s.Helper()
	r, err := http.NewRequestWithContext(s.Context(), method, s.lab.Getenv("PROXMOX_VE_ENDPOINT")+"/api2/json"+path, body)
	s.ok(err)
	r.Header.Set("Authorization", "PVEAPIToken="+s.lab.Getenv("PROXMOX_VE_API_TOKEN"))
	return r
}

func (s *site) send(r *http.Request) reply {
	s.Helper()
	response, err := s.http.Do(r)
	s.ok(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	s.ok(err)
	return reply{response, body}
}

// call takes "METHOD /path".
func (s *site) call(call string, params form) reply {
	s.Helper()
	method, path, _ := strings.Cut(call, " ")
	values := url.Values{}
	for name, value := range params {
		values.Set(name, value)
	}
	if method == http.MethodGet || method == http.MethodDelete {
		return s.send(s.request(method, path+"?"+values.Encode(), nil))
	}
	r := s.request(method, path, strings.NewReader(values.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return s.send(r)
}

// refused wants a text in the status line or the body.
func (s *site) refused(call string, params form, status int, text string) {
	s.Helper()
	r := s.call(call, params)
	var body struct{ Errors map[string]string }
	_ = json.Unmarshal(r.body, &body) // some refusals have none
	got := r.Status
	for name, problem := range body.Errors {
		got += "\n" + name + ": " + problem
	}
	if r.StatusCode != status || !strings.Contains(got, text) {
		s.Errorf("%s %v answered %q, want %d with %q", call, params, got, status, text)
	}
}

func data[T any](s *site, r reply) T {
	s.Helper()
	if r.StatusCode != http.StatusOK {
		s.Fatalf("%s %s: %s %s", r.Request.Method, r.Request.URL.Path, r.Status, r.body)
	}
	var body struct{ Data T }
	s.ok(json.Unmarshal(r.body, &body))
	return body.Data
}

type object = map[string]any

func (s *site) get(path string, params form) object {
	s.Helper()
	return data[object](s, s.call("GET "+path, params))
}

func (s *site) list(path string, params form) []object {
	s.Helper()
	return data[[]object](s, s.call("GET "+path, params))
}

// find returns the entry with this value, or nil.
func find(list []object, key string, value any) object {
	if i := slices.IndexFunc(list, func(o object) bool { return show(o[key]) == show(value) }); i >= 0 {
		return list[i]
	}
	return nil
}

func (s *site) resource(vmid int) object {
	s.Helper()
	return find(s.list("/cluster/resources", form{"type": "vm"}), "vmid", vmid)
}

func (s *site) set(params form) { s.Helper(); data[any](s, s.call("PUT "+vm201+"/config", params)) }

func (s *site) fork(call string, params form) string {
	s.Helper()
	return data[string](s, s.call(call, params))
}

func taskPath(upid string) string { return "/nodes/" + strings.Split(upid, ":")[1] + "/tasks/" + upid }

// wait returns a task's exit status.
func (s *site) wait(upid string) (exit string) {
	s.Helper()
	s.eventually(upid, func() (stopped bool) {
		exit, stopped = s.get(taskPath(upid)+"/status", nil)["exitstatus"].(string)
		return stopped
	})
	return exit
}

func (s *site) log(upid string) string {
	s.Helper()
	return show(s.list(taskPath(upid)+"/log", nil))
}

// ends runs a task and wants a text in its exit status.
func (s *site) ends(call string, params form, exit string) (upid string) {
	s.Helper()
	upid = s.fork(call, params)
	if got := s.wait(upid); !strings.Contains(got, exit) {
		s.Fatalf("%s ended with %q, want %q", call, got, exit)
	}
	return upid
}

func (s *site) run(call string, params form) { s.Helper(); s.ends(call, params, "OK") }

func (s *site) create(vm form) { s.Helper(); s.run("POST "+pve1+"/qemu", vm) }

func (s *site) launch(vm form) {
	s.Helper()
	s.create(vm)
	s.run("POST "+vm201+"/status/start", nil)
}

func (s *site) register() {
	s.Helper()
	r, err := http.NewRequestWithContext(s.Context(), http.MethodPost, "https://factory.talos.dev/schematics",
		strings.NewReader("customization: {systemExtensions: {officialExtensions: [siderolabs/qemu-guest-agent]}}"))
	s.ok(err)
	s.contains(string(s.send(r).body), agentSchematic)
}

const downloadURL = "POST " + pve1 + "/storage/local/download-url"

func isoDownload() form {
	return form{"url": images + "nocloud-amd64.iso", "content": "iso", "filename": "talos.iso"}
}

func diskDownload() form {
	return form{"url": images + "nocloud-amd64.qcow2", "content": "import", "filename": "talos.qcow2"}
}

// isoVM fetches the ISO and describes a VM that boots from it.
func (s *site) isoVM() form {
	s.Helper()
	s.register()
	s.run(downloadURL, isoDownload())
	return talosVM().with(form{"scsi0": "local-lvm:20,discard=on,ssd=1", "ide2": "local:iso/talos.iso,media=cdrom", "boot": "order=scsi0;ide2"})
}

// diskVM fetches the disk image and describes a VM that imports it.
func (s *site) diskVM() form {
	s.Helper()
	s.register()
	s.run(downloadURL, diskDownload())
	return talosVM().with(form{"scsi0": "local-lvm:0,import-from=local:import/talos.qcow2", "boot": "order=scsi0"})
}

// reaches waits for the only machine's state to begin with a text.
func (s *site) reaches(state string) {
	s.Helper()
	s.eventually("the state "+state, func() bool {
		machines := s.lab.Report().Machines
		return len(machines) == 1 && strings.HasPrefix(machines[0].State, state)
	})
}
