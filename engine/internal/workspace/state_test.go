package workspace

import (
	"bytes"
	"os"
	"reflect"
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
	if s, err := f.State(); err != nil || s.Damaged || s.Nodes == nil {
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
		must(t, f.Write(StateFile, bytes.ReplaceAll(someState().Encode(), []byte("\n"), []byte(lineEnd))))
		if got, err := f.State(); !reflect.DeepEqual(got, someState().Clone()) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestStateCutAnywhereIsDamaged(t *testing.T) {
	f := newFolder(t)
	must(t, f.SaveState(someState()))
	for size := len(someState().Encode()) - 2; size >= 0; size-- {
		must(t, os.Truncate(f.Path(StateFile), int64(size)))
		if s, err := f.State(); err != nil || !s.Damaged || len(s.Nodes) > 0 {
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
