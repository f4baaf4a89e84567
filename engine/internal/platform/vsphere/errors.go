package vsphere

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/spec"
)

// faultError is a refusal by vCenter.
type faultError struct {
	fault     types.BaseMethodFault
	text, fix string
}

func (e *faultError) Error() string { return e.text }
func (e *faultError) Hint() string  { return e.fix }

func faultOf[T types.BaseMethodFault](err error) (f T, ok bool) {
	if e, refused := errors.AsType[*faultError](err); refused {
		f, ok = e.fault.(T)
	}
	return f, ok
}

func is[T types.BaseMethodFault](err error) bool {
	_, ok := faultOf[T](err)
	return ok
}

// unreachableError is a call that got no answer. It may have taken effect.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

func isUnreachable(err error) bool {
	_, ok := errors.AsType[unreachableError](err)
	return ok
}

// errNotYet is a state of things that another look may find changed.
var errNotYet = errors.New("vCenter is still busy with it")

func transient(err error) bool {
	e, ok := errors.AsType[*faultError](err)
	if !ok {
		return isUnreachable(err) || errors.Is(err, errNotYet)
	}
	switch e.fault.(type) {
	case *types.NotAuthenticated, *types.TaskInProgress, *types.MethodDisabled, *types.ConcurrentAccess, *types.FileLocked,
		*types.InvalidState, *types.InvalidPowerState, *types.ManagedObjectNotFound, *types.HostCommunication:
		return true
	case *types.DuplicateName: // a clone whose reply was lost, and that has not ended yet
		return true
	}
	return false
}

// explain turns what govmomi returns into what a person can act on.
func (v *vcenter) explain(err error) error {
	if untrusted, ok := errors.AsType[*dial.UntrustedError](err); ok {
		if v.block == "" {
			return untrusted
		}
		// Not wrapped: the engine would have it pinned at the top of the spec, where another vCenter's belongs.
		fix := fmt.Sprintf("if the server itself shows this fingerprint, write in %s, under vsphere: of %s\n  fingerprint: %q",
			spec.FileName, v.block, dial.Fingerprint(untrusted.Certificate))
		if untrusted.Changed {
			return hint.Errorf(fix, "the certificate of %s is not the pinned one, so no credential was sent", v.host())
		}
		issuer := platform.Clean(untrusted.Certificate.Issuer.String())
		return hint.Errorf(fix, "the certificate of %s is not trusted, so no credential was sent; it was issued by %s", v.host(), issuer)
	}
	if errors.Is(err, dial.ErrTooLarge) {
		return hint.Errorf("check vsphere.url, and any proxy on the way", "read from vCenter: %w", err)
	}
	var found types.BaseMethodFault
	fault.In(err, func(f types.BaseMethodFault, _ string, _ []types.LocalizableMessage) bool {
		found = f
		return true
	})
	if found == nil && soap.IsSoapFault(err) { // it answered, but named no kind of fault
		found = &types.RuntimeFault{}
	}
	if found != nil {
		return v.failure(found, strings.TrimPrefix(err.Error(), "ServerFaultCode: "))
	}
	return unreachableError{hint.Errorf("check vsphere.url, and that this computer reaches port 443 there", "cannot reach vCenter %s: %w", v.host(), err)}
}

func (v *vcenter) failure(f types.BaseMethodFault, message string) error {
	kind := strings.TrimPrefix(fmt.Sprintf("%T", f), "*types.")
	e := &faultError{fault: f, text: fmt.Sprintf("vCenter %s says: %s", v.host(), cmp.Or(platform.Clean(message), kind))}
	if f != nil { // "Invalid configuration for device '0'" has its reason only here
		for _, detail := range f.GetMethodFault().FaultMessage {
			if text := platform.Clean(cmp.Or(detail.Message, detail.Key)); !strings.Contains(e.text, text) {
				e.text += " (" + text + ")"
			}
		}
	}
	switch f := f.(type) {
	case *types.NoPermission:
		var lacks []string
		for _, denial := range denials(f) {
			on := denial.Entity.String()
			if t := v.tree.Load(); t != nil && t.all[denial.Entity] != nil {
				on = t.all[denial.Entity].path()
			}
			lacks = append(lacks, strings.Join(denial.PrivilegeIds, ", ")+" on "+on)
		}
		if e.fix = fixPrivileges; lacks != nil {
			e.text = fmt.Sprintf("the user of vCenter %s lacks %s", v.host(), platform.Clean(strings.Join(lacks, "; ")))
		}
	case *types.DuplicateName:
		e.fix = "rename the VM that has this name, or choose another vsphere.folder"
	case *types.NoDiskSpace:
		e.fix = "free some space, or add a datastore to vsphere.datastores"
	case *types.HostNotConnected, *types.InvalidHostState:
		e.fix = "bring the ESXi host back, and run this again"
	}
	return e
}

// denials reads a refusal in either form: vCenter 8 lists all that is missing, and older ones name the first.
func denials(f *types.NoPermission) []types.NoPermissionEntityPrivileges {
	if len(f.MissingPrivileges) == 0 && f.Object != nil {
		return []types.NoPermissionEntityPrivileges{{Entity: *f.Object, PrivilegeIds: []string{f.PrivilegeId}}}
	}
	return f.MissingPrivileges
}
