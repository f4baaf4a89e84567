package metal_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

func TestAScanTellsWaitingFromOursAndForeign(t *testing.T) {
	t.Parallel()
	r := single(t, lab.Options{})
	r.Apply()
	r.Fault("foreign-cluster", "metal-2")
	var got []string
	for _, m := range r.scan("192.0.2.11, 192.0.2.100-110 192.0.2.48/29") {
		got = append(got, fmt.Sprint(m.Address, " ", m.Standing, " ", m.Name, m.Serial))
	}
	want := []string{"192.0.2.11 ours cp-1LAB0001", "192.0.2.102 another cluster's ", "192.0.2.103 waiting LAB0003", "192.0.2.104 waiting LAB0004"}
	if !slices.Equal(got, want) {
		t.Errorf("the scan finds %q", got)
	}
	if n := len(r.scan("192.0.2.0/24")); n != len(want) {
		t.Errorf("the subnet has %d machines; the VIP is no machine of its own", n)
	}
	m := r.waits("192.0.2.103")
	if disk, clear := m.DefaultDisk(); !clear || disk.Serial != "LABNVME0003" || !m.Disks[1].USB || !m.Links[0].Up || m.Links[1].Up {
		t.Errorf("it is described as %+v", m)
	}
}

// The clock is simulated, and nothing is dialled: every address stays silent for as long as it is asked.
func TestASilentSubnetIsWaitedOutAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		e := engine.Open(engine.Options{Dir: t.TempDir(), Getenv: func(string) string { return "" }, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			asked.Add(1)
			<-ctx.Done()
			return nil, errors.New("silence")
		}})
		for _, where := range []string{"10.0.0.0/19", "10.0.0.0/8", "10.0.0.0/20 10.1.0.0/24", "", "nas.local"} {
			if _, err := e.Scan(t.Context(), where); err == nil || asked.Load() > 0 {
				t.Fatalf("%q was searched", where)
			}
		}
		start := time.Now()
		if _, err := e.Scan(t.Context(), "192.0.2.0/24"); err != nil || asked.Load() != 254 || time.Since(start) >= 5*time.Second {
			t.Errorf("%d addresses took %s: %v", asked.Load(), time.Since(start), err)
		}
	})
}

func TestTheISOHasTheClustersExtensions(t *testing.T) {
	t.Parallel()
	r := newRack(t, lab.Options{})
	c := r.File().Cluster
	c.Talos.Extensions = []spec.Extension{"siderolabs/util-linux-tools", "siderolabs/iscsi-tools"}
	url, err := r.Engine().ISO(t.Context(), c, "arm64")
	r.Must(err)
	r.has(url, "/image/613e1592b2da41ae5e265e8789429f22e121aab91cb4deb6bc3c0b6262961245/v1.12.6/metal-arm64.iso")
}
