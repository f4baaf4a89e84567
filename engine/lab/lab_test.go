package lab

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestDoorTellsOpenFromClosedFromAbsent(t *testing.T) {
	r := newRack(t, Options{})
	for target, want := range map[string]string{
		"192.0.2.1:80": "open", "192.0.2.50:443": "open", "192.0.2.104:50000": "open",
		"192.0.2.101:22": "502 connection refused", "192.0.2.77:22": "504 no route to host",
	} {
		r.same(r.knock(target), want)
	}
}

func TestClientReportsAndInjects(t *testing.T) {
	r := newRack(t, Options{})
	c := Connect(r.lab.Getenv("TALWIZ_LAB"))
	report := string(sure(json.Marshal(sure(c.Report(r.ctx)))))
	for _, want := range []string{`"machines":[]`, `"resources":0`, `"talos":0`, `"vsphere":0`, `"violations":[]`} {
		r.contains(report, want)
	}
	if !slices.Contains(sure(Faults()), Fault{Name: "power-off", Arg: "NODE", Help: "The node loses power"}) {
		t.Error("power-off is not listed")
	}
	r.ok(c.Fault(r.ctx, "power-off", "metal-2"))
	r.same(r.knock("192.0.2.102:50000"), "504 no route to host")
	r.same(c.Fault(r.ctx, "power-off", ""), "fault power-off needs an argument: NODE")
	r.contains(errOf(Connect("nonsense").Report(r.ctx)).Error(), "not the address of a lab")
}

func TestStartRefusesAnUnknownFault(t *testing.T) {
	t.Parallel()
	if _, err := Start(Options{Faults: []string{"gremlins"}}); err == nil || !strings.Contains(err.Error(), "vip-failover") {
		t.Errorf("got %v, want an error that lists the faults", err)
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	r := newRack(t, Options{})
	r.build(1)
	r.ok(r.lab.Close())
	if _, err := os.Stat(r.lab.Getenv("TALWIZ_CA_FILE")); !os.IsNotExist(err) {
		t.Errorf("the CA file is left: %v", err)
	}
	r.contains(r.knock("192.0.2.1:80"), "connection refused")
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		if err := sure(Start(Options{})).Close(); err != nil {
			b.Fatal(err)
		}
	}
}
