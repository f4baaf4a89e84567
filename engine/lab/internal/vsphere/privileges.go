package vsphere

import (
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

// needs lists the privileges that a call takes.
func needs(target mo.Reference, m *simulator.Method) []string {
	vm, _ := target.(*simulator.VirtualMachine)
	switch req := m.Body.(type) {
	case *types.ImportVApp:
		return []string{"VApp.Import", "Datastore.AllocateSpace", "Network.Assign", "VirtualMachine.Config.AddNewDisk", "VirtualMachine.Config.AdvancedConfig"}
	case *types.MarkAsTemplate:
		return []string{"VirtualMachine.Provisioning.MarkAsTemplate"}
	case *types.CloneVM_Task:
		source := "VirtualMachine.Provisioning.Clone"
		if vm != nil && vm.Config.Template {
			source = "VirtualMachine.Provisioning.DeployTemplate"
		}
		needs := configNeeds(vm, req.Spec.Config)
		return append(needs, source, "VirtualMachine.Inventory.CreateFromExisting", "Resource.AssignVMToPool", "Datastore.AllocateSpace")
	case *types.ReconfigVM_Task:
		return configNeeds(vm, &req.Spec)
	case *types.PowerOnVM_Task:
		return []string{"VirtualMachine.Interact.PowerOn"}
	case *types.PowerOffVM_Task, *types.ShutdownGuest:
		return []string{"VirtualMachine.Interact.PowerOff"}
	case *types.Destroy_Task:
		return []string{"VirtualMachine.Inventory.Delete"}
	case *types.ReconfigureComputeResource_Task:
		return []string{"Host.Inventory.EditCluster"}
	}
	return nil
}

func configNeeds(vm *simulator.VirtualMachine, spec *types.VirtualMachineConfigSpec) (ids []string) {
	if vm == nil || spec == nil {
		return nil
	}
	need := func(asked bool, id string) {
		if asked {
			ids = append(ids, id)
		}
	}
	const config = "VirtualMachine.Config."
	need(spec.NumCPUs != 0, config+"CPUCount")
	need(spec.MemoryMB != 0, config+"Memory")
	need(spec.Annotation != "", config+"Annotation")
	need(spec.Uuid != "" || spec.InstanceUuid != "", config+"Settings")
	need(len(spec.ExtraConfig) > 0, config+"AdvancedConfig")
	for _, base := range spec.DeviceChange {
		change := base.GetVirtualDeviceConfigSpec()
		add, edit := change.Operation == types.VirtualDeviceConfigSpecOperationAdd, change.Operation == types.VirtualDeviceConfigSpecOperationEdit
		if disk, ok := change.Device.(*types.VirtualDisk); ok {
			old, _ := object.VirtualDeviceList(vm.Config.Hardware.Device).FindByKey(disk.Key).(*types.VirtualDisk)
			need(add, config+"AddNewDisk")
			need(edit && old != nil && disk.CapacityInBytes != old.CapacityInBytes, config+"DiskExtend")
			need(edit && (disk.Shares != nil || disk.StorageIOAllocation != nil), config+"Resource")
			need(add || edit, "Datastore.AllocateSpace")
			need(!add && !edit, config+"RemoveDisk")
			continue
		}
		_, isCard := change.Device.(types.BaseVirtualEthernetCard)
		need(edit, config+"EditDevice")
		need(!edit, config+"AddRemoveDevice")
		need(isCard && (add || edit), "Network.Assign")
	}
	return ids
}

// noPermission leaves out the fields that vCenter 8 has deprecated.
func noPermission(on types.ManagedObjectReference, id string) *types.NoPermission {
	return &types.NoPermission{MissingPrivileges: []types.NoPermissionEntityPrivileges{{Entity: on, PrivilegeIds: []string{id}}}}
}

// page treats a user with no role on the root folder as vCenter 7.0.3 to 8.0.2 do: it gets
// the first page of an answer, and is refused the rest. Theirs hold 100 objects, more than the lab has.
func (v *vcenter) page(m *simulator.Method) types.BaseMethodFault {
	if !v.faults.unreadable.On("Datacenters") {
		return nil
	}
	switch req := m.Body.(type) {
	case *types.RetrievePropertiesEx:
		req.Options.MaxObjects = 10
	case *types.ContinueRetrievePropertiesEx:
		return noPermission(v.model.ServiceContent.RootFolder, "System.View")
	}
	return nil
}

// authorization answers in place of vcsim's manager, which grants everything.
type authorization struct {
	Self               types.ManagedObjectReference
	denied, unreadable *world.Switch
}

func (a *authorization) Reference() types.ManagedObjectReference { return a.Self }

func (a *authorization) granted(ctx *simulator.Context, session, id string) bool {
	return session == ctx.Session.Key && !a.denied.On(id)
}

func (a *authorization) HasPrivilegeOnEntity(ctx *simulator.Context, req *types.HasPrivilegeOnEntity) soap.HasFault {
	res := &types.HasPrivilegeOnEntityResponse{}
	for _, id := range req.PrivId {
		res.Returnval = append(res.Returnval, a.granted(ctx, req.SessionId, id))
	}
	return &methods.HasPrivilegeOnEntityBody{Res: res}
}

func (a *authorization) HasPrivilegeOnEntities(ctx *simulator.Context, req *types.HasPrivilegeOnEntities) soap.HasFault {
	res := &types.HasPrivilegeOnEntitiesResponse{}
	for _, entity := range req.Entity {
		if e, ok := ctx.Map.Get(entity).(mo.Entity); ok && a.unreadable.On(e.Entity().Name) {
			return &methods.HasPrivilegeOnEntitiesBody{Fault_: simulator.Fault("", noPermission(entity, "System.Read"))}
		}
		p := types.EntityPrivilege{Entity: entity}
		for _, id := range req.PrivId {
			p.PrivAvailability = append(p.PrivAvailability, types.PrivilegeAvailability{PrivId: id, IsGranted: a.granted(ctx, req.SessionId, id)})
		}
		res.Returnval = append(res.Returnval, p)
	}
	return &methods.HasPrivilegeOnEntitiesBody{Res: res}
}
