package wizard_test

import (
	"strings"
	"testing"
)

func TestAddons(t *testing.T) {
	t.Parallel()
	const addresses = "LoadBalancer addresses"
	f := newFake()
	f.answering[ip("192.0.2.205")] = true
	u := start(t, f, nil)
	u.until("enter", "Pod network")
	u.press("down", "enter")
	u.golden("none-ticked")
	u.press("space", "down", "space", "down", "space", "enter", "down", "enter")
	u.golden("ticked")
	u.sees("192.0.2.241-192.0.2.250")
	u.answer(addresses, "192.0.2.5-10")
	u.sees("the address of the VIP")
	u.answer(addresses, "192.0.2.200-210")
	u.sees("something already answers at 192.0.2.205")
	u.answer(addresses, "192.0.2.220-229")
	u.wrote("cni: cilium", "name: gateway-api", "channel: experimental", "addresses: 192.0.2.220-192.0.2.229", "name: longhorn")
	want := string(u.file.Text)

	draft, _ := u.flow.Answers()
	if got := string(start(t, f, &draft).finish().Text); got != want {
		t.Errorf("from the draft:\n%s", got)
	}
	u.until("esc", "Add-ons")
	u.press("g", "space", "down", "space")
	if got := string(u.finish().Text); strings.Contains(got, "gateway-api") || strings.Contains(got, "load-balancer") {
		t.Errorf("after taking the ticks away:\n%s", got)
	}
	u.until("esc", "Add-ons")
	u.press("g", "space", "down", "space")
	if got := string(u.finish().Text); got != want {
		t.Errorf("after ticking them again:\n%s", got)
	}
}
