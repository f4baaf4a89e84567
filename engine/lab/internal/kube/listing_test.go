package kube

import (
	"fmt"
	"testing"

	core "k8s.io/api/core/v1"
)

func TestListingFollowsTheStore(t *testing.T) {
	s, l := newStore(false), newListings().nodes
	put := func(name, label string) {
		o := blank(core.SchemeGroupVersion.WithKind("Node"))
		o.SetName(name)
		o.SetLabels(map[string]string{"v": label})
		s.set(key{resource: "nodes", name: name}, o)
	}
	expect := func(want string) {
		t.Helper()
		if err := l.follow(s); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, node := range l.items {
			got = append(got, node.Name+node.Labels["v"])
		}
		if fmt.Sprint(got) != want {
			t.Fatalf("got %v, want %s", got, want)
		}
	}
	put("c", "1")
	put("a", "1")
	expect("[a1 c1]")

	untouched := l.items[0]
	put("b", "1")
	put("b", "2")
	s.set(key{resource: "nodes", name: "c"}, nil)
	expect("[a1 b2]")
	if l.items[0] != untouched {
		t.Error("a node that did not change was decoded again")
	}

	s.set(key{resource: "nodes", name: "a"}, nil)
	for range 2 * historyLength {
		put("d", "1")
	}
	expect("[b2 d1]")
}
