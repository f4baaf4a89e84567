package step

// Ref stands for a step in a List. The zero one stands for none.
type Ref int

// List builds a program's steps.
type List struct {
	Steps []Step
	last  map[string]Ref
}

// Add appends a step. It runs after its node's previous step, and after the given ones.
func (l *List) Add(s Step, after ...Ref) Ref {
	for _, need := range append([]Ref{l.last[s.Node]}, after...) {
		if need != 0 {
			s.Needs = append(s.Needs, int(need)-1)
		}
	}
	l.Steps = append(l.Steps, s)
	added := Ref(len(l.Steps))
	if l.last == nil {
		l.last = map[string]Ref{}
	}
	if s.Node != "" {
		l.last[s.Node] = added
	}
	return added
}

// All returns every step so far.
func (l *List) All() []Ref {
	all := make([]Ref, len(l.Steps))
	for i := range all {
		all[i] = Ref(i + 1)
	}
	return all
}
