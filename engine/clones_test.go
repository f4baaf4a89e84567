//go:build scenario

package engine_test

import (
	"os"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// cloneOf copies the folder, for a colleague or a pipeline.
func cloneOf(r *enginetest.Rig) *enginetest.Rig {
	clone := *r
	clone.Dir = r.T.TempDir()
	r.Must(os.CopyFS(clone.Dir, os.DirFS(r.Dir)))
	return &clone
}

const (
	aPatch       = "patches:\n  - machine: {sysctls: {vm.swappiness: \"10\"}}\n"
	anotherPatch = "patches:\n  - machine: {sysctls: {vm.swappiness: \"20\"}}\n"
)

func TestAFolderThatIsBehindChangesNothing(t *testing.T) {
	r := built(t, "proxmox-single")
	old := cloneOf(r)
	r.Append(aWorker)
	r.Apply()
	old.Refuses(nil, none, "behind the cluster", "--allow-stale")
	old.Refuses(nil, engine.Request{Op: engine.Destroy}, "behind the cluster")

	stateless := cloneOf(old)
	r.Must(os.Remove(stateless.Path(workspace.StateFile)))
	stateless.Refuses(nil, none, "talwiz node remove w-1")

	old.Change(nil, engine.Request{AllowStale: true})
	r.Refuses(nil, none, "behind the cluster")
}

func TestAPipelineNeedsPushNoState(t *testing.T) {
	r := built(t, "proxmox-single")
	commit := func() {
		r.Program("git", "add", "--all")
		r.Program("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "edit")
	}
	r.Program("git", "init", "--quiet")
	commit()
	first, old := r.Read(spec.FileName), cloneOf(r)
	for _, text := range []string{first + aWorker, first + aWorker + aPatch, first + anotherPatch} {
		r.Write(spec.FileName, text)
		commit()
		cloneOf(r).Apply()
	}
	old.Refuses(nil, none, "behind the cluster", "from commit")
}

func TestTheClusterHasOneWriter(t *testing.T) {
	r := built(t, "proxmox-single")
	other := cloneOf(r)
	other.Append(anotherPatch)
	planned := func() (apply func() error) {
		clone := cloneOf(other)
		e := clone.Engine()
		p, err := e.Plan(t.Context(), clone.File(), none)
		r.Must(err)
		return func() error {
			_, err := e.Apply(t.Context(), p, func(status.Event) {})
			return err
		}
	}
	early, late := planned(), planned()

	r.Append(aPatch)
	var during error
	stopAt(t, r, r.File(), none, func(e status.Event) bool {
		if during == nil && e.Step == "update" && e.State == status.Waiting {
			during = early()
		}
		return false
	})
	r.Says(during, "another talwiz is changing the cluster")
	r.Says(late(), "has applied a change since this plan was made")
	r.Settled()
}
