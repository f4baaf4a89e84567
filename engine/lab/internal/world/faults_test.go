package world

import (
	"fmt"
	"testing"
)

func TestFaultsOfOneNameAreAllKept(t *testing.T) {
	f := newFaults()
	first, second, named := f.Switch("rain", "", "Here"), f.Switch("rain", "", "There"), f.Switch("rain", "NODE", "On a node")
	for _, step := range []struct{ fault, want string }{
		{"rain=a", "false false true"}, {"clear=rain", "false false false"}, {"rain", "true true false"},
	} {
		if err := f.InjectAll([]string{step.fault}); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(first.On("a"), second.On("a"), named.On("a")); got != step.want {
			t.Errorf("after %s: got %s, want %s", step.fault, got, step.want)
		}
	}
	if got := f.List()[1]; got.Arg != "[NODE]" || got.Help != "Here. There. On a node" {
		t.Errorf("listed as %+v", got)
	}
}
