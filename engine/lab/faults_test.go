package lab

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
)

func TestFaultsBeforeTheClusterIsUp(t *testing.T) {
	r := newRack(t, Options{Faults: []string{"install-hangs=node-1", "ntp-blocked", "etcd-no-start", "lose-apply-reply", "lose-bootstrap-reply"}})
	r.fault("power-off", "metal-1") // it has had no time since
	r.fault("power-on", "metal-1")
	r.refused(errOf(r.apply(r.waiting(1), applyAuto, r.config(1))), codes.Unavailable, "EOF")
	r.same(r.knock("192.0.2.11:50000"), "502 connection refused")
	r.fault("clear", "install-hangs")

	r.refused(r.bootstrap(1), codes.FailedPrecondition, "time is not in sync yet")
	r.ok(errOf(r.apply(r.node(1), applyNoReboot, r.config(1, "machine: {time: {servers: [192.0.2.1]}}"))))
	r.refused(r.bootstrap(1), codes.Unavailable, "EOF")
	r.same(r.service(1, "etcd").State, "Failed")
	r.fault("clear", "")
	r.same(r.members(1), "[node-1]")
	r.same(r.lab.Report().Bootstraps, 1)
	r.violations()
}

func TestFaultsOfARunningNode(t *testing.T) {
	r := newRack(t, Options{})
	r.build(1, 4)
	r.fault("edit-config", "node-4")
	r.contains(r.liveConfig(4), "netdev_max_backlog")

	r.fault("clock-skew", "node-4")
	r.same(time.Until(r.handshake("192.0.2.14").PeerCertificates[0].NotBefore) > 30*time.Minute, true)
	r.refused(errOf(r.node(4).Version(r.ctx)), codes.Unavailable, "not yet valid")
	r.fault("clear", "")

	r.fault("reboot-hangs", "node-4")
	r.ok(r.node(4).Reboot(r.ctx))
	r.same(r.knock("192.0.2.14:50000"), "504 no route to host")
	r.fault("clear", "")
	r.same(r.status(r.node(4)).Stage, "running")

	r.fault("wipe-node", "node-4")
	r.same(r.status(r.waiting(4)).Stage, "maintenance")
	r.violations()
}

func TestSecretsForAnImpostorAreAViolation(t *testing.T) {
	r := newRack(t, Options{})
	before := r.uuid(r.waiting(1))
	r.fault("wrong-uuid", "metal-1")
	r.same(r.uuid(r.waiting(1)) != before, true)
	r.install(1)
	r.violations("secrets sent to the wrong machine")
}
