package vsphere

import (
	"crypto/sha1"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/talwiz/talwiz/engine/lab/internal/factory"
	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

const leaseTimeout, uploadTakes = 5 * time.Minute, 30 * time.Second

// lease is an import that is under way. Its VM cannot be changed until it ends.
type lease struct {
	ref     types.ManagedObjectReference
	guest   *guest
	path    string
	touched time.Time
}

// hostName is where an ESXi host takes uploads.
func (v *vcenter) hostName(h *simulator.HostSystem) string {
	return strings.ToLower(strings.ReplaceAll(h.Name, "_", "-")) + ".site" + v.address[len(v.address)-1:] + ".example"
}

// startHosts lets the hosts take uploads, under a certificate that only the lease vouches for.
func (v *vcenter) startHosts(ctx *simulator.Context) error {
	cert, err := privateCertificate("esxi")
	if err != nil {
		return err
	}
	v.thumbprint = strings.ReplaceAll(fmt.Sprintf("% X", sha1.Sum(cert.Leaf.Raw)), " ", ":")
	hosts := v.world.Net.NewHost()
	for _, h := range all[*simulator.HostSystem](ctx, "HostSystem") {
		hosts.Claim(v.hostName(h))
	}
	hosts.Filter(func(string, int) bool { return !v.faults.hostsUnreachable.On("") })
	v.world.Serve(hosts.Listen(443), &tls.Config{Certificates: []tls.Certificate{cert}},
		v.world.Watch("vsphere", func(c *world.Call) { c.Method = "Upload" }, http.HandlerFunc(v.upload)))
	return nil
}

func (v *vcenter) upload(w http.ResponseWriter, r *http.Request) {
	v.world.Ledger.Request("vsphere")
	v.world.Ledger.Write()
	data, err := io.ReadAll(r.Body)
	if err != nil || v.world.Clock.Sleep(r.Context(), uploadTakes) != nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, l := range v.leases {
		if l.path != r.URL.Path {
			continue
		}
		if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/x-vnd.vmware-streamVmdk" {
			http.Error(w, "not a stream-optimized disk", http.StatusBadRequest)
		} else if file, ok := factory.Identify(data); ok && file.Format == "vmdk" { // any other disk is taken, and does not boot
			l.guest.image = &file.Image
			l.guest.image.Arch = file.Arch
		}
		return
	}
	http.NotFound(w, r)
}

// importer takes a resource pool's imports.
type importer struct {
	Self types.ManagedObjectReference
	*vcenter
	pool *simulator.ResourcePool
}

func (i *importer) Reference() types.ManagedObjectReference { return i.Self }

func (i *importer) ImportVApp(ctx *simulator.Context, req *types.ImportVApp) soap.HasFault {
	refuse := func(fault types.BaseMethodFault) soap.HasFault {
		return &methods.ImportVAppBody{Fault_: simulator.Fault(message(fault), fault)}
	}
	spec, ok := req.Spec.(*types.VirtualMachineImportSpec)
	if !ok || req.Folder == nil {
		return refuse(&types.InvalidArgument{InvalidProperty: "folder"})
	}
	if fault := i.checkPlace(ctx, spec.ConfigSpec.Name, *req.Folder, &i.Self, req.Host); fault != nil {
		return refuse(fault)
	}
	i.auditConfig(&spec.ConfigSpec)
	body := i.pool.ImportVApp(ctx, req).(*methods.ImportVAppBody)
	made := ctx.Session.Get(body.Res.Returnval).(*simulator.HttpNfcLease)
	until(ctx, made, func() bool { return made.State != types.HttpNfcLeaseStateInitializing })
	if made.Info == nil {
		return body
	}
	vm := ctx.Map.Get(made.Info.Entity).(*simulator.VirtualMachine)
	l := &lease{ref: made.Self, guest: i.adopt(vm, nil), touched: time.Now()}
	for n, device := range made.Info.DeviceUrl {
		u, _ := url.Parse(device.Url) // vcsim made it
		u.Host, l.path = i.hostName(hostOf(ctx, vm)), u.Path
		made.Info.DeviceUrl[n].Url, made.Info.DeviceUrl[n].SslThumbprint = u.String(), i.thumbprint
	}
	i.leases[vm.Self.Value] = l
	return body
}

// leaseCall does what vcsim does not: an import that is given up takes its VM along.
func (v *vcenter) leaseCall(ctx *simulator.Context, m *simulator.Method) types.BaseMethodFault {
	for id, l := range v.leases {
		if l.ref != m.This || ctx.Session.Get(m.This) == nil {
			continue
		}
		switch l.touched = time.Now(); m.Name {
		case "HttpNfcLeaseComplete":
			delete(v.leases, id)
		case "HttpNfcLeaseAbort":
			return v.destroy(ctx, l.guest).fault
		}
		return nil
	}
	return &types.ManagedObjectNotFound{Obj: m.This}
}

// leased reports whether an import still holds a VM.
func (v *vcenter) leased(vm *simulator.VirtualMachine) bool {
	l := v.leases[vm.Self.Value]
	return l != nil && time.Since(l.touched) < v.world.Clock.Scale(leaseTimeout)
}
