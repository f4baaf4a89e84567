package platformtest

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/plan"
	"github.com/talwiz/talwiz/engine/spec"
)

// Suite is what the conformance tests need to know of a platform.
type Suite struct {
	Kind platform.Kind
	Lab  lab.Options
	// Spec is a small cluster.yaml, with every static address written out.
	Spec string
	// Grow makes a machine larger. Where it is nil, the driver must offer no such change.
	Grow func(*spec.Cluster)
}

// Run runs the suite, each test in a lab of its own. A driver's Observe must
// list resources after those they need, as a destroy deletes from the end.
func (s Suite) Run(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"Design": s.design, "EnsureTwice": s.ensureTwice, "Grow": s.grow, "Restart": s.restart, "Replace": s.replace,
		"DeleteTwice": s.deleteTwice, "AnotherOwner": s.anotherOwner, "LostState": s.lostState,
		"Mishaps": s.mishaps, "Namesake": s.namesake,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (s Suite) start(t *testing.T) *Rig { return Start(t, s.Kind, s.Lab, s.Spec) }

// writes counts the changing calls that work makes.
func (r *Rig) writes(work func()) int {
	before := r.Lab.Report().Writes
	work()
	return r.Lab.Report().Writes - before
}

func (s Suite) design(t *testing.T) {
	r := s.start(t)
	run := r.Plan()
	inventory, err := run.Driver.Discover(t.Context())
	r.Must(err)
	r.Must(inventory.Problems.Err())
	r.Must(run.Findings.Problems.Err())
	if len(run.Observed) > 0 || len(run.Findings.Passed) == 0 {
		t.Errorf("an empty lab shows %+v, and passes %+v", run.Observed, run.Findings.Passed)
	}
	if again := r.Plan(); !reflect.DeepEqual(again.Designed, run.Designed) {
		t.Errorf("two designs differ:\n%+v\n%+v", run.Designed, again.Designed)
	}
	if n := r.Lab.Report().Writes; n != 0 {
		t.Errorf("planning made %d changes", n)
	}
	var keys []string
	for _, want := range run.Designed {
		if slices.Contains(keys, want.Key()) || want.Summary == "" {
			t.Errorf("%s is listed twice, or has no summary", want.Key())
		}
		for _, need := range want.Needs {
			if !slices.Contains(keys, need) {
				t.Errorf("%s needs %s, which is not listed before it", want.Key(), need)
			}
		}
		keys = append(keys, want.Key())
	}
	for _, n := range run.Cluster.Nodes {
		if !slices.Contains(keys, plan.KindMachine+"/"+n.Name) {
			t.Errorf("%s has no machine", n.Name)
		}
		traits := s.Kind.Traits(run.Cluster, n)
		for _, disk := range n.DataDisks {
			if traits.DataDisks[disk.Name] == "" {
				t.Errorf("disk %s of %s has no selector", disk.Name, n.Name)
			}
		}
	}
}

func (s Suite) ensureTwice(t *testing.T) {
	r := s.start(t)
	first := r.Plan()
	r.Must(first.Apply(t.Context()))
	r.Booted()
	run := r.Settled()
	for _, n := range run.Cluster.Nodes {
		m := run.Machine(n.Name).Machine
		if !m.Running || m.Cluster != "" && m.Cluster != r.Spec.Name || m.Role != "" && m.Role != n.Role {
			t.Errorf("%s is observed as %+v", n.Name, m)
		}
	}
	if slices.ContainsFunc(run.Designed, func(want platform.Resource) bool { return want.Cached }) {
		t.Errorf("a cached resource is designed, though nothing needs it: %+v", run.Designed)
	}
	fresh, err := s.Kind.Connect(first.Cluster.Spec, r.Env)
	r.Must(err)
	for _, driver := range []platform.Driver{first.Driver, fresh} {
		for _, want := range first.Designed {
			var got platform.Resource
			n := r.writes(func() {
				got, err = driver.Ensure(t.Context(), first.Cluster, platform.Request{Resource: want}, task.Quiet)
			})
			r.Must(err)
			if diffs := plan.Diff(got.Fields, want.Fields); n != 0 || len(diffs) > 0 {
				t.Errorf("ensuring %s again made %d changes, and left %+v", want.Key(), n, diffs)
			}
			if seen := run.Machine(want.Name).Machine; want.Kind == plan.KindMachine && got.Machine != seen {
				t.Errorf("Ensure gives %+v, and Observe %+v", got.Machine, seen)
			}
		}
	}
	r.Installed = true
	r.Converge()
}

func (s Suite) grow(t *testing.T) {
	r := s.start(t)
	if built := r.Converge(); s.Grow == nil {
		for _, want := range built.Designed {
			if slices.ContainsFunc(want.Fields, func(f plan.Field) bool { return f.Impact == plan.Reboot || f.Size != 0 }) {
				t.Errorf("%s can be resized, but the suite has no Grow: %+v", want.Key(), want.Fields)
			}
		}
		return
	}
	s.Grow(&r.Spec)
	run := r.Plan()
	i := slices.IndexFunc(run.Changes, func(c plan.Change) bool { return c.Impact == plan.Reboot })
	if i < 0 || slices.ContainsFunc(run.Changes, func(c plan.Change) bool { return c.Action != plan.Update || c.Impact == plan.Wipe }) {
		t.Fatalf("growing plans %+v", run.Changes)
	}
	want := *platform.Find(run.Designed, run.Changes[i].Kind, run.Changes[i].Name)
	_, err := run.Driver.Ensure(t.Context(), run.Cluster, platform.Request{Resource: want}, task.Quiet)
	r.Must(err)
	if left := r.Plan().Changes; !slices.ContainsFunc(left, func(c plan.Change) bool { return c.Name == want.Name && c.Impact == plan.Reboot }) {
		t.Errorf("with no restart, the plan must still ask for one: %+v", left)
	}
	after := r.Converge()
	if before, now := run.Machine(want.Name).Machine, after.Machine(want.Name).Machine; before.ID != now.ID || !now.Running {
		t.Errorf("growing turned %+v into %+v", before, now)
	}
	r.Booted()
}

func (s Suite) restart(t *testing.T) {
	r := s.start(t)
	r.Converge()
	r.Booted()
	run := r.Plan()
	want := *platform.Find(run.Designed, plan.KindMachine, run.Cluster.Nodes[0].Name)
	n := r.writes(func() {
		got, err := run.Driver.Ensure(t.Context(), run.Cluster, platform.Request{Resource: want, Restart: true}, task.Quiet)
		if err != nil || !got.Machine.Running {
			t.Errorf("a restart gives %+v, %v", got.Machine, err)
		}
	})
	if n == 0 {
		t.Error("a restart changed nothing")
	}
	r.Booted()
	r.Settled()
}

func (s Suite) replace(t *testing.T) {
	r := s.start(t)
	name := r.Converge().Cluster.Nodes[0].Name
	r.Booted()
	before := r.Lab.Report().Resources
	r.Replace = []string{name}
	if n := r.writes(func() { r.Converge() }); n == 0 || r.Lab.Report().Resources != before {
		t.Errorf("%d changes turned %d resources into %d", n, before, r.Lab.Report().Resources)
	}
	r.Booted()
}

func (s Suite) deleteTwice(t *testing.T) {
	r := s.start(t)
	run := r.Converge()
	r.Must(run.Destroy(t.Context()))
	if n := r.writes(func() { r.Must(run.Destroy(t.Context())) }); n != 0 {
		t.Errorf("deleting again made %d changes", n)
	}
	r.gone()
}

// gone fails the test if the cluster has anything left.
func (r *Rig) gone() {
	r.T.Helper()
	left := slices.DeleteFunc(r.Plan().Observed, func(have platform.Resource) bool { return have.Cached || have.Kept != "" })
	if machines := r.Lab.Report().Machines; len(left)+len(machines) > 0 {
		r.T.Errorf("a destroy left %+v, and the lab has %+v", left, machines)
	}
}

// anotherOwner has the same spec and state, but other secrets.
func (s Suite) anotherOwner(t *testing.T) {
	r := s.start(t)
	ours := r.Converge()
	other := *r
	other.Owner, other.State = "ba9876543210", r.State.Clone()
	for name := range other.State.Nodes { // none has answered under its CA
		other.State.Edit(name, func(record *workspace.Node) { record.Configured, record.Joined = false, false })
	}
	n := r.writes(func() {
		theirs := other.Plan()
		if len(theirs.Observed) > 0 {
			t.Errorf("another owner observes %+v", theirs.Observed)
		}
		for _, have := range ours.Observed {
			_ = theirs.Driver.Delete(t.Context(), theirs.Cluster, have, task.Quiet) // it may refuse, or see nothing there
		}
	})
	if n != 0 {
		t.Errorf("another owner made %d changes", n)
	}
	r.Settled()
}

func (s Suite) lostState(t *testing.T) {
	r := s.start(t)
	r.Converge()
	r.State = workspace.State{}
	r.Settled()
}

// mishaps holds that a machine is absent only once it has been deleted.
func (s Suite) mishaps(t *testing.T) {
	r := s.start(t)
	name := r.Converge().Cluster.Nodes[0].Name
	r.Booted()
	if extras := r.Plan().Machine(name).Extras; len(extras) > 0 {
		t.Errorf("nobody added %+v", extras)
	}
	if s.Kind.Unmarked {
		return
	}
	for _, fault := range []string{"power-off", "power-on"} {
		r.Fault(fault + "=" + name)
		if m := r.Plan().Machine(name); m.Name != name || m.Unreachable || m.Machine.Running != (fault == "power-on") {
			t.Errorf("after %s it is observed as %+v", fault, m)
		}
	}
	r.Fault("delete-vm=" + name)
	if m := r.Plan().Machine(name); m.Name != "" {
		t.Errorf("a deleted machine is observed as %+v", m)
	}
}

// namesake has the same spec in a folder with no state and other secrets.
func (s Suite) namesake(t *testing.T) {
	if s.Kind.Unmarked {
		t.Skip("its machines have no marks")
	}
	r := s.start(t)
	r.Converge()
	r.Owner, r.State = "ba9876543210", workspace.State{}
	problems := r.Plan().Findings.Problems
	if !slices.ContainsFunc(problems, func(p spec.Problem) bool { return p.Severity == spec.Error && strings.Contains(p.Hint, "secrets.age") }) {
		t.Errorf("a second build meets only: %v", problems)
	}
}
