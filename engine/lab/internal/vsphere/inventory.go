package vsphere

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	mib, gib      = 1 << 20, 1 << 30
	datastoreSize = 2048 * gib
)

// building is held while any lab builds an inventory, which vcsim does through variables of its own.
var building sync.Mutex

// build makes datacenter DC0: the cluster DC0_C0 of three hosts and the lone
// host DC0_H0, each with someone else's VM, two datastores, two networks and
// the folder Kubernetes.
func (v *vcenter) build() error {
	building.Lock()
	defer building.Unlock()
	model := simulator.VPX()
	model.Machine, model.Datastore, model.Autostart = 1, 2, false
	model.ServiceContent.About.InstanceUuid = "4c414200-0000-4000-8000-00000000000" + v.address[len(v.address)-1:]
	model.ServiceContent.About.Version, model.ServiceContent.About.FullName = "8.0.3", "VMware vCenter Server 8.0.3 (simulated)"
	v.model = model
	if err := model.Create(); err != nil {
		return err
	}
	ctx := v.context()
	model.Service.Listen = &url.URL{User: url.User("set, so that vcsim asks ValidLogin")}
	model.Service.RegisterSDK(ctx.Map)
	ctx.Map.SessionManager().ValidLogin = func(req *types.Login) bool {
		login, isSecond := Login{req.UserName, req.Password}, v.address == second
		return isSecond && login == v.Second || login == v.Shared && (!isSecond || !v.faults.ownLogin.On(""))
	}
	ctx.Map.OptionManager().UpdateOptions(&types.UpdateOptions{
		ChangedValue: []types.BaseOptionValue{&types.OptionValue{Key: "vcsim.server.url", Value: "https://" + v.address + "/sdk"}},
	})
	dc := ctx.Map.Any("Datacenter").(*simulator.Datacenter)
	ctx.Map.Get(dc.VmFolder).(*simulator.Folder).CreateFolder(ctx, &types.CreateFolder{This: dc.VmFolder, Name: "Kubernetes"})
	for _, h := range all[*simulator.HostSystem](ctx, "HostSystem") {
		hardware := *h.Summary.Hardware
		hardware.NumCpuCores, hardware.NumCpuThreads, hardware.MemorySize = 16, 32, 64*gib
		h.Summary.Hardware, h.Summary.QuickStats.OverallMemoryUsage = &hardware, 4096
	}
	for _, group := range all[*simulator.DistributedVirtualPortgroup](ctx, "DistributedVirtualPortgroup") {
		group.Config.Uplink = new(strings.Contains(group.Name, "DVUplinks"))
		v.dvs = ctx.Map.Get(*group.Config.DistributedVirtualSwitch).(*simulator.DistributedVirtualSwitch)
	}
	ctx.Map.Handler = v.intercept
	return v.startHosts(ctx)
}

func all[T any](ctx *simulator.Context, kind string) (list []T) {
	for _, e := range ctx.Map.All(kind) {
		list = append(list, e.(T))
	}
	return list
}

// refresh brings the inventory in line with the faults and with what the machines do.
func (v *vcenter) refresh() {
	ctx := v.context()
	used, memory := map[types.ManagedObjectReference]int64{}, map[types.ManagedObjectReference]int32{}
	for _, g := range v.guests {
		ctx.WithLock(g.vm, func() { v.refreshGuest(ctx, g) })
		for _, disk := range disksOf(g.vm) {
			if backing := flat(disk); backing.Datastore != nil {
				used[*backing.Datastore] += needed(disk.CapacityInBytes, backing)
			}
		}
		if isOn(g.vm) {
			memory[*g.vm.Runtime.Host] += g.vm.Config.Hardware.MemoryMB
		}
	}
	for _, h := range all[*simulator.HostSystem](ctx, "HostSystem") {
		ctx.WithLock(h, func() {
			h.Runtime.InMaintenanceMode, h.Runtime.ConnectionState = v.faults.maintenance.On(h.Name), types.HostSystemConnectionStateConnected
			if v.faults.disconnected.On(h.Name) {
				h.Runtime.ConnectionState = types.HostSystemConnectionStateNotResponding
			}
			h.Summary.Runtime, h.Summary.QuickStats.OverallMemoryUsage = &h.Runtime, 4096+memory[h.Self]
		})
	}
	for _, ds := range all[*simulator.Datastore](ctx, "Datastore") {
		ctx.WithLock(ds, func() {
			ds.Summary.Type, ds.Summary.MultipleHostAccess = "VMFS", new(true)
			ds.Summary.Capacity, ds.Summary.FreeSpace = datastoreSize, datastoreSize-used[ds.Self]
			if v.faults.datastoreFull.On(ds.Name) {
				ds.Summary.FreeSpace = gib
			}
		})
	}
	for _, group := range all[*simulator.DistributedVirtualPortgroup](ctx, "DistributedVirtualPortgroup") {
		ctx.WithLock(group, func() {
			if group.Config.DistributedVirtualSwitch = &v.dvs.Self; v.faults.unreadable.On(v.dvs.Name) {
				group.Config.DistributedVirtualSwitch = nil
			}
		})
	}
	for _, network := range all[*mo.Network](ctx, "Network") {
		ctx.WithLock(network, func() {
			if network.Name = "VM Network"; v.faults.escapedName.On("") {
				network.Name = "LAN 192.0.2.0%2f24 100%25"
			}
			network.Entity().Name = network.Name
		})
	}
	for _, c := range all[*simulator.ClusterComputeResource](ctx, "ClusterComputeResource") {
		ctx.WithLock(c, func() {
			c.ConfigurationEx.(*types.ClusterConfigInfoEx).DrsConfig.Enabled = new(!v.faults.noDRS.On(""))
			c.Configuration.DrsConfig.Enabled = new(!v.faults.noDRS.On(""))
		})
	}
}

// needed is the space that a disk takes. A thin one holds little at first.
func needed(capacity int64, backing *types.VirtualDiskFlatVer2BackingInfo) int64 {
	if *cmp.Or(backing.ThinProvisioned, new(false)) {
		return min(capacity, 2*gib)
	}
	return capacity
}

func room(ds *simulator.Datastore, size int64) types.BaseMethodFault {
	if size > ds.Summary.FreeSpace {
		return &types.NoDiskSpace{Datastore: ds.Name}
	}
	return nil
}

// clusterCalls takes the changes to a cluster, such as its DRS rules.
type clusterCalls struct {
	Self types.ManagedObjectReference
	*vcenter
	cluster *simulator.ClusterComputeResource
}

func (c *clusterCalls) Reference() types.ManagedObjectReference { return c.Self }

func (c *clusterCalls) ReconfigureComputeResourceTask(ctx *simulator.Context, req *types.ReconfigureComputeResource_Task) soap.HasFault {
	task := c.task(ctx, c, "reconfigureEx", time.Second, func() outcome {
		if !req.Modify {
			c.world.Ledger.Violation("vsphere: every setting of cluster %s was reset", c.cluster.Name)
		}
		if spec, ok := req.Spec.(*types.ClusterConfigSpecEx); ok {
			for _, change := range spec.RulesSpec {
				rule, ok := change.Info.(*types.ClusterAntiAffinityRuleSpec)
				if ok && (len(rule.Vm) < 2 || slices.ContainsFunc(rule.Vm, func(vm types.ManagedObjectReference) bool { return ctx.Map.Get(vm) == nil })) {
					return failed(&types.InvalidArgument{InvalidProperty: "rule.vm"})
				}
			}
		}
		c.eachRule(c.cluster, c.world.Ledger.RemoveResource)
		defer c.eachRule(c.cluster, c.world.Ledger.AddResource)
		return await(ctx, c.cluster.ReconfigureComputeResourceTask(ctx, req).(*methods.ReconfigureComputeResource_TaskBody).Res.Returnval)
	})
	return &methods.ReconfigureComputeResource_TaskBody{Res: &types.ReconfigureComputeResource_TaskResponse{Returnval: task}}
}

func rulesOf(c *simulator.ClusterComputeResource) []types.BaseClusterRuleInfo {
	return c.ConfigurationEx.(*types.ClusterConfigInfoEx).Rule
}

func (v *vcenter) eachRule(c *simulator.ClusterComputeResource, record func(key string)) {
	for _, rule := range rulesOf(c) {
		record(v.key("rule/" + rule.GetClusterRuleInfo().Name))
	}
}

// key names a resource in the ledger.
func (v *vcenter) key(name string) string { return "vsphere/" + v.address + "/" + name }
