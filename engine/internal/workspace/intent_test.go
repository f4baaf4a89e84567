package workspace

import (
	"reflect"
	"testing"
)

func TestIntentsOfTheCluster(t *testing.T) {
	pins := Pins{Talos: "v1.12.6"}
	for name, c := range map[string]struct {
		from   State
		change func(*State)
		want   State
	}{
		"begin an apply":   {State{}, func(s *State) { s.BeginApply(pins) }, State{Created: true, Unfinished: true, Pins: pins}},
		"begin a destroy":  {State{Unfinished: true}, (*State).BeginDestroy, State{Created: true, Unfinished: true, Destroying: true}},
		"begin a restore":  {State{}, func(s *State) { s.BeginRestore("b.age") }, State{Restoring: "b.age"}},
		"begin recovery":   {State{Restoring: "b.age"}, (*State).BeginRecovery, State{Restoring: "b.age", Recovering: true}},
		"begin an upgrade": {State{}, (*State).BeginKubernetesUpgrade, State{StaleManifests: true}},
		"end an upgrade":   {State{StaleManifests: true}, (*State).FinishKubernetesUpgrade, State{}},
		"end an apply": {
			State{Created: true, Unfinished: true, Restoring: "b.age", Recovering: true, StaleManifests: true}, (*State).FinishApply,
			State{Created: true, StaleManifests: true},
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
		"replace": {Node{}, func(n *Node) { n.SetReplacing(true) }, Node{Replacing: true}, true, false},
		"keep":    {Node{Replacing: true}, func(n *Node) { n.SetReplacing(false) }, Node{}, false, false},
		"leave":   {Node{Cordoned: true}, (*Node).BeginLeaving, Node{Cordoned: true, Leaving: true}, true, true},
		"drain":   {Node{}, (*Node).BeginDrain, Node{Cordoned: true}, false, true},
		"restart": {Node{}, func(n *Node) { n.BeginRestart("boot") }, Node{Restarting: "boot"}, false, true},
		"rejoin":  {Node{Cordoned: true, Restarting: "boot", Replacing: true}, (*Node).FinishRestart, Node{Replacing: true}, true, false},
	} {
		n := c.from
		if c.change(&n); !reflect.DeepEqual(n, c.want) || n.MustGo() != c.mustGo || n.IsDisturbed() != c.disturbed {
			t.Errorf("%s: got %+v", name, n)
		}
	}
}
