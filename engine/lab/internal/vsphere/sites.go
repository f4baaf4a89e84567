// Package vsphere models two vCenters. govmomi's vcsim speaks the protocol and
// keeps the inventory; this package adds what vcsim leaves out: privileges,
// the refusals of a real vCenter, slow tasks, and VMs that boot.
package vsphere

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

const first, second = "192.0.2.5", "192.0.2.6"

// Endpoint is the first vCenter.
const Endpoint = "https://" + first

// Login is a user name and its password.
type Login struct{ User, Password string }

// Sites is both vCenters.
type Sites struct {
	// Shared is known to both vCenters, and Second only to the second.
	Shared, Second Login

	world    *world.World
	fleet    *node.Fleet
	faults   faults
	vcenters []*vcenter
}

type faults struct {
	selfSigned, down, ownLogin, denied, sessionsExpire *world.Switch
	hostsUnreachable, maintenance, disconnected, noDRS *world.Switch
	datastoreFull, cloneFails, toolsAbsent, csiVolume  *world.Switch
	unreadable, escapedName                            *world.Switch
}

// Start puts the vCenters on the LAN. Each builds its inventory when it is first asked something.
func Start(w *world.World, fleet *node.Fleet) *Sites {
	f := w.Faults
	s := &Sites{
		Shared: Login{"talwiz@vsphere.local", rand.Text()}, Second: Login{"talwiz@site2.local", rand.Text()},
		world: w, fleet: fleet,
		faults: faults{
			selfSigned: f.Switch("self-signed", "", "Each vCenter shows a certificate from its own private CA"),
			down:       f.Switch("vcenter-down", "[ADDRESS]", "A vCenter answers 503 to everything"),
			ownLogin:   f.Switch("vcenter-own-login", "", "The second vCenter takes only SITE2_USERNAME and SITE2_PASSWORD"),
			denied:     f.Switch("vcenter-denies", "[PRIVILEGE]", "The vCenter user lacks a privilege, such as Network.Assign, or all but reading"),
			unreadable: f.Switch("vcenter-unreadable", "NAME",
				"The vCenter user may not read an object, such as the root folder Datacenters, the folder vm or the switch DVS0"),
			escapedName:      f.Switch("port-group-slash", "", "vSphere's VM Network is called LAN 192.0.2.0/24 100%, which the API escapes"),
			sessionsExpire:   f.Switch("vcenter-session-expires", "", "The next write finds that its vCenter session has expired"),
			hostsUnreachable: f.Switch("esxi-unreachable", "", "The operator cannot reach the ESXi hosts, which take uploads"),
			maintenance:      f.Switch("esxi-maintenance", "HOST", "An ESXi host, such as DC0_C0_H0, is in maintenance mode"),
			disconnected:     f.Switch("esxi-disconnected", "HOST", "vCenter has lost touch with an ESXi host and its VMs"),
			noDRS:            f.Switch("no-drs", "", "vSphere's clusters have no DRS"),
			datastoreFull:    f.Switch("datastore-full", "[NAME]", "A vSphere datastore has 1 GiB left"),
			cloneFails:       f.Switch("clone-fails", "", "The next vSphere clone ends in an error"),
			toolsAbsent:      f.Switch("tools-absent", "", "VMware's tools never answer, so vCenter knows no guest address"),
			csiVolume:        f.Switch("vsphere-volume", "NODE", "vSphere's CSI driver attaches a volume to a node's VM"),
		},
	}
	for _, address := range []string{first, second} {
		v := &vcenter{Sites: s, address: address, guests: map[string]*guest{}, leases: map[string]*lease{}}
		v.trusted = sync.OnceValues(func() (tls.Certificate, error) { return w.CA.Issue(address) })
		v.private = sync.OnceValues(func() (tls.Certificate, error) { return privateCertificate(address) })
		config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			issue := v.trusted
			if s.faults.selfSigned.On("") {
				issue = v.private
			}
			cert, err := issue()
			return &cert, err
		}}
		w.Serve(w.Net.NewHost(address).Listen(443), config, w.Watch("vsphere", describe, v))
		s.vcenters = append(s.vcenters, v)
	}
	f.Register(world.Fault{Name: "delete-vm", Arg: "NODE", Help: "Someone deletes a node's vSphere VM", Inject: s.deleteByHand})
	return s
}

func (s *Sites) deleteByHand(name string) error {
	for _, v := range s.vcenters {
		if found, err := v.deleteByHand(name); found {
			return err
		}
	}
	return fmt.Errorf("%w %q", world.ErrNoSuchMachine, name)
}

func (v *vcenter) deleteByHand(name string) (found bool, _ error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, g := range v.guests {
		if g.name != name && g.vm.Name != name {
			continue
		}
		if g.machine != nil {
			_ = v.world.Faults.Inject("power-off", g.name) // so that the client is not blamed
		}
		v.refreshGuest(v.context(), g)
		if end := v.destroy(v.context(), g); end.fault != nil {
			return true, fmt.Errorf("VM %s cannot be deleted: %T", g.vm.Name, end.fault)
		}
		return true, nil
	}
	return false, nil
}

func privateCertificate(name string) (tls.Certificate, error) {
	ca, err := world.NewCA("VMware Certificate Authority")
	if err != nil {
		return tls.Certificate{}, err
	}
	return ca.Issue(name)
}

var errClosed = errors.New("the lab is closed")

// Close removes the datastores' files.
func (s *Sites) Close() error {
	for _, v := range s.vcenters {
		v.mu.Lock()
		if v.model != nil {
			v.model.Remove()
		}
		v.broken = errClosed
		v.mu.Unlock()
	}
	return nil
}
