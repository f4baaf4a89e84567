package spec_test

import (
	"encoding"
	"fmt"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/spec"
)

// reread returns what a text means to a type, as that type writes it.
func reread[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](text string) (string, error) {
	var value T
	err := P(&value).UnmarshalText([]byte(text))
	return fmt.Sprint(value), err
}

// wordCases maps each text to its clean form, or to "" if it is refused.
var wordCases = []struct {
	read  func(string) (string, error)
	cases map[string]string
}{
	{reread[spec.Size], map[string]string{"1.5G": "1536MiB", ".5 GiB": "512MiB", "1024gb": "1TiB", "4": "", "-4G": "", "0G": "", "4e9G": "", "9999999T": ""}},
	{reread[spec.Address], map[string]string{"DHCP": "dhcp", " 192.0.2.11/24": "192.0.2.11", "192.0.2.11/0": "", "192.0.2.11/255.0.255.0": "", "2001:db8::1": ""}},
	{reread[spec.Range], map[string]string{"192.0.2.20..49": "192.0.2.20-192.0.2.49", "192.0.2.49-20": "", "192.0.2.20": "", "-": ""}},
	{reread[spec.URL], map[string]string{"Factory.Example/": "https://factory.example", "http://f.example:/x/": "http://f.example/x", "ftp://f.example": "", "f.example:70000": "", "192.0.2": ""}},
	{reread[spec.Endpoint], map[string]string{"[2001:db8::1]": "https://[2001:db8::1]:6443", "k.example:443": "https://k.example:443", "http://k.example": "", "k.example/api": ""}},
	{reread[spec.ProxmoxURL], map[string]string{"http://pve:8006/": "https://pve:8006", "pve.example:443/api2": "https://pve.example:443"}},
	{reread[spec.Version], map[string]string{"1.10": "v1.10", "V1.14.0-RC.1": "v1.14.0-rc.1", "latest": "", "1": ""}},
	{reread[spec.Extension], map[string]string{"ZFS": "siderolabs/zfs", "a/b/c": "", "": ""}},
	{reread[spec.Fingerprint], map[string]string{"sha256:" + strings.Repeat("ab", 32): strings.Repeat("AB:", 31) + "AB", strings.Repeat("ab", 20): ""}},
	{reread[spec.Taint], map[string]string{"a=:noexecute": "a:NoExecute", "a=b": ""}},
	{reread[spec.Role], map[string]string{"Control Plane": "controlplane", "pve": ""}},
}

func TestWords(t *testing.T) {
	t.Parallel()
	for _, kind := range wordCases {
		for text, want := range kind.cases {
			if got, err := kind.read(text); (err != nil) != (want == "") || err == nil && got != want {
				t.Errorf("%q reads as %q, %v; want %q", text, got, err, want)
			}
		}
	}
}

func FuzzWordsReadWhatTheyWrite(f *testing.F) {
	for _, kind := range wordCases {
		for text := range kind.cases {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range wordCases {
			once, err := kind.read(text)
			if err != nil {
				continue
			}
			if twice, err := kind.read(once); err != nil || twice != once {
				t.Errorf("%q reads as %q, and that as %q, %v", text, once, twice, err)
			}
		}
	})
}

func TestRoundedSizes(t *testing.T) {
	t.Parallel()
	for size, want := range map[spec.Size]string{512 * spec.MiB: "512 MiB", 1536 * spec.MiB: "1.5 GiB", 2 * spec.TiB: "2 TiB", 62*spec.GiB + 300*spec.MiB: "62 GiB"} {
		if got := size.Rounded(); got != want {
			t.Errorf("%s rounds to %s, want %s", size, got, want)
		}
	}
}

func TestNextNameFollowsThePool(t *testing.T) {
	t.Parallel()
	c := mustParse(t, haWith("worker-2", "node09", "cp-3", "node10")).Cluster
	for pool, want := range map[string]string{"worker": "node11", "cp": "node11", "gpu": "gpu-1"} {
		if got := c.NextName(pool); got != want {
			t.Errorf("pool %s gets %s, want %s", pool, got, want)
		}
	}
}
