package node

import (
	"net/netip"
	"slices"
	"time"
)

// change makes an edit, and lets the whole fleet settle.
func (f *Fleet) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now = time.Now()
	edit()
	f.settle()
}

// change is the fleet's, for an edit that begins at this machine. If no other
// depends on it, before or after, it settles alone: a worker then costs the same
// in a fleet of any size.
func (m *Machine) change(edit func()) {
	f := m.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now = time.Now()
	alone := !m.mattersToOthers()
	edit()
	for f.moved = true; alone && f.moved; alone = !m.mattersToOthers() {
		f.moved = false
		m.advance()
	}
	if alone {
		f.publish(m)
	} else {
		f.settle()
	}
}

// mattersToOthers reports whether the steps of another machine, or of etcd, may
// depend on this one. They ask only about control planes, and about who answers
// at a control plane's addresses.
func (m *Machine) mattersToOthers() bool {
	for _, disk := range m.disks {
		if disk.member != nil {
			return true
		}
	}
	return m.sys != nil && (m.sys.controlPlane() ||
		slices.ContainsFunc(m.sys.reachableAt(), func(a netip.Addr) bool { return slices.Contains(m.fleet.controlPlaneAddresses, a) }))
}

func (f *Fleet) settle() {
	for f.moved = true; f.moved; {
		f.moved, f.next = false, time.Time{}
		for _, m := range f.machines {
			m.advance()
		}
		for _, c := range f.clusters {
			c.advance()
		}
	}
	f.controlPlaneAddresses = nil
	for _, m := range f.machines {
		if m.sys != nil && m.sys.controlPlane() {
			f.controlPlaneAddresses = append(f.controlPlaneAddresses, m.sys.reachableAt()...)
		}
	}
	f.forgetLostClusters()
	f.publish(f.machines...)
}

// publish ends a settling in which these machines took part.
func (f *Fleet) publish(settled ...*Machine) {
	for _, m := range settled {
		m.publish()
	}
	f.machines = slices.DeleteFunc(f.machines, func(m *Machine) bool { return m.destroyed })
	f.forgetUnusedSecrets()
	for _, m := range f.machines {
		if m.sys != nil && m.sys.membersWatched {
			m.sys.publishMembers()
		}
	}
	for _, c := range f.clusters {
		c.publish()
	}
	f.world.Ledger.SetEtcdClusters(len(f.clusters))
	if !f.next.IsZero() {
		f.alarm.Reset(time.Until(f.next))
	}
	close(f.settled)
	f.settled = make(chan struct{})
}

// set changes a value that other steps depend on.
func set[T comparable](f *Fleet, field *T, value T) {
	if *field != value {
		*field, f.moved = value, true
	}
}

// reached reports whether t has come, and otherwise has the fleet settle then.
func (f *Fleet) reached(t time.Time) bool {
	if !f.now.Before(t) {
		return true
	}
	if f.next.IsZero() || t.Before(f.next) {
		f.next = t
	}
	return false
}

// held reports whether a condition has been true for d of simulated time,
// keeping in since when it began.
func (f *Fleet) held(since *time.Time, condition bool, d time.Duration) bool {
	if !condition {
		*since = time.Time{}
		return false
	}
	if since.IsZero() {
		*since = f.now
	}
	return f.reached(since.Add(f.world.Clock.Scale(d)))
}
