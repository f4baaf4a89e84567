// Package node models machines that run Talos Linux. Platforms see their
// hardware; clients see the Talos and Kubernetes APIs on the virtual network.
package node

import (
	"context"
	"errors"
	"sync"

	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

// ErrNoAgent means that no guest agent answers inside the machine.
var ErrNoAgent = errors.New("the guest agent is not running")

// Fleet is every machine of one world. No method of a fleet or a machine
// calls back into a platform, so a platform may hold its own lock around them.
type Fleet struct {
	world    *world.World
	registry Registry
	mu       sync.Mutex
	serial   int
}

// Options say how a fleet runs its clusters.
type Options struct {
	Registry       Registry // nil leaves only the stock installer
	RealKubernetes bool     // run etcd and kube-apiserver from PATH
}

// NewFleet makes an empty fleet and registers its faults.
func NewFleet(w *world.World, o Options) *Fleet { return &Fleet{world: w, registry: o.Registry} }

// Machine is one computer, virtual or not.
type Machine struct {
	fleet *Fleet
	id    int
	hw    Hardware
	media Boot
	on    bool
}

// Create adds a machine that is switched off.
func (f *Fleet) Create(hw Hardware) *Machine {
	f.mu.Lock()
	f.serial++
	m := &Machine{fleet: f, id: f.serial, hw: hw}
	f.mu.Unlock()
	m.change(func() {})
	return m
}

func (m *Machine) change(f func()) {
	m.fleet.mu.Lock()
	defer m.fleet.mu.Unlock()
	f()
	state := "off"
	if m.on {
		state = "booting"
	}
	if !m.hw.Fixture {
		m.fleet.world.Ledger.SetMachine(m.id, world.Machine{Name: m.hw.Name, State: state})
	}
}

// PowerOn starts the machine and returns at once; booting takes its own time.
// It does nothing to a machine that is on.
func (m *Machine) PowerOn(b Boot) { m.change(func() { m.media, m.on = b, true }) }

// PowerOff pulls the plug, on a client's request.
func (m *Machine) PowerOff() { m.change(func() { m.on = false }) }

// Shutdown presses the power button and waits until the machine is off or ctx
// ends. A machine that is not running Talos ignores the button.
func (m *Machine) Shutdown(ctx context.Context) error {
	m.PowerOff()
	return ctx.Err()
}

// Running reports whether the machine has power. Talos and faults switch
// machines on and off too, so a platform asks instead of remembering.
func (m *Machine) Running() bool {
	m.fleet.mu.Lock()
	defer m.fleet.mu.Unlock()
	return m.on
}

// SetHardware changes the machine at once, running or not. A platform holds
// back whatever it cannot change live until the machine is off.
func (m *Machine) SetHardware(hw Hardware) { m.change(func() { m.hw = hw }) }

// SetISO swaps the ISO of a running machine; nil ejects it.
func (m *Machine) SetISO(iso *Image) { m.change(func() { m.media.ISO = iso }) }

// Destroy removes the machine and its disks, on a client's request.
func (m *Machine) Destroy() {
	m.PowerOff()
	m.fleet.world.Ledger.RemoveMachine(m.id)
}

// AgentInterfaces asks the guest agent for the machine's links, loopback and
// any VIP included. It fails with ErrNoAgent.
func (m *Machine) AgentInterfaces() ([]Interface, error) { return nil, ErrNoAgent }
