package text_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/tui/internal/text"
)

func TestShorten(t *testing.T) {
	if got := text.Shorten("worker-in-the-attic-12", 12); got != "worker-…c-12" {
		t.Errorf("got %q", got)
	}
}

func TestWrappedShellLinesMeanTheSame(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	const code = "# a comment that is far too long for one line\nP=\"one two three four five six seven\"\necho $P and some more words # and a remark\n"
	wrapped := text.WrapShell(code, 24)
	out, err := exec.Command("sh", "-c", strings.Join(text.Hang("   ", wrapped), "\n")).CombinedOutput()
	if err != nil || string(out) != "one two three four five six seven and some more words\n" || len(wrapped) < 6 {
		t.Errorf("%v: %s from %q", err, out, wrapped)
	}
}

func TestLongURLsAndQuotedTextSurviveCopying(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	url := "https://factory.example.com/image/" + strings.Repeat("0a", 32) + "/v1.12.6/metal-amd64.iso"
	for _, width := range []int{24, 40, 76} {
		wrapped := text.WrapShell("printf '%s|' first "+url+" '{a: b, c: d}' last", width)
		out, err := exec.Command("sh", "-c", strings.Join(text.Hang("   ", wrapped), "\n")).CombinedOutput()
		if err != nil || string(out) != "first|"+url+"|{a: b, c: d}|last|" || slices.ContainsFunc(wrapped, func(line string) bool { return len(line) > width }) {
			t.Errorf("at width %d: %v: %s from %q", width, err, out, wrapped)
		}
	}
}

func TestALongSettingStaysYAML(t *testing.T) {
	got := text.WrapShell("installDisk: /dev/disk/by-id/nvme-S64 # the fast one", 30)
	if want := []string{"# the fast one", "installDisk:", "  /dev/disk/by-id/nvme-S64"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
