package proxmox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/luthermonson/go-proxmox"

	"github.com/talwiz/talwiz/engine/internal/pveschema"
	"github.com/talwiz/talwiz/engine/internal/schematest"
	"github.com/talwiz/talwiz/engine/lab"
)

// The SDK decodes into strict types, so this also checks the JSON types of
// replies. Given the published schema, it checks that the lab took only what
// Proxmox would.
func TestGoProxmoxBuildsAndDestroysAVM(t *testing.T) {
	t.Parallel()
	for _, major := range []int{8, 9} {
		t.Run(fmt.Sprint(major), func(t *testing.T) {
			s := startWith(t, lab.Options{PVE: major, Trace: conformance(t, major)})
			ctx := t.Context()
			id, secret, _ := strings.Cut(s.lab.Getenv("PROXMOX_VE_API_TOKEN"), "=")
			c := proxmox.NewClient(s.lab.Getenv("PROXMOX_VE_ENDPOINT")+"/api2/json", proxmox.WithHTTPClient(s.http), proxmox.WithAPIToken(id, secret))
			finish := func(task *proxmox.Task, err error) {
				t.Helper()
				s.ok(err)
				s.ok(task.Wait(ctx, 2*time.Millisecond, time.Minute))
			}

			version, err := c.Version(ctx)
			s.ok(err)
			s.equal("major", version.Release[:1], fmt.Sprint(major))
			cluster, err := c.Cluster(ctx)
			s.ok(err)
			s.equal("hosts", len(cluster.Nodes), 3)
			vmid, err := cluster.NextID(ctx)
			s.ok(err)
			host, err := c.Node(ctx, "pve2")
			s.ok(err)
			s.equal("cores", host.CPUInfo.CPUs, 16)
			bridges, err := host.Networks(ctx, "any_bridge")
			s.ok(err)
			s.equal("bridge", bridges[0].CIDR, "192.0.2.3/24")
			storages, err := host.Storages(ctx)
			s.ok(err)
			s.equal("storages", len(storages), 3)

			s.register()
			iso := filepath.Join(t.TempDir(), "talos.iso")
			s.ok(os.WriteFile(iso, s.fetch("nocloud-amd64.iso"), 0o600))
			finish(host.StorageRef("nas").UploadWithName("iso", iso, "talos.iso"))
			finish(host.StorageRef("local").DownloadURL(ctx, "iso", "talos.iso", images+"nocloud-amd64.iso"))
			files, err := host.StorageRef("local").GetContent(ctx)
			s.ok(err)
			s.equal("file", files[0].Volid, "local:iso/talos.iso")

			var options []proxmox.VirtualMachineOption
			for name, value := range talosVM().with(form{"vmid": "", "scsi0": "local-lvm:8", "ide2": "nas:iso/talos.iso,media=cdrom"}) {
				options = append(options, proxmox.VirtualMachineOption{Name: name, Value: value})
			}
			finish(host.NewVirtualMachine(ctx, vmid, options...))
			vm, err := host.VirtualMachine(ctx, vmid)
			s.ok(err)
			s.equal("memory", vm.VirtualMachineConfig.Memory, 4096)
			finish(vm.ResizeDisk(ctx, "scsi0", "20G"))
			finish(vm.Start(ctx))
			s.reaches("maintenance")
			links, err := vm.AgentGetNetworkIFaces(ctx)
			s.ok(err)
			s.equal("address", links[0].IPAddresses[0].IPAddress, "192.0.2.11")
			resources, err := cluster.Resources(ctx, "vm")
			s.ok(err)
			s.equal("VMs", len(resources), 2)
			finish(vm.Stop(ctx))
			finish(vm.Delete(ctx, &proxmox.VirtualMachineDeleteOptions{Purge: true}))
			s.equal("gone", proxmox.IsNotFound(vm.Ping(ctx)), true)
		})
	}
}

func conformance(t *testing.T, major int) func(lab.Call) {
	if !schematest.AtHand(t) {
		return nil
	}
	schema, err := pveschema.Load(schematest.Path("proxmox-api.json"), major)
	if err != nil {
		t.Fatal(err)
	}
	return func(c lab.Call) {
		params := map[string]string{}
		for name := range c.Params {
			params[name] = c.Params.Get(name)
		}
		if err := schema.Check(c.Method, c.Path, params); err != nil && c.Service == "proxmox" {
			t.Error(err)
		}
	}
}
