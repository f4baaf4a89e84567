package node

import (
	"errors"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

type faults struct {
	// These last until they are cleared.
	installHangs, etcdNoStart, ntpBlocked, clockSkew, wrongUUID, rebootHangs, pdb *world.Switch
	// These strike once, as soon as they can.
	powerOff, powerOn, wipe, editConfig, loseBootstrapReply, loseApplyReply *world.Switch
}

func (f *Fleet) registerFaults() {
	r := f.world.Faults
	f.faults = faults{
		installHangs:       r.Switch("install-hangs", "[NODE]", "A node takes its config and never finishes installing"),
		etcdNoStart:        r.Switch("etcd-no-start", "[NODE]", "Bootstrap succeeds, but etcd cannot pull its image"),
		ntpBlocked:         r.Switch("ntp-blocked", "", "No time server answers but the router"),
		clockSkew:          r.Switch("clock-skew", "NODE", "The node's clock is 46 minutes ahead"),
		wrongUUID:          r.Switch("wrong-uuid", "[NODE]", "Another machine answers in maintenance mode at the node's address"),
		rebootHangs:        r.Switch("reboot-hangs", "NODE", "The node does not come back from a restart"),
		pdb:                r.Switch("pdb", "NODE", "The node runs the pod shop/db-0, which the budget shop/db protects"),
		powerOff:           r.Switch("power-off", "NODE", "The node loses power"),
		powerOn:            r.Switch("power-on", "NODE", "The node gets its power back"),
		wipe:               r.Switch("wipe-node", "NODE", "The node loses its config and data, and is back in maintenance mode"),
		editConfig:         r.Switch("edit-config", "NODE", "Someone else changes a sysctl in the node's config"),
		loseBootstrapReply: r.Switch("lose-bootstrap-reply", "", "The next bootstrap takes effect, but its reply is lost"),
		loseApplyReply:     r.Switch("lose-apply-reply", "", "The next config is applied, but the reply is lost"),
	}
	r.Register(world.Fault{Name: "vip-failover", Help: "Each VIP moves to the next control plane", Inject: func(string) (err error) {
		f.change(func() { err = f.failOverVIPs() })
		return errors.Join(err, f.await(f.world.Context(), func() bool { return len(f.errands) == 0 }))
	}})
	r.Watch(func() { f.change(func() {}) })
}

// suffers reports whether a fault names the machine, by its name on the
// platform or by its hostname.
func (m *Machine) suffers(fault *world.Switch) bool {
	return fault.On(m.hw.Name) || fault.On(m.hostname)
}

func (m *Machine) struckBy(fault *world.Switch) bool {
	return fault.Take(m.hw.Name) || fault.Take(m.hostname)
}

func (m *Machine) sufferFaults() {
	faults := m.fleet.faults
	if !m.everOn || m.destroyed {
		return
	}
	if m.struckBy(faults.powerOff) {
		m.unplug()
	}
	if m.struckBy(faults.powerOn) && m.phase == off {
		m.enter(firmware)
	}
	for _, disk := range m.disks {
		if disk.config == nil || !m.struckBy(faults.wipe) {
			continue
		}
		disk.config = nil
		disk.wipeEphemeral()
		if m.phase != off {
			m.unplug()
			m.enter(firmware)
		}
	}
	if m.phase == up && m.struckBy(faults.editConfig) {
		if err := m.sys.editSysctl(); err != nil {
			m.sys.kernel("[talos] apply config request failed: %v", err)
		}
	}
}

func (s *system) editSysctl() error {
	edited, err := s.config.PatchV1Alpha1(func(c *v1alpha1.Config) error {
		if c.MachineConfig.MachineSysctls == nil {
			c.MachineConfig.MachineSysctls = map[string]string{}
		}
		const key = "net.core.netdev_max_backlog"
		sysctls := c.MachineConfig.MachineSysctls
		sysctls[key] = "4" + sysctls[key] // differs from whatever was there
		return nil
	})
	if err != nil {
		return err
	}
	data, err := edited.EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
	if err != nil {
		return err
	}
	cfg, err := configloader.NewFromBytes(data)
	if err != nil {
		return err
	}
	s.disk.config = cfg
	s.configure(cfg)
	return nil
}

// impostor reports whether the wrong-uuid fault has another machine answer for this one.
func (s *system) impostor() bool {
	return s.machine.phase == maintenance && s.machine.suffers(s.fleet.faults.wrongUUID)
}
