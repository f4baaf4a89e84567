package release

import (
	"fmt"
	"slices"
)

// Pair is the versions that a cluster runs.
type Pair struct{ Talos, Kubernetes string }

// Hop is one upgrade of the whole cluster. Exactly one field is set.
type Hop Pair

func (h Hop) String() string {
	if h.Talos != "" {
		return "Talos " + h.Talos
	}
	return "Kubernetes " + h.Kubernetes
}

// Path lists the hops between two pairs. Each moves by one minor at most, and
// leaves a pair that Talos supports. Talos goes first where it can. Newest gives
// the release of a Talos minor to pass through.
func Path(from, to Pair, newest func(Talos) string) (hops []Hop, _ error) {
	if Minor(to.Talos) < Minor(from.Talos) || Minor(to.Kubernetes) < Minor(from.Kubernetes) {
		return nil, fmt.Errorf("there is no way back from Talos %s with Kubernetes %s to an older minor", from.Talos, from.Kubernetes)
	}
	for at := from; at != to; {
		running, err := Find(at.Talos)
		if err != nil {
			return nil, err
		}
		talos, kubernetes := to.Talos, to.Kubernetes
		next, err := Find(fmt.Sprintf("v1.%d", min(running.Minor+1, Minor(to.Talos))))
		if err != nil {
			return nil, err
		}
		if next.Minor < Minor(to.Talos) {
			talos = newest(next)
		}
		if Minor(at.Kubernetes)+1 < Minor(to.Kubernetes) {
			known := running.KubernetesVersions()
			if i := slices.IndexFunc(known, func(v string) bool { return Minor(v) == Minor(at.Kubernetes)+1 }); i >= 0 {
				kubernetes = known[i]
			}
		}
		switch {
		case at.Talos != to.Talos && next.Runs(at.Kubernetes):
			hops, at.Talos = append(hops, Hop{Talos: talos}), talos
		case at.Kubernetes != to.Kubernetes && running.Runs(kubernetes) && Minor(kubernetes) <= Minor(at.Kubernetes)+1:
			hops, at.Kubernetes = append(hops, Hop{Kubernetes: kubernetes}), kubernetes
		default:
			return nil, fmt.Errorf("no supported upgrade leads on from Talos %s with Kubernetes %s", at.Talos, at.Kubernetes)
		}
	}
	return hops, nil
}
