package lab

import (
	"testing"
	"time"

	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/protobuf/types/known/durationpb"
	coordination "k8s.io/api/coordination/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestANodeThatATrialCutsOffComesBack(t *testing.T) {
	r := newRack(t, Options{})
	r.build(1, 4)
	const (
		document = "apiVersion: v1alpha1\nkind: "
		block    = document + "NetworkDefaultActionConfig\ningress: block\n"
		noLink   = document + "LinkConfig\nname: enp1s0\naddresses: [{address: 192.0.2.14/24, $patch: delete}]\n"
		api      = "192.0.2.14:50000"
	)
	rule := func(subnet string) string {
		return document + "NetworkRuleConfig\nname: apid\nportSelector: {ports: [50000], protocol: tcp}\ningress: [{subnet: " + subnet + "}]\n"
	}
	vlan := document + "VLANConfig\nname: enp1s0.7\nvlanID: 7\nparent: enp1s0\naddresses: [{address: 192.0.2.14/24}]\n"
	for name, patches := range map[string][]string{
		"a default that blocks": {block},
		"a rule for others":     {rule("198.51.100.0/24")},
		"a wrong address":       {noLink, document + "LinkConfig\nname: enp1s0\naddresses: [{address: 198.51.100.14/24}]\n"},
		"a wrong VLAN":          {noLink, vlan},
	} {
		_, _ = r.node(4).ApplyConfiguration(r.ctx, &machineapi.ApplyConfigurationRequest{ // the reply may be cut off too
			Data: r.config(4, patches...), Mode: applyTry, TryModeTimeout: durationpb.New(time.Second),
		})
		if r.knock(api) == "open" {
			t.Errorf("%s does not cut the node off", name)
		}
		r.until("the trial of "+name+" to end", func() bool { return r.knock(api) == "open" })
	}
	r.ok(errOf(r.apply(r.node(4), applyNoReboot, r.config(4, block, rule("192.0.2.0/24")))))
	r.same(r.knock(api), "open")
}

func TestAStaleWriteConflicts(t *testing.T) {
	r := newRack(t, Options{})
	k := r.build(1)
	meta := metav1.ObjectMeta{Name: "a"}
	leases, maps := k.CoordinationV1().Leases("default"), k.CoreV1().ConfigMaps("default")

	lease := sure(leases.Create(r.ctx, &coordination.Lease{ObjectMeta: meta}, metav1.CreateOptions{}))
	lease.Spec.HolderIdentity = new("me")
	r.ok(errOf(leases.Update(r.ctx, lease, metav1.UpdateOptions{})))
	r.same(apierrors.IsConflict(errOf(leases.Update(r.ctx, lease, metav1.UpdateOptions{}))), true)
	r.same(apierrors.IsConflict(leases.Delete(r.ctx, "a", *metav1.NewRVDeletionPrecondition(lease.ResourceVersion))), true)

	record := sure(maps.Create(r.ctx, &core.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{}))
	record.Data = map[string]string{"serial": "1"}
	r.ok(errOf(maps.Update(r.ctx, record, metav1.UpdateOptions{})))
	r.same(apierrors.IsConflict(errOf(maps.Update(r.ctx, record, metav1.UpdateOptions{}))), true)
}
