package lab

import (
	"slices"
	"testing"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc/codes"
)

func TestBootstrapMakesAHealthyCluster(t *testing.T) {
	r := newRack(t, Options{})
	r.install(1, 2, 3, 4)
	r.same(r.knock(rackVIP+":6443"), "504 no route to host")
	r.refused(r.bootstrap(4), codes.FailedPrecondition, "control plane node")
	r.ok(r.bootstrap(1))
	r.refused(r.bootstrap(2), codes.AlreadyExists, "etcd data directory is not empty")
	r.same(r.members(2), "[node-1 node-2 node-3]")
	for n := 1; n <= 4; n++ {
		r.same(r.status(r.node(n)), "{running {true []}}")
	}
	report := r.lab.Report()
	r.same([]int{report.Bootstraps, report.EtcdClusters}, "[1 1]")
	r.violations()
}

func TestTimesAreKeptAtSpeed(t *testing.T) {
	r := newRack(t, Options{Speed: 200})
	r.install(1, 2, 3)
	for _, address := range []string{"192.0.2.11", "192.0.2.12", "192.0.2.13"} {
		r.until(address+" to install", func() bool { return r.knock(address+":50000") == "open" })
	}
	r.until("bootstrap to be available", func() bool { return r.bootstrap(1) == nil })
	for n := 1; n <= 3; n++ {
		c := r.node(n)
		r.until("the node to be ready", func() bool { return r.status(c).Status.Ready })
	}
	r.same(r.members(1), "[node-1 node-2 node-3]")
	r.violations()
}

func TestSecondBootstrapSplitsEtcd(t *testing.T) {
	r := newRack(t, Options{})
	r.build(1)
	r.fault("power-off", "node-1")
	r.build(2)
	r.same(r.lab.Report().EtcdClusters, 2)
	r.violations("second bootstrap: metal-2 after metal-1")
}

func TestVIPMoves(t *testing.T) {
	r := newRack(t, Options{})
	r.build(1, 2, 3)
	r.same(r.holderOf(rackVIP), "node-1")
	r.fault("vip-failover", "")
	r.same(r.holderOf(rackVIP), "node-2")
	r.fault("power-off", "node-2")
	r.same(r.holderOf(rackVIP), "node-1")
	r.fault("power-off", "node-3")
	r.same(r.knock(rackVIP+":6443"), "504 no route to host")
	r.fault("power-on", "node-2")
	r.same(r.knock(rackVIP+":6443"), "open")
	r.violations()
}

func TestMembership(t *testing.T) {
	r := newRack(t, Options{})
	r.build(1, 2, 3)
	forfeit := func(n int) string {
		return sure(r.node(n).EtcdForfeitLeadership(r.ctx, &machineapi.EtcdForfeitLeadershipRequest{})).Messages[0].Member
	}
	leave := func(n int) error { return r.node(n).EtcdLeaveCluster(r.ctx, &machineapi.EtcdLeaveClusterRequest{}) }
	r.same([]string{forfeit(3), forfeit(1)}, "[ node-2]")

	dead := &machineapi.EtcdRemoveMemberByIDRequest{MemberId: r.memberID(3)}
	r.fault("power-off", "node-3")
	r.refused(leave(2), codes.Unknown, "unhealthy cluster")
	r.ok(r.node(1).EtcdRemoveMemberByID(r.ctx, dead))
	r.refused(r.node(1).EtcdRemoveMemberByID(r.ctx, dead), codes.NotFound, "member not found")
	r.fault("power-on", "node-3")
	r.same(r.service(3, "etcd").State, "Waiting")

	r.ok(leave(2))
	r.same(r.members(1), "[node-1]")
	r.refused(leave(1), codes.Unknown, "not enough started members")
	r.ok(r.node(2).Reboot(r.ctx))
	r.same(r.members(1), "[node-1 node-2]")
	r.violations()
}

func TestQuorumLostByAClientIsAViolation(t *testing.T) {
	r := newRack(t, Options{})
	r.build(1, 2, 3)
	r.fault("power-off", "node-3")
	r.ok(r.node(2).Shutdown(r.ctx))
	r.violations("etcd quorum lost: shutting down metal-2")
	r.refused(errOf(r.node(1).EtcdMemberList(r.ctx, &machineapi.EtcdMemberListRequest{})), codes.Unknown, "request timed out")
	r.same(slices.Contains(sure(r.node(1).EtcdStatus(r.ctx)).Messages[0].MemberStatus.Errors, "etcdserver: no leader"), true)
	r.same(r.service(1, "etcd").Health.Healthy, false)
}

func TestOneLearnerAtATime(t *testing.T) {
	r := newRack(t, Options{Faults: []string{"etcd-learner=node-2"}})
	r.build(1, 2, 3)
	r.same(r.members(1), "[node-1 node-2?]")
	r.contains(r.dmesg(r.node(3)), "too many learner members")
	r.fault("clear", "")
	r.same(r.members(1), "[node-1 node-2 node-3]")
}
