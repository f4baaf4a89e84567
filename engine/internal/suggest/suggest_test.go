package suggest

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	t.Parallel()
	choices := []string{"name", "gateway", "local-lvm", "siderolabs/zfs", "siderolabs/iscsi-tools", "siderolabs/i915"}
	for word, want := range map[string]string{
		"nane": "name", "GATWAY": "gateway", "lvm": "local-lvm", "iscsi-tools": "siderolabs/iscsi-tools",
		"siderolabs/iscsi": "siderolabs/iscsi-tools", "siderolabs/zsf": "siderolabs/zfs",
		"siderolabs/nvidia": "", "storage": "", "x": "", "": "", strings.Repeat("name", 100): "",
	} {
		if got := Nearest(word, choices); got != want {
			t.Errorf("%.20q suggests %q, want %q", word, got, want)
		}
	}
}

func TestFix(t *testing.T) {
	t.Parallel()
	for want, choices := range map[string][]string{
		"did you mean vmbr0?":             {"lan", "vmbr0"},
		"choose from lan, wan":            {"lan", "wan"},
		"there is nothing to choose from": nil,
		"choose from a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p and others": strings.Split("abcdefghijklmnopq", ""),
	} {
		if got := Fix("vmbro", choices); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
