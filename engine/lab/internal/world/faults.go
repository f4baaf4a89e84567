package world

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Fault is one thing that can be made to go wrong.
type Fault struct {
	Name string
	// Arg names the argument: "NODE" if it is required, "[NODE]" if it is
	// optional, "" if there is none. Inject enforces this.
	Arg    string
	Help   string
	Inject func(arg string) error
	Clear  func() // lifts the fault; nil if it leaves nothing to lift
}

// Faults is the registry of faults. It starts with `clear [NAME]`.
type Faults struct {
	mu       sync.Mutex
	byName   map[string]Fault
	watchers []func()
}

// newFaults makes a registry.
func newFaults() *Faults {
	f := &Faults{byName: map[string]Fault{}}
	f.Register(Fault{Name: "clear", Arg: "[NAME]", Help: "Lift one fault, or all of them", Inject: f.clear})
	return f
}

// Register adds a fault. Several models may each have their own of one name:
// an injection then goes to all those that its argument, or lack of one, fits.
func (f *Faults) Register(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier, ok := f.byName[fault.Name]; ok {
		fault = combine(earlier, fault)
	}
	f.byName[fault.Name] = fault
}

func (f Fault) fits(arg string) bool {
	return strings.HasPrefix(f.Arg, "[") || (f.Arg == "") == (arg == "")
}

// ErrNoSuchMachine says that a fault's machine is not this model's. It is no error if another model has it.
var ErrNoSuchMachine = errors.New("no VM or server is named")

func combine(a, b Fault) Fault {
	both := Fault{Name: a.Name, Arg: a.Arg, Help: a.Help + ". " + b.Help}
	if a.Arg != b.Arg {
		both.Arg = "[" + strings.Trim(cmp.Or(a.Arg, b.Arg), "[]") + "]"
	}
	both.Inject = func(arg string) (err error) {
		var elsewhere error
		found := false
		for _, part := range []Fault{a, b} {
			if !part.fits(arg) {
				continue
			}
			if outcome := part.Inject(arg); errors.Is(outcome, ErrNoSuchMachine) {
				elsewhere = outcome
			} else {
				found, err = true, errors.Join(err, outcome)
			}
		}
		if !found {
			return elsewhere
		}
		return err
	}
	both.Clear = func() {
		for _, part := range []Fault{a, b} {
			if part.Clear != nil {
				part.Clear()
			}
		}
	}
	return both
}

// Watch has changed called after every injection, `clear` included.
func (f *Faults) Watch(changed func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watchers = append(f.watchers, changed)
}

// List returns the faults by name.
func (f *Faults) List() []Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.byName), func(a, b Fault) int { return strings.Compare(a.Name, b.Name) })
}

func (f *Faults) find(name string) (Fault, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fault, ok := f.byName[name]
	if !ok {
		return fault, fmt.Errorf("no fault is named %q; there are: %s", name, strings.Join(slices.Sorted(maps.Keys(f.byName)), ", "))
	}
	return fault, nil
}

// Inject sets off a fault.
func (f *Faults) Inject(name, arg string) error {
	fault, err := f.find(name)
	switch {
	case err != nil:
		return err
	case fault.Arg == "" && arg != "":
		return fmt.Errorf("fault %s takes no argument", name)
	case !fault.fits(arg):
		return fmt.Errorf("fault %s needs an argument: %s", name, fault.Arg)
	}
	if err := fault.Inject(arg); err != nil {
		return fmt.Errorf("fault %s: %w", name, err)
	}
	f.mu.Lock()
	watchers := slices.Clone(f.watchers)
	f.mu.Unlock()
	for _, changed := range watchers {
		changed()
	}
	return nil
}

// InjectAll sets off faults written as NAME or NAME=ARG.
func (f *Faults) InjectAll(faults []string) error {
	for _, text := range faults {
		name, arg, _ := strings.Cut(text, "=")
		if err := f.Inject(name, arg); err != nil {
			return err
		}
	}
	return nil
}

func (f *Faults) clear(name string) error {
	if name != "" {
		if _, err := f.find(name); err != nil {
			return err
		}
	}
	for _, fault := range f.List() {
		if fault.Clear != nil && (name == "" || name == fault.Name) {
			fault.Clear()
		}
	}
	return nil
}

// Switch is a fault that a model asks about when the moment comes. Injected
// with an argument it concerns that subject, and without one every subject.
type Switch struct {
	mu       sync.Mutex
	subjects map[string]bool
}

// Switch registers a fault that injection turns on and `clear` turns off.
func (f *Faults) Switch(name, arg, help string) *Switch {
	s := &Switch{subjects: map[string]bool{}}
	f.Register(Fault{Name: name, Arg: arg, Help: help,
		Inject: func(subject string) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.subjects[subject] = true
			return nil
		},
		Clear: func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			clear(s.subjects)
		},
	})
	return s
}

// On reports whether the fault concerns subject. Use it for a lasting fault.
func (s *Switch) On(subject string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subjects[subject] || s.subjects[""]
}

// Take is On for a fault that strikes once: it also turns the fault off.
func (s *Switch) Take(subject string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range []string{subject, ""} {
		if s.subjects[key] {
			delete(s.subjects, key)
			return true
		}
	}
	return false
}
