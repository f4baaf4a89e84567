package workspace

import (
	"reflect"
	"testing"
)

func TestIntentsOfTheCluster(t *testing.T) {
	pins := Pins{Talos: "v1.12.6"}
	callOff := func(s *State) { s.CallOff(func(node string) bool { return node != "erased" }) }
	for name, c := range map[string]struct {
		from   State
		change func(*State)
		want   State
	}{
		"begin an apply": {State{}, func(s *State) { s.BeginApply(pins) }, State{Created: true, Unfinished: true, Pins: pins}},
		"later pins wait for their work": {
			State{Created: true}, func(s *State) { s.BeginApply(Pins{Talos: "v1.13.9", VIP: "a"}) }, State{Created: true, Unfinished: true, Pins: Pins{VIP: "a"}},
		},
		"begin a destroy": {State{}, func(s *State) { s.BeginDestroy(true) }, State{Created: true, Destroying: true, Purging: true}},
		"begin a restore": {State{}, func(s *State) { s.BeginRestore("b.age") }, State{Restoring: "b.age"}},
		"begin recovery":  {State{Restoring: "b.age"}, (*State).BeginRecovery, State{Restoring: "b.age", Recovering: true}},
		"reach a Talos":   {State{Pins: Pins{TalosIsDefault: true}}, func(s *State) { s.FinishTalosUpgrade("v1.12.6") }, State{Pins: pins}},
		"begin an upgrade": {
			State{}, func(s *State) { s.BeginKubernetesUpgrade("v1.35.2") }, State{StaleManifests: true, Pins: Pins{Kubernetes: "v1.35.2"}},
		},
		"end an upgrade": {State{StaleManifests: true}, (*State).FinishKubernetesUpgrade, State{}},
		"end an apply": {
			State{Unfinished: true, Restoring: "b.age", Recovering: true, StaleManifests: true}, func(s *State) { s.FinishApply(pins) },
			State{StaleManifests: true, Pins: pins},
		},
		"call off a replace, but not of a node that has left": {
			State{Unfinished: true, Nodes: map[string]Node{"a": {Replacing: true}, "b": {Replacing: true, Leaving: true}}}, callOff,
			State{Nodes: map[string]Node{"a": {}, "b": {Leaving: true}}},
		},
		"call off a destroy": {
			State{Destroying: true, Purging: true, Nodes: map[string]Node{"a": {Leaving: true}, "erased": {Leaving: true}}}, callOff,
			State{Nodes: map[string]Node{"a": {}, "erased": {Leaving: true}}},
		},
		"call off a restore": {
			State{Restoring: "b.age", Nodes: map[string]Node{"a": {Configured: true, Replacing: true, Leaving: true}}}, callOff,
			State{Nodes: map[string]Node{"a": {Configured: true, Joined: true}}},
		},
		"a later run ends the intents of an earlier one": {
			State{Destroying: true, Nodes: map[string]Node{"a": {Replacing: true, Leaving: true, Restarting: "boot"}}},
			func(s *State) { s.Follow(Record{Pins: pins, Unfinished: true}) },
			State{Created: true, Unfinished: true, Pins: pins, Nodes: map[string]Node{"a": {}}},
		},
		"forget a node": {
			State{Nodes: map[string]Node{"a": {Leaving: true}}}, func(s *State) { s.Forget("a", nil) }, State{Nodes: map[string]Node{}},
		},
		"intents end with their machine": {
			State{Nodes: map[string]Node{"a": {Replacing: true, Leaving: true, Cordoned: true}}}, func(s *State) { s.Forget("a", &Node{ID: 7}) },
			State{Nodes: map[string]Node{"a": {ID: 7}}},
		},
	} {
		if c.change(&c.from); !reflect.DeepEqual(c.from, c.want) {
			t.Errorf("%s: got %+v", name, c.from)
		}
	}
}

func TestIntentsOfANode(t *testing.T) {
	for name, c := range map[string]struct {
		from              Node
		change            func(*Node)
		want              Node
		mustGo, disturbed bool
	}{
		"replace":  {Node{}, func(n *Node) { n.SetReplacing(true) }, Node{Replacing: true}, true, false},
		"keep":     {Node{Replacing: true}, func(n *Node) { n.SetReplacing(false) }, Node{}, false, false},
		"leave":    {Node{Cordoned: true}, (*Node).BeginLeaving, Node{Cordoned: true, Leaving: true}, true, true},
		"drain":    {Node{}, (*Node).BeginDrain, Node{Cordoned: true}, false, true},
		"restart":  {Node{}, func(n *Node) { n.BeginRestart("boot") }, Node{Restarting: "boot"}, false, true},
		"change":   {Node{}, (*Node).BeginChange, Node{Changing: true}, false, true},
		"uncordon": {Node{Cordoned: true}, (*Node).FinishDrain, Node{}, false, false},
		"rejoin":   {Node{Cordoned: true, Changing: true, Restarting: "boot", Replacing: true}, (*Node).FinishRestart, Node{Replacing: true}, true, false},
	} {
		n := c.from
		if c.change(&n); !reflect.DeepEqual(n, c.want) || n.MustGo() != c.mustGo || n.IsDisturbed() != c.disturbed {
			t.Errorf("%s: got %+v", name, n)
		}
	}
}
