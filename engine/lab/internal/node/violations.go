package node

import "slices"

// bootstrap is the first bootstrap of a set of secrets. It is remembered for
// as long as any machine is configured with them.
type bootstrap struct {
	machine   *Machine
	clusterCA string // workers have this one, and not etcd's
	formed    bool   // etcd went on to start
}

func clusterCA(c *contents) string {
	if c.config == nil || c.config.Cluster().IssuingCA() == nil {
		return ""
	}
	return string(c.config.Cluster().IssuingCA().Crt)
}

// bootstrap tells etcd to start as a cluster of its own.
func (s *system) bootstrap() {
	if s.etcd.bootstrap {
		return
	}
	s.etcd.bootstrap, s.etcd.left = true, false
	f, ca := s.fleet, etcdCA(s.config)
	f.world.Ledger.Bootstrap()
	switch first := f.bootstraps[ca]; {
	case first == nil:
		f.bootstraps[ca] = &bootstrap{machine: s.machine, clusterCA: clusterCA(s.disk)}
	case first.formed || first.machine != s.machine:
		f.world.Ledger.Violation("second bootstrap: %s after %s", s.machine.hw.Name, first.machine.hw.Name)
	}
}

// disturb is called just before a client's action takes a machine down.
func (m *Machine) disturb(action string) {
	if m.sys == nil || m.sys.member() == nil {
		return
	}
	me := m.sys.member()
	c := me.cluster
	all, connected := c.voters()
	if me.learner || !me.connected() || all == 1 {
		return
	}
	c.checkOthersUndisturbed(me, action)
	if connected == quorum(all) {
		c.violation("etcd quorum lost: %s %s left %d of %d voters", action, m.hw.Name, connected-1, all)
	}
	me.disturbed = true
}

func (c *etcdCluster) checkOthersUndisturbed(me *member, action string) {
	if i := slices.IndexFunc(c.members, func(o *member) bool { return o != me && o.disturbed }); i >= 0 {
		c.violation("two control planes disturbed at once: %s %s while %s was down", action, me.machine.hw.Name, c.members[i].machine.hw.Name)
	}
}

func (c *etcdCluster) violation(format string, args ...any) {
	c.withdrawals = append(c.withdrawals, c.fleet.world.Ledger.Violation(format, args...))
}

// forgetLostClusters drops the clusters of which no member's data is left.
// Whatever took their quorum was then part of tearing them down.
func (f *Fleet) forgetLostClusters() {
	f.clusters = slices.DeleteFunc(f.clusters, func(c *etcdCluster) bool {
		if slices.ContainsFunc(c.members, (*member).hasData) {
			return false
		}
		for _, withdraw := range c.withdrawals {
			withdraw()
		}
		c.kube.Stop()
		return true
	})
	inUse := map[string]bool{}
	for _, m := range f.machines {
		for _, disk := range m.disks {
			inUse[clusterCA(disk)] = true
		}
	}
	for ca, b := range f.bootstraps {
		if !inUse[b.clusterCA] {
			delete(f.bootstraps, ca)
		}
	}
}
