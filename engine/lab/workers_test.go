package lab

import (
	"testing"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
)

// A worker's changes settle without the rest of the fleet. These are the ways
// in which they must reach it all the same.

func TestAWorkerHidesTheControlPlaneWhoseAddressItHolds(t *testing.T) {
	r := newRack(t, Options{})
	r.build(1)
	sure(r.apply(r.waiting(4), applyAuto, r.generate(machine.TypeWorker,
		"apiVersion: v1alpha1\nkind: LinkConfig\nname: enp1s0\naddresses: [{address: 192.0.2.12/24}]\nroutes: [{gateway: 192.0.2.1}]\n")))
	r.install(2)
	r.same(r.members(1), "[node-1 node-2?]")
	r.ok(r.trusted("192.0.2.12").Shutdown(r.ctx))
	r.same(r.members(1), "[node-1 node-2]")
}

func TestOthersSeeAWorkerComeAndGo(t *testing.T) {
	r := newRack(t, Options{})
	k := r.build(1, 2)
	events := make(chan state.Event, 8)
	r.ok(r.node(1).COSI.WatchKind(r.ctx, cluster.NewMember(cluster.NamespaceName, "").Metadata(), events, state.WithBootstrapContents(true)))
	next := func(want state.EventType) (id string) {
		for r.ctx.Err() == nil {
			select {
			case e := <-events:
				if e.Type == want {
					return e.Resource.Metadata().ID()
				}
			case <-r.ctx.Done():
			}
		}
		return "no event"
	}
	next(state.Bootstrapped)
	seen := func() []any { return []any{len(resourcesOf[*cluster.Member](r, r.node(2))), r.readyNodes(k)} }
	r.same(seen(), "[2 [node-1 node-2]]")

	r.install(4)
	r.same(next(state.Created), "node-4")
	r.same(seen(), "[3 [node-1 node-2 node-4]]")

	r.ok(r.node(4).Shutdown(r.ctx))
	r.same(next(state.Destroyed), "node-4")
	r.same(seen(), "[2 [node-1 node-2]]")
}
