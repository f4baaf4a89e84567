package wizard_test

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/exp/golden"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
	"github.com/talwiz/talwiz/tui/internal/job"
	"github.com/talwiz/talwiz/tui/internal/screentest"
	"github.com/talwiz/talwiz/tui/internal/wizard"
)

const metalList = "Change a node's name, address, disk or link, or continue"

func (f *fake) ISO(_ context.Context, c spec.Cluster, arch string) (string, error) {
	return fmt.Sprintf("https://factory.talos.dev/image/%s/%s/metal-%s.iso", strings.Repeat(fmt.Sprint(len(c.Talos.Extensions)), 64), c.Talos.Version, arch), nil
}

// Scan finds four machines in the subnet, and at .105 one with two disks.
func (f *fake) Scan(_ context.Context, where string) ([]status.Machine, error) {
	machine := func(n int) status.Machine {
		serial := fmt.Sprint("S64", n)
		return status.Machine{
			Address: ip(fmt.Sprint("192.0.2.10", n)), Standing: status.Unclaimed, Product: "Mini 8", Serial: fmt.Sprint("M", n), Platform: "metal",
			Disks: []status.Disk{
				{Path: "/dev/disk/by-id/nvme-" + serial, Device: "/dev/nvme0n1", Model: "Fast NVMe", Serial: serial, Size: 512 * spec.GiB},
				{Path: "/dev/sda", Device: "/dev/sda", Model: "Flash Drive", Size: 16 * spec.GiB, USB: true},
			},
			Links: []status.Link{
				{Name: "enp1s0", MAC: fmt.Sprint("02:00:00:00:01:0", n), Up: true, Subnet: netip.MustParsePrefix("192.0.2.0/24")},
				{Name: "enp2s0", MAC: fmt.Sprint("02:00:00:00:02:0", n)},
			},
		}
	}
	foreign := status.Machine{Address: ip("192.0.2.60"), Standing: status.Foreign}
	switch where {
	case "192.0.2.0/24":
		return []status.Machine{foreign, machine(1), machine(2), machine(3), machine(4)}, nil
	case "192.0.2.105":
		m := machine(5)
		m.Platform, m.Disks = "nocloud", []status.Disk{m.Disks[0], {Path: "/dev/sdb", Device: "/dev/sdb", Model: "Big HDD", Serial: "Z1", Size: 4 * spec.TiB}, m.Disks[1]}
		return []status.Machine{m}, nil
	}
	return []status.Machine{foreign}, nil
}

func startOnMetal(t *testing.T) *user {
	f := newFake()
	f.env["TALWIZ_SUBNET"] = "192.0.2.0/24"
	o := f.flow(nil).Options
	o.Platforms = []engine.Platform{{Name: spec.OnMetal, Title: "Bare metal", URLVariable: "TALWIZ_SUBNET"}}
	u, jobs := &user{t: t, theme: screentest.Theme(), flow: wizard.NewFlow(o)}, job.NewGroup(t.Context())
	t.Cleanup(jobs.Wait)
	u.screen = wizard.New(u.theme, jobs, u.flow, func(f *spec.File) tea.Cmd { u.file = f; return nil }, func() tea.Cmd { return nil })
	return u
}

func TestMetalDefaults(t *testing.T) {
	t.Parallel()
	u := startOnMetal(t)
	for _, page := range [][2]string{{"iso", "Processor"}, {"where", "Where to look"}, {"machines", "Machines to use"}, {"roles", "Control planes"}, {"nodes", metalList}} {
		u.until("enter", page[1])
		u.golden(page[0])
	}
	u.press("down", "enter")
	u.until("enter", "Install disk")
	u.golden("disk")
	u.press("enter", "down", "enter")
	u.sees("enp2s0 has no cable")
	u.press("up", "enter")
	golden.RequireEqual(t, u.finish().Text)
}

func TestMetalGoingBackKeepsTheAnswersOfTheMachinesThatStay(t *testing.T) {
	t.Parallel()
	u := startOnMetal(t)
	u.until("enter", metalList)
	u.press("G", "enter", "ctrl+u", "attic", "enter")
	u.answer("Address", "192.0.2.104")
	u.until("enter", metalList)
	u.until("esc", "Machines to use")
	u.press("space", "down", "space", "enter")
	u.wrote("name: cp-3", "{name: attic, found: 192.0.2.104, address: 192.0.2.104")
	if n := len(u.file.Cluster.Members()); n != 2 {
		t.Errorf("there are %d nodes", n)
	}
}

func TestTheWizardNeverGuessesADisk(t *testing.T) {
	t.Parallel()
	u := startOnMetal(t)
	u.answer("Where to look", "192.0.2.60")
	u.sees("no machine waits", "In another cluster")
	u.answer("Where to look", "192.0.2.105")
	u.until("enter", "Install disk")
	u.press("enter")
	u.sees("will not guess")
	u.press("G", "enter")
	u.sees("from the boot stick")
	u.press("up", "enter")
	u.wrote("installDisk: /dev/sdb", "platform: nocloud")
}
