package vsphere

import (
	"context"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	fixPrivileges = "give the user a role with the privileges in docs/vsphere.md, and let it propagate"
	fixRule       = "grant it, or write under vsphere:  antiAffinity: false"

	allocateSpace  = "Datastore.AllocateSpace"
	assignNetwork  = "Network.Assign"
	assignToPool   = "Resource.AssignVMToPool"
	importVApp     = "VApp.Import"
	editCluster    = "Host.Inventory.EditCluster"
	deployTemplate = "VirtualMachine.Provisioning.DeployTemplate"
)

func vmPrivileges(names string) (ids []string) {
	for name := range strings.FieldsSeq(names) {
		ids = append(ids, "VirtualMachine."+name)
	}
	return ids
}

// What each piece of work takes on a VM, or on the folder of a new one.

func toChange() []string {
	return vmPrivileges(`Config.AddNewDisk Config.AddRemoveDevice Config.AdvancedConfig Config.CPUCount Config.DiskExtend
		Config.EditDevice Config.Memory Config.Resource Config.Settings Interact.PowerOff Interact.PowerOn`)
}

func toCreate() []string {
	return append(toChange(), vmPrivileges("Config.Annotation Inventory.CreateFromExisting")...)
}

func toDelete() []string { return vmPrivileges("Config.RemoveDisk Interact.PowerOff Inventory.Delete") }

func toImport() []string {
	return append(vmPrivileges("Inventory.Create Inventory.Delete Provisioning.MarkAsTemplate"), deployTemplate, importVApp)
}

func distinct(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func onFolders() []string { return distinct(toCreate(), toDelete(), toImport()) }

// setup grants all of them, in bash or zsh.
const setup = `govc role.create talwiz Datastore.AllocateSpace Network.Assign \
 Host.Inventory.EditCluster Resource.AssignVMToPool VApp.Import \
 VirtualMachine.Config.{AddNewDisk,AddRemoveDevice,AdvancedConfig} \
 VirtualMachine.Config.{Annotation,CPUCount,DiskExtend,EditDevice} \
 VirtualMachine.Config.{Memory,RemoveDisk,Resource,Settings} \
 VirtualMachine.Inventory.{Create,CreateFromExisting,Delete} \
 VirtualMachine.Provisioning.{DeployTemplate,MarkAsTemplate} \
 VirtualMachine.Interact.{PowerOff,PowerOn}
govc permissions.set -principal talwiz@vsphere.local -role talwiz /`

// needs holds the privileges that a run takes on each object.
type needs map[*entity][]string

func (n needs) add(on *entity, ids ...string) {
	if on != nil {
		n[on] = distinct(n[on], ids)
	}
}

// lacking gives those of them that the user does not have.
func (s *session) lacking(ctx context.Context, wanted needs) (needs, error) {
	held, err := s.held(ctx, wanted)
	if err != nil {
		return nil, err
	}
	missing := needs{}
	for e, ids := range wanted {
		for _, id := range ids {
			if !slices.Contains(held[e.ref], types.PrivilegeAvailability{PrivId: id, IsGranted: true}) {
				missing.add(e, id)
			}
		}
	}
	return missing, nil
}

// held asks vCenter. It lists the folders above a grant, but refuses the whole
// question if the user may not read one of them, so such objects are left out.
func (s *session) held(ctx context.Context, wanted needs) (map[reference][]types.PrivilegeAvailability, error) {
	req := types.HasPrivilegeOnEntities{This: *s.client.ServiceContent.AuthorizationManager, SessionId: s.key}
	for e, ids := range wanted {
		req.Entity, req.PrivId = append(req.Entity, e.ref), distinct(req.PrivId, ids)
	}
	for len(req.Entity) > 0 {
		res, err := methods.HasPrivilegeOnEntities(ctx, s, &req)
		if err == nil {
			held := map[reference][]types.PrivilegeAvailability{}
			for _, answer := range res.Returnval {
				held[answer.Entity] = answer.PrivAvailability
			}
			return held, nil
		}
		asked := len(req.Entity)
		if refusal, ok := faultOf[*types.NoPermission](err); ok {
			for _, denial := range denials(refusal) {
				req.Entity = slices.DeleteFunc(req.Entity, func(ref reference) bool { return ref == denial.Entity })
			}
		}
		if len(req.Entity) == asked {
			return nil, err
		}
	}
	return nil, nil
}
