package rescue

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/talwiz/talwiz/engine/lab/internal/factory"
	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

var packed = factory.File{Arch: "amd64", Format: "raw.xz"}.Bytes()

// start boots a rescue system that can download http://mirror/talos.raw.xz.
func start(t *testing.T, powerOff func()) (*System, func(user, password string) (*ssh.Client, error)) {
	t.Parallel()
	w, err := world.New(0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	mux := http.NewServeMux()
	mux.HandleFunc("/talos.raw.xz", func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(packed) })
	w.Serve(w.Net.NewHost("mirror").Listen(80), nil, mux)
	s, err := Start(w, w.Net.NewHost("rescue").Listen(22), Options{
		Password: "right", DiskSize: 40 << 30, PowerOff: powerOff, Client: &http.Client{Transport: &http.Transport{DialContext: w.Net.DialContext}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return s, func(user, password string) (*ssh.Client, error) {
		conn, err := w.Net.DialContext(t.Context(), "tcp", "rescue:22")
		if err != nil {
			return nil, err
		}
		c, channels, requests, err := ssh.NewClientConn(conn, "", &ssh.ClientConfig{
			User: user, Auth: []ssh.AuthMethod{ssh.Password(password)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
		})
		if err != nil {
			return nil, err
		}
		return ssh.NewClient(c, channels, requests), nil
	}
}

func TestOnlyRootGetsIn(t *testing.T) {
	_, login := start(t, nil)
	for _, who := range [][2]string{{"root", "wrong"}, {"admin", "right"}} {
		if _, err := login(who[0], who[1]); err == nil || !strings.Contains(err.Error(), "unable to authenticate") {
			t.Errorf("%v: got %v", who, err)
		}
	}
}

func TestShell(t *testing.T) {
	const url, noStatus = "http://mirror/talos.raw.xz", -1
	for _, c := range []struct {
		script, stdin string
		status        int
		output        string
		boots         bool
	}{
		{script: "bash -c 'set -euo pipefail && wget --no-verbose -O - \"" + url + "\" | xz -cd | dd of=/dev/sda bs=4M && sync'", boots: true},
		{script: "cd /tmp # a comment\ncurl -fsSLO " + url + " &&\n xzcat talos.raw.xz >/dev/sda \\\n 2>/dev/null; sync", boots: true},
		{script: `bash -euo pipefail -c 'wget -qO- "$1" | xz -d -T0 | dd of=/dev/sda conv=fsync' name ` + url, boots: true},
		{script: "bash -s", stdin: "wget -nv " + url + "\nxz -dc <talos.raw.xz | dd of=/dev/sda oflag=direct", boots: true},
		{script: "xz -d | dd of=/dev/sda; shutdown -h now", stdin: string(packed), status: noStatus, boots: true},
		{script: "wget " + url + "; unxz talos.raw.xz", status: 1, output: "No space left on device"},
		{script: "wget -O- " + url + "z | xz -d | dd of=/dev/sda", output: "ERROR 404"},
		{script: "set -o pipefail; curl " + url + "z | xz -d | dd of=/dev/sda", status: 1, output: "File format not recognized"},
		{script: "curl -f " + url + "z", status: 22, output: "404"},
		{script: "wget http://nowhere/", status: 4, output: "no route"},
		{script: "sh -c 'set -o pipefail; true'", status: 2, output: "pipefail: invalid option"},
		{script: "set -e; false || echo a; false && echo b; false; echo c", status: 1, output: "a\n"},
		{script: `A='x y'; echo "${A}" '$A' \$A; [ -b /dev/vda ]; exit $?`, status: 1, output: "x y $A $A\n"},
		{script: "set -u; echo $A; true", status: 1, output: "A: unbound variable"},
		{script: "lsblk -dnpo NAME,SIZE; blockdev --getsize64 /dev/sda", output: "/dev/sda 40.0G\n42949672960\n"},
		{script: "blkdiscard /dev/vda", status: 1, output: "No such file"},
		{script: "dd of=/dev/sda conv=spars", status: 1, output: "unrecognized operand"},
		{script: "xz --fast", status: 2, output: "unrecognized option"},
		{script: "apt-get update", status: 127, output: "apt-get: command not found"},
		{script: "echo 'a", status: 2, output: "unexpected EOF"},
		{script: "true | | true", status: 2, output: "unexpected token `|'"},
		{script: "true &&", status: 2, output: "unexpected end of file"},
		{script: "echo $(hostname)", status: 2, output: "does not know"},
	} {
		t.Run(c.script, func(t *testing.T) {
			off := make(chan struct{})
			s, login := start(t, func() { close(off) })
			client, err := login("root", "right")
			if err != nil {
				t.Fatal(err)
			}
			session, err := client.NewSession()
			if err != nil {
				t.Fatal(err)
			}
			session.Stdin = strings.NewReader(c.stdin)
			output, err := session.CombinedOutput(c.script)
			status := 0
			if exited, ok := errors.AsType[*ssh.ExitError](err); ok {
				status = exited.ExitStatus()
			} else if _, ok := errors.AsType[*ssh.ExitMissingError](err); ok {
				<-off
				status = noStatus
			}
			data, _ := s.Disk()
			boots := bytes.Equal(data, factory.File{Arch: "amd64", Format: "raw"}.Bytes())
			if status != c.status || !bytes.Contains(output, []byte(c.output)) || boots != c.boots {
				t.Errorf("status %d (%v), boots %t, output:\n%s", status, err, boots, output)
			}
		})
	}
}
