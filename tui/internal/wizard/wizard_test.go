package wizard_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/charmbracelet/x/exp/golden"

	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/tui/internal/form"
	"github.com/talwiz/talwiz/tui/internal/screentest"
)

const nodeList = "Change a node or a whole pool, or continue"

func TestDefaults(t *testing.T) {
	t.Parallel()
	u := start(t, newFake(), nil)
	for _, page := range [][2]string{
		{"platform", "Platform"}, {"connect", "API token"}, {"hosts", "Hosts"}, {"storage", "Storage for disks"}, {"size", "Preset"},
		{"network", "Subnet"}, {"addresses", "First node address"}, {"nodes", nodeList}, {"versions", "Talos"}, {"extensions", "System extensions"},
	} {
		u.until("enter", page[1])
		u.golden(page[0])
	}
	golden.RequireEqual(t, u.finish().Text)
}

func TestLargeAndLong(t *testing.T) {
	t.Parallel()
	u := start(t, newFake(), nil)
	u.answer("Cluster name", strings.Repeat("long-", 12)+"one")
	u.answer("Workers", "47")
	u.until("enter", nodeList)
	u.press("down", "down", "enter", "ctrl+u", strings.Repeat("node-", 12)+"one", "enter")
	u.golden("edit-node")
	u.press("esc")
	u.golden("50-nodes")
	u.press("g")
	u.wrote("{name: worker-47, address: 192.0.2.67")
}

func TestWaitingCanBeCancelledAndIgnoresKeys(t *testing.T) {
	t.Parallel()
	u := start(t, newFake(), nil)
	u.until("enter", "API token")
	discovery := u.screen.Update(screentest.Key("enter"))
	u.press("enter", "enter")
	u.golden("loading")
	u.press("esc")
	screentest.Settle(discovery)
	u.sees("┃ Server address")
}

func TestAWrongTokenIsAskedAgainAndNeverShown(t *testing.T) {
	t.Parallel()
	f := newFake()
	f.env = nil
	u := start(t, f, nil)
	u.answer("Server address", "pve.example")
	u.press("enter")
	u.sees("set " + tokenVariable)
	u.press("hunter2", "enter", "enter")
	u.golden("failed")
	u.press("ctrl+u", "good", "enter", "down", "enter")
	if text := string(u.finish().Text); f.token != "good" || f.saved || strings.Contains(text, "good") {
		t.Errorf("token %q, saved %v, spec:\n%s", f.token, f.saved, text)
	}
}

func TestACertificateIsPinnedBeforeTheTokenIsSent(t *testing.T) {
	t.Parallel()
	const question = "Is this your server's fingerprint?"
	f := newFake()
	f.selfSigned = true
	u := start(t, f, nil)
	u.until("enter", question)
	u.golden("untrusted")
	for range 10 {
		u.press("enter")
	}
	if u.until("enter", question); f.sent != 0 {
		t.Fatal("enter alone sent the token")
	}
	u.press("down", "enter")
	u.wrote(fingerprint)

	u.until("esc", "Server address")
	u.answer("Server address", "192.0.2.3")
	u.until("enter", question)

	draft := u.file.Cluster
	draft.Proxmox.Fingerprint = spec.Fingerprint(strings.Repeat("00:", 31) + "00")
	u = start(t, f, &draft)
	u.until("enter", question)
	u.sees("has changed")
}

// customise gives an answer other than the default on every page.
func (u *user) customise() {
	u.answer("Cluster name", "attic")
	u.until("enter", "Hosts")
	u.press("space", "enter", "down")
	u.answer("Workers", "3")
	u.answer("DNS servers", "192.0.2.1 192.0.2.53")
	u.answer("Control plane VIP", "192.0.2.60")
	u.answer("First node address", "192.0.2.61")
	u.answer("Range for later nodes", "192.0.2.60-99")
	u.press("G", "enter", "ctrl+u", "big", "enter", "up")
	u.answer("Address", "192.0.2.99")
	u.answer("VM id", "100")
	u.sees("VM 100 exists already")
	u.answer("VM id", "300")
	u.answer("Memory", "16")
	u.answer("Data disks", "media=1T")
	u.until("enter", "Talos")
	u.press("down")
	u.until("enter", "Profiles")
	u.press("down", "space", "enter", "space")
}

func TestGoingBackAndADraftLoseNothing(t *testing.T) {
	t.Parallel()
	u := start(t, newFake(), nil)
	if _, keep := u.flow.Answers(); keep {
		t.Error("an untouched wizard has a draft to save")
	}
	u.customise()
	want := string(u.finish().Text)
	golden.RequireEqual(t, []byte(want))

	u.until("esc", "Platform")
	if got := string(u.finish().Text); got != want {
		t.Errorf("after going back:\n%s", got)
	}
	draft, _ := u.flow.Answers()
	if got := string(start(t, newFake(), &draft).finish().Text); got != want {
		t.Errorf("from the draft:\n%s", got)
	}

	u.until("esc", "Preset")
	u.press("up", "up", "down", "down")
	u.answer("Workers", "0")
	u.press("esc")
	u.answer("Workers", "3")
	if got := string(u.finish().Text); got != want {
		t.Errorf("after trying other sizes:\n%s", got)
	}
}

func TestAnAnswerThatIsWrongSurvivesGoingBack(t *testing.T) {
	t.Parallel()
	u := start(t, newFake(), nil)
	u.answer("Subnet", "192.0.2/24")
	u.sees("is not a subnet")
	u.press("esc")
	u.until("enter", "Subnet")
	u.sees("> 192.0.2/24")
}

func TestAddressesInUseAreRefusedOrSteppedOver(t *testing.T) {
	t.Parallel()
	f := newFake()
	for _, a := range []string{"192.0.2.10", "192.0.2.13", "192.0.2.50", "192.0.2.81"} {
		f.answering[ip(a)] = true
	}
	u := start(t, f, nil)
	u.wrote("vip: 192.0.2.11", "cp-1, address: 192.0.2.12", "cp-2, address: 192.0.2.14")
	u.until("esc", "Control plane VIP")
	u.answer("Control plane VIP", "192.0.2.2")
	u.sees("belongs to host pve1")
	u.answer("Control plane VIP", "192.0.2.50")
	u.press("enter", "enter")
	u.golden("vip-in-use")
	u.answer("Control plane VIP", "192.0.2.70")
	u.answer("First node address", "192.0.2.70")
	u.sees("is the VIP")
	u.answer("First node address", "192.0.2.252")
	u.sees("do not fit")
	u.answer("First node address", "192.0.2.71")
	u.wrote("worker-1, address: 192.0.2.82", "worker-2, address: 192.0.2.83")

	u.until("esc", nodeList)
	u.press("G", "enter")
	u.answer("Address", "192.0.2.82")
	u.sees("worker-1 has this address")
	f.answering[ip("192.0.2.200")] = true
	u.answer("Address", "192.0.2.200")
	u.until("enter", nodeList)
	u.press("enter")
	u.sees("something already answers at 192.0.2.200", "> ")
}

func TestOtherNetworks(t *testing.T) {
	t.Parallel()
	for subnet, want := range map[string]string{
		"10.100.0.0/24":  "serviceSubnet: 172.21.0.0/16",
		"10.244.0.0/22":  "podSubnet: 172.20.0.0/16",
		"192.168.7.0/28": "worker-2, address: 192.168.7.7",
	} {
		u := start(t, newFake(), nil)
		u.finish()
		u.until("esc", "Subnet")
		u.answer("Subnet", subnet)
		u.press("enter")
		u.sees("is outside the subnet")
		u.answer("Gateway", netip.MustParsePrefix(subnet).Addr().Next().String())
		u.wrote(want)
	}
}

func TestDHCP(t *testing.T) {
	t.Parallel()
	u := start(t, newFake(), nil)
	u.answer("First node address", "dhcp")
	u.wrote("cp-1, address: dhcp", "worker-2, address: dhcp", "vip: 192.0.2.10")
}

func TestWithoutTheFactory(t *testing.T) {
	t.Parallel()
	f := newFake()
	f.offline = true
	u := start(t, f, nil)
	u.until("enter", "Talos")
	u.sees("Only the built-in version")
	u.answer("System extensions", "i915")
	u.wrote("siderolabs/i915")
}

func TestPlainLinesGiveTheSameSpec(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	replies := "\n\n<\n" + strings.Repeat("\n", 40)
	got, err := newFake().flow(nil).Ask(t.Context(), form.NewPrompter(t.Context(), strings.NewReader(replies), &out))
	if err != nil {
		t.Fatal(err, "\n", out.String())
	}
	if want := start(t, newFake(), nil).finish(); string(got.Text) != string(want.Text) {
		t.Errorf("got:\n%s", got.Text)
	}
}
