package workspace

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine/spec"
)

func someState() State {
	return State{
		Version: stateVersion, Name: "no", Created: true, BootstrapNode: "cp-1", EtcdWasHealthy: true,
		Pins:  Pins{Talos: "v1.12.6", Contract: "v1.10", Endpoint: "https://192.0.2.10:6443"},
		Nodes: map[string]Node{"cp-1": {Role: spec.ControlPlane, Address: "192.0.2.11", ID: 201}, "007": {Role: spec.Worker}},
	}
}

func TestStateSurvivesSavingAndGit(t *testing.T) {
	f := newFolder(t)
	if s, err := f.State(); err != nil || s.DamagedAt > 0 || s.Nodes == nil {
		t.Errorf("with no file: got %+v, %v", s, err)
	}
	must(t, f.SaveState(someState()))
	wantMode(t, f.Path(StateFile), 0o600)
	first, _ := os.Stat(f.Path(StateFile))
	must(t, f.SaveState(someState()))
	if second, _ := os.Stat(f.Path(StateFile)); !os.SameFile(first, second) {
		t.Error("an unchanged state was written again")
	}
	for _, lineEnd := range []string{"\n", "\r\n"} {
		must(t, f.Write(StateFile, bytes.ReplaceAll(encoded(t), []byte("\n"), []byte(lineEnd))))
		if got, err := f.State(); !reflect.DeepEqual(got, someState().Clone()) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestStateCutAnywhereIsDamaged(t *testing.T) {
	f := newFolder(t)
	must(t, f.SaveState(someState()))
	for size := len(encoded(t)) - 2; size >= 0; size-- {
		must(t, os.Truncate(f.Path(StateFile), int64(size)))
		if s, err := f.State(); err != nil || s.DamagedAt == 0 || len(s.Nodes) > 0 {
			t.Fatalf("cut to %d bytes: got %+v, %v", size, s, err)
		}
	}
}

func TestNewerStateIsRefusedWhateverItsShape(t *testing.T) {
	f := newFolder(t)
	must(t, f.Write(StateFile, []byte("nodes: [a, b]\nversion: 99\n")))
	_, err := f.State()
	wantRefusal(t, err, "talwiz.state.yaml has format version 99", "newer talwiz")
}

func encoded(t *testing.T) []byte {
	t.Helper()
	text, err := someState().Encode()
	must(t, err)
	return text
}

func TestDamageIsNamedByItsLine(t *testing.T) {
	lines := strings.SplitAfter(string(encoded(t)), "\n")
	role := slices.Index(lines, "    role: controlplane\n")
	for _, bad := range []string{"<<<<<<< HEAD\n", "    role: boss\n", "    role: [a]\n"} {
		text := strings.Join(slices.Replace(slices.Clone(lines), role, role+1, bad), "")
		if s, err := ParseState([]byte(text)); err != nil || s.DamagedAt < role+1 || s.DamagedAt > role+2 || s.Created {
			t.Errorf("with %q at line %d: got %+v, %v", bad, role+1, s, err)
		}
	}
}

func TestAMachineOfUnknownRoleIsRecorded(t *testing.T) {
	f, s := newFolder(t), someState()
	s.Nodes["vm-212"] = Node{ID: 212, Built: true}
	must(t, f.SaveState(s))
	written := read(t, f, StateFile)
	for _, text := range []string{written, strings.Replace(written, "  vm-212:\n", "  vm-212:\n    role: \"\"\n", 1)} {
		if got, err := ParseState([]byte(text)); err != nil || !reflect.DeepEqual(got.Nodes, s.Nodes) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}
