package release

import "testing"

func TestEveryPathKeepsASupportedPair(t *testing.T) {
	var pairs []Pair
	for _, talos := range All() {
		for _, kubernetes := range talos.KubernetesVersions() {
			pairs = append(pairs, Pair{"v" + talos.String() + ".3", kubernetes})
		}
	}
	for _, from := range pairs {
		for _, to := range pairs {
			hops, err := Path(from, to, func(t Talos) string { return "v" + t.String() + ".9" })
			if backwards := Minor(to.Talos) < Minor(from.Talos) || Minor(to.Kubernetes) < Minor(from.Kubernetes); backwards != (err != nil) {
				t.Fatalf("%v to %v: %v", from, to, err)
			} else if backwards {
				continue
			}
			at := from
			for _, hop := range hops {
				next := Pair(hop)
				if next.Talos == "" {
					next.Talos = at.Talos
				} else {
					next.Kubernetes = at.Kubernetes
				}
				running, _ := Find(next.Talos)
				if !running.Runs(next.Kubernetes) || Minor(next.Talos) > Minor(at.Talos)+1 || Minor(next.Kubernetes) > Minor(at.Kubernetes)+1 {
					t.Fatalf("%v to %v goes from %v to %v", from, to, at, next)
				}
				at = next
			}
			if at != to {
				t.Fatalf("%v to %v ends at %v", from, to, at)
			}
		}
	}
}
