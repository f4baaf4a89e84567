package proxmox_test

import (
	"bufio"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/talwiz/talwiz/engine/lab"
)

// tunnel connects to a virtual address through the door.
func (s *site) tunnel(ctx context.Context, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", strings.TrimPrefix(s.lab.Getenv("HTTPS_PROXY"), "http://"))
	if err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect})
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (s *site) answers(address string) bool {
	conn, err := s.tunnel(s.Context(), address)
	return err == nil && conn.Close() == nil
}

func TestSuccessIsJSONOverHTTP1(t *testing.T) {
	s := start(t)
	r := s.call("GET /version", nil)
	s.equal("protocol", r.Proto, "HTTP/1.1")
	s.equal("type", r.Header.Get("Content-Type"), "application/json;charset=UTF-8")
	s.equal("release", data[object](s, r)["release"], "9.2")
	s.equal("closes", r.Close, false)
	s.equal("next ID", data[any](s, s.call("GET /cluster/nextid", nil)), "101")
	s.equal("requests", s.lab.Report().Requests["proxmox"], 2)
	s.equal("writes", s.lab.Report().Writes, 0)
}

func TestBadTokenIs401WithNoBody(t *testing.T) {
	s := start(t)
	for header, want := range map[string]string{"": "401 No ticket", "PVEAPIToken=talos@pve!builder=wrong": "401 Authentication failed!"} {
		r := s.request(http.MethodGet, "/no/such/route", nil) // authentication comes first
		r.Header.Set("Authorization", header)
		got := s.send(r)
		s.equal("status", got.Status, want)
		s.equal("body", string(got.body), "")
	}
}

func TestErrorTextIsInTheReasonPhrase(t *testing.T) {
	s := start(t)
	const text = "Configuration file 'nodes/pve1/qemu-server/201.conf' does not exist"
	r := s.call("GET "+vm201+"/config", nil)
	s.equal("status", r.Status, "500 "+text)
	s.equal("body", string(r.body), `{"data":null,"message":"`+text+`\n"}`)
	s.equal("closes", r.Close, true)

	s.fault("reason-phrase-only", "")
	r = s.call("GET "+vm201+"/config", nil)
	s.equal("status", r.Status, "500 "+text)
	s.equal("body", string(r.body), `{"data":null}`)
	s.refused("POST "+pve1+"/qemu", form{"x": strings.Repeat("x", 65<<10)}, 501, "for data too large")
}

func TestWhatTheServerDoesNotImplement(t *testing.T) {
	s := start(t)
	s.refused("GET /x", nil, 501, "Method 'GET /x' not implemented")
	s.refused("POST "+pve1+"/qemu", form{"x": strings.Repeat("x", 513<<10)}, 501, "for data too large")
	s.equal("status", s.send(s.request(http.MethodDelete, vm201, strings.NewReader("purge=1"))).Status, "501 Unexpected content for method 'DELETE'")
	unsized := io.MultiReader(strings.NewReader("vmid=201"))
	s.equal("status", s.send(s.request(http.MethodPost, pve1+"/qemu", unsized)).Status, "501 chunked transfer encoding not supported")
}

func TestPlainHTTPIsRedirected(t *testing.T) {
	s := start(t)
	for method, want := range map[string]int{http.MethodGet: 301, http.MethodPost: 308} {
		conn, err := s.tunnel(t.Context(), "192.0.2.2:8006")
		s.ok(err)
		_, err = fmt.Fprintf(conn, "%s /api2/json/version HTTP/1.1\r\nHost: 192.0.2.2:8006\r\n\r\n", method)
		s.ok(err)
		r, err := http.ReadResponse(bufio.NewReader(conn), nil)
		s.ok(err)
		s.equal("status", r.StatusCode, want)
		s.equal("location", r.Header.Get("Location"), "https://192.0.2.2:8006/api2/json/version")
		s.ok(conn.Close())
	}
}

func TestParametersAreVerified(t *testing.T) {
	s := start(t)
	for _, c := range []struct {
		change form
		status int
		text   string
	}{
		{form{"vmid": ""}, 400, "vmid: property is missing and it is not optional"},
		{form{"vmid": "99"}, 400, "value must have a minimum value of 100"},
		{form{"cores": "x"}, 400, "type check ('integer') failed - got 'x'"},
		{form{"onboot": "true"}, 400, "type check ('boolean') failed"},
		{form{"colour": "red"}, 400, "colour: property is not defined in schema"},
		{form{"bios": "uefi"}, 400, "does not have a value in the enumeration"},
		{form{"description": strings.Repeat("x", 8193)}, 400, "value may only be 8192 characters long"},
		{form{"name": "cp_1"}, 400, "value does not look like a valid DNS name"},
		{form{"tags": "a=b"}, 400, "invalid characters in tag"},
		{form{"net0": "virtio,bridge=vmbr0,tag=4095"}, 400, "maximum value of 4094"},
		{form{"ipconfig0": "ip=dhcp,gw=192.0.2.1"}, 400, "gateway specified without"},
		{form{"scsi0": "local-lvm:8,ssd=1,ssd=1"}, 400, "duplicate key"},
		{form{"virtio1": "local-lvm:8,ssd=1"}, 400, "ssd: property is not defined"},
		{form{"ide2": "local:iso/debian-13-netinst.iso"}, 400, "explicit 'media=cdrom' is required"},
		{form{"scsi0": "local-lvm:8,import-from=local:import/a.qcow2"}, 400, "requires special syntax"},
		{form{"scsi0": "local-lvm:0,import-from=local:iso/a.img"}, 400, "has wrong type 'iso'"},
		{form{"scsi0": "local-lvm:0,import-from=/var/a.img"}, 500, "Only root can pass arbitrary filesystem paths."},
		{form{"scsi0": "fast:8"}, 500, "storage 'fast' does not exist"},
		{form{"args": "-x"}, 500, "only root can set 'args' config"},
		{form{"vmid": "100"}, 500, "unable to create VM 100 - VM 100 already exists on node 'pve1'"},
	} {
		s.refused("POST "+pve1+"/qemu", bareVM().with(c.change), c.status, c.text)
	}
	s.refused("POST /nodes/pve9/qemu", bareVM(), 500, "hostname lookup 'pve9' failed")
	s.refused("GET /cluster/nextid", form{"vmid": "100"}, 400, "vmid: VM 100 already exists")
	s.equal("resources", s.lab.Report().Resources, 0)
}

func TestSemicolonSeparatesQueryParameters(t *testing.T) {
	s := start(t)
	r := s.send(s.request(http.MethodGet, pve1+"/storage?content=iso;images", nil))
	s.contains(string(r.body), `"images":"property is not defined`)
}

func TestSelfSignedCertificateMatchesItsListedFingerprint(t *testing.T) {
	s := start(t, "self-signed")
	_, err := s.http.Do(s.request(http.MethodGet, "/version", nil))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted {
		t.Fatalf("got %v, want an untrusted certificate", err)
	}
	s.http.Transport.(*http.Transport).TLSClientConfig.InsecureSkipVerify = true
	r := s.call("GET /nodes", nil)
	shown := strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(r.TLS.PeerCertificates[0].Raw)), " ", ":")
	hosts := data[[]object](s, r)
	s.equal("fingerprint", find(hosts, "node", "pve1")["ssl_fingerprint"], shown)
	s.equal("pve2 has the same", find(hosts, "node", "pve2")["ssl_fingerprint"] == shown, false)
}

func TestHooksSeeAndBreakCalls(t *testing.T) {
	var mu sync.Mutex
	var seen []string
	s := startWith(t, lab.Options{After: func(c lab.Call) error {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, c.Service+" "+c.Params.Encode())
		return errors.New("lost")
	}})
	r := s.request(http.MethodPost, pve1+"/qemu", strings.NewReader(`{"vmid":201,"onboot":true}`))
	r.Header.Set("Content-Type", "application/json")
	if _, err := s.http.Do(r); err == nil {
		t.Error("the reply was not lost")
	}
	s.eventually("the VM", func() bool { return s.get(vm201+"/config", nil)["onboot"] == 1.0 })
	mu.Lock()
	defer mu.Unlock()
	s.equal("calls", seen, []string{"proxmox onboot=1&vmid=201"})
}
