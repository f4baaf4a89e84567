package vsphere

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

// importOVA makes a VM of an OVA, at the place of a node that needs it. govmomi's
// own importer cannot mark the VM as it creates it, nor upload through our dialer.
func (s *session) importOVA(ctx context.Context, c *platform.Cluster, n *platform.Node, t *tree, image *ova, say task.Say) (made reference, err error) {
	at, wrong := t.placementOf(s.vcenter, n)
	if wrong != nil {
		return made, wrong
	}
	res, err := methods.CreateImportSpec(ctx, s, &types.CreateImportSpec{
		This: *s.client.ServiceContent.OvfManager, OvfDescriptor: image.descriptor, ResourcePool: at.pool.ref, Datastore: at.datastore.ref,
		Cisp: &types.OvfCreateImportSpecParams{
			OvfManagerCommonParams: types.OvfManagerCommonParams{Locale: "US"},
			EntityName:             t.importName(c, n), HostSystem: &at.host.ref, DiskProvisioning: "thin",
			NetworkMapping: []types.OvfNetworkMapping{{Name: "VM Network", Network: at.networks[0].ref}},
		},
	})
	if err != nil {
		return made, err
	}
	if faults := res.Returnval.Error; len(faults) > 0 {
		return made, fmt.Errorf("read the OVA: %w", s.failure(faults[0].Fault, faults[0].LocalizedMessage))
	}
	plan, ok := res.Returnval.ImportSpec.(*types.VirtualMachineImportSpec)
	if !ok {
		return made, errors.New("the OVA does not hold a single VM")
	}
	config := &plan.ConfigSpec
	config.Annotation = "Talos " + string(n.Image.Version) + ", imported by talwiz. Its clones do not depend on it, so it may be deleted."
	config.ExtraConfig = append(config.ExtraConfig, options(map[string]string{markOwner: c.Owner, markImage: n.Image.URL(arch, "ova")})...)
	// With no card, it can be cloned to a host that lacks this network.
	config.DeviceChange = slices.DeleteFunc(config.DeviceChange, func(change types.BaseVirtualDeviceConfigSpec) bool {
		_, isCard := change.GetVirtualDeviceConfigSpec().Device.(types.BaseVirtualEthernetCard)
		return isCard
	})
	started, err := methods.ImportVApp(ctx, s, &types.ImportVApp{This: at.pool.ref, Spec: plan, Folder: &at.folder.ref, Host: &at.host.ref})
	if err != nil {
		return made, err
	}
	lease := started.Returnval
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			_, _ = methods.HttpNfcLeaseAbort(ctx, s, &types.HttpNfcLeaseAbort{This: lease}) // it times out by itself otherwise
		}
	}()
	info, err := s.awaitLease(ctx, lease, say)
	if err != nil {
		return made, err
	}
	for _, item := range res.Returnval.FileItem {
		i := slices.IndexFunc(info.DeviceUrl, func(u types.HttpNfcLeaseDeviceUrl) bool { return u.ImportKey == item.DeviceId })
		if i < 0 || image.members[item.Path] == nil {
			return made, fmt.Errorf("the OVA lacks %s, or vCenter has no place for it", platform.Clean(item.Path))
		}
		if err := s.upload(ctx, lease, info.DeviceUrl[i], image.members[item.Path], say); err != nil {
			return made, err
		}
	}
	if _, err = methods.HttpNfcLeaseComplete(ctx, s, &types.HttpNfcLeaseComplete{This: lease}); err != nil {
		return made, err
	}
	return info.Entity, nil
}

func (s *session) awaitLease(ctx context.Context, lease reference, say task.Say) (info types.HttpNfcLeaseInfo, err error) {
	err = task.Poll(ctx, s.env.Deadline(retryDeadline), say, func(ctx context.Context) error {
		found, err := s.read(ctx, []reference{lease}, "state", "info", "error")
		if err != nil {
			return task.Permanent(err)
		}
		if failure := property[types.LocalizedMethodFault](found[0], "error"); failure.Fault != nil {
			return task.Permanent(s.failure(failure.Fault, failure.LocalizedMessage))
		}
		if info = property[types.HttpNfcLeaseInfo](found[0], "info"); property[types.HttpNfcLeaseState](found[0], "state") != types.HttpNfcLeaseStateReady {
			return errors.New("preparing the import")
		}
		return nil
	})
	return info, err
}
