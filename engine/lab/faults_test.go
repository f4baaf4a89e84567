package lab

import (
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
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

func TestAFaultForNoMachineIsRefused(t *testing.T) {
	r := newRack(t, Options{})
	r.contains(r.lab.Fault("power-off", "cp-9").Error(), `no machine is named "cp-9"; there are: metal-1`)
}

func TestSwappedDisks(t *testing.T) {
	r := newRack(t, Options{Faults: []string{"swap-disks=192.0.2.101", "swap-disks=metal-2"}})
	sure(r.apply(r.waiting(1), applyAuto, r.config(1, "machine: {install: {diskSelector: {serial: LABNVME0001}}}")))
	r.same(sure(safe.StateGetByID[*block.SystemDisk](r.ctx, r.node(1).COSI, block.SystemDiskID)).TypedSpec().DevPath, "/dev/nvme1n1")
	r.violations()
	r.install(2)
	r.violations("installed over a boot stick or a disk of data: metal-2")
}

func TestForeignCluster(t *testing.T) {
	r := newRack(t, Options{Faults: []string{"foreign-cluster=metal-1"}})
	r.refused(errOf(r.trusted("192.0.2.101").Version(r.ctx)), codes.Unavailable, "unknown authority")
	r.refused(errOf(r.apply(r.waiting(1), applyAuto, r.config(1))), codes.Unavailable, "")
	r.fault("wipe-node", "metal-1")
	r.same(r.status(r.waiting(1)).Stage, "maintenance")
}

func TestSwappedMachine(t *testing.T) {
	r := newRack(t, Options{})
	r.install(1)
	own := r.uuid(r.node(1))
	r.fault("swap-machine", "node-1")
	stranger := r.insecure("192.0.2.11")
	r.same([]any{r.uuid(stranger) != own, r.status(stranger).Stage}, "[true maintenance]")
	sure(r.apply(stranger, applyAuto, r.config(1)))
	r.violations("secrets sent to the wrong machine at the address of metal-1")
	r.fault("clear", "")
	r.same(r.uuid(r.node(1)), own)
}
