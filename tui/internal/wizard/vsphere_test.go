package wizard_test

import (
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

// newVCenter has a cluster with shared storage in one datacenter, and hosts with only their own in another.
func newVCenter() *fake {
	host := func(name string, storages ...status.Storage) status.Host {
		return status.Host{
			Name: name, Online: true, CPUs: 32, Memory: 128 * spec.GiB, MemoryFree: 100 * spec.GiB,
			Storages: append(storages, status.Storage{Name: "local-" + name, Type: "VMFS", Free: 900 * spec.GiB}),
			Networks: []status.Network{{Name: "Backup", Comment: "distributed"}, {Name: "VM Network", Comment: "standard"}},
		}
	}
	san := status.Storage{Name: "san", Type: "VMFS", Shared: true, Free: 800 * spec.GiB}
	cluster := []status.Host{host("esx1", san), host("esx2", san), host("esx3", san)}
	edge := []status.Host{host("edge1"), host("edge2")}
	for _, h := range edge {
		h.Networks[0].Subnet = netip.MustParsePrefix("198.51.100.0/24")
	}
	f := newFake()
	f.env["GOVC_URL"], f.env["GOVC_USERNAME"], f.env["GOVC_PASSWORD"] = "192.0.2.5/sdk", "talwiz@vsphere.local", "good"
	f.inventory = status.Inventory{Version: "VMware vCenter Server 8.0.3", Datacenters: []status.Datacenter{
		{Name: "Main", Folders: []string{"Kubernetes"}, Pools: []status.ResourcePool{
			{Path: "/Main/host/old/Resources", Name: "old", Hosts: []status.Host{host("old")}},
			{Path: "/Main/host/Prod/Resources", Name: "Prod", Hosts: cluster},
			{Path: "/Main/host/Prod/Resources/Team", Name: "Prod/Team", Hosts: cluster},
		}},
		{Name: "Branch", Pools: []status.ResourcePool{{Path: "/Branch/host/Edge/Resources", Name: "Edge", Hosts: edge}}},
	}}
	return f
}

func startOnVSphere(t *testing.T, f *fake, draft *spec.Cluster) *user {
	t.Parallel()
	return resumeOnVSphere(t, f, draft)
}

func resumeOnVSphere(t *testing.T, f *fake, draft *spec.Cluster) *user {
	options := f.flow(nil).Options
	options.Draft = draft
	for _, p := range engine.Platforms() {
		if p.Name == spec.OnVSphere {
			options.Platforms = []engine.Platform{p}
		}
	}
	u, jobs := &user{t: t, theme: screentest.Theme(), flow: wizard.NewFlow(options)}, job.NewGroup(t.Context())
	t.Cleanup(jobs.Wait)
	u.screen = wizard.New(u.theme, jobs, u.flow, func(f *spec.File) tea.Cmd { u.file = f; return nil }, func() tea.Cmd { return nil })
	return u
}

func TestVSphereDefaults(t *testing.T) {
	u := startOnVSphere(t, newVCenter(), nil)
	for _, page := range [][2]string{
		{"connect", "Password"}, {"pool", "Resource pool"}, {"hosts", "Hosts"}, {"datastores", "Datastores"}, {"port-group", "Port group"}, {"network", "Subnet"},
	} {
		u.until("enter", page[1])
		u.golden(page[0])
	}
	golden.RequireEqual(t, u.finish().Text)
}

func TestVSphereAnswersFollowTheDatacenter(t *testing.T) {
	u := startOnVSphere(t, newVCenter(), nil)
	u.until("enter", "Folder")
	u.press("down")
	u.wrote("folder: Kubernetes", "datastores: [san]", "host: esx3")
	u.until("esc", "Server address")
	u.until("enter", "Datacenter")
	u.press("down")
	u.wrote("resourcePool: /Branch/host/Edge/Resources", "datastores: [local-edge1, local-edge2]", "host: edge2")
	if text := string(u.file.Text); strings.Contains(text, "esx") || strings.Contains(text, "folder:") {
		t.Errorf("something of the other datacenter is left:\n%s", text)
	}
	u.until("esc", "Server address")
	u.until("enter", "Port group")
	u.press("up")
	u.wrote("portGroup: Backup", "subnet: 198.51.100.0/24", "gateway: 198.51.100.1")
}

func TestVSphereEveryHostNeedsADatastore(t *testing.T) {
	u := startOnVSphere(t, newVCenter(), nil)
	u.until("enter", "Hosts")
	u.press("space")
	u.until("enter", "Datastores")
	u.press("space", "enter")
	u.sees("none of the ticked datastores is on esx2")
	u.press("down", "space", "down", "space", "enter", "down")
	u.wrote("hosts: [esx2, esx3]", "datastores: [local-esx2, local-esx3]", "provisioning: thick")

	again := resumeOnVSphere(t, newVCenter(), &u.file.Cluster)
	if text := string(again.finish().Text); text != string(u.file.Text) {
		t.Errorf("a draft turned\n%s\ninto\n%s", u.file.Text, text)
	}
}

func TestVSphereBuildsWithoutTheRightToMakeRules(t *testing.T) {
	f := newVCenter()
	f.inventory.Problems.Warn("vsphere.antiAffinity", "", "the user lacks Host.Inventory.EditCluster")
	u := startOnVSphere(t, f, nil)
	u.until("enter", "Hosts")
	u.sees("may not make DRS rules")
	u.wrote("antiAffinity: false")
}
