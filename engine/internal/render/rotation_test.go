package render_test

import (
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
)

// It goes through the engine, as only secrets.age knows of a value whose reference is gone too.
func TestAReplacedSecretStaysHiddenWithoutItsReference(t *testing.T) {
	t.Parallel()
	r := enginetest.New(t, "proxmox-single", lab.Options{})
	r.Append("patches: [p.yaml]\n")
	r.Write("p.yaml", "machine: {nodeAnnotations: {a: 'x-${secret:k}', b: plain-value}}")
	r.Must(r.Engine().SetSecret(t.Context(), "k", []byte("old-value")))
	r.Apply()
	r.Must(r.Engine().SetSecret(t.Context(), "k", []byte("new-value")))
	r.Write("p.yaml", "")
	diff := r.Plan(engine.Request{}).Changes[0].Diff
	if strings.Contains(diff, "old-value") || !strings.Contains(diff, "a: <hidden>") || !strings.Contains(diff, "b: plain-value") {
		t.Errorf("the plan shows:\n%s", diff)
	}
}
