package metal_test

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/talwiz/talwiz/engine"
	"github.com/talwiz/talwiz/engine/internal/access"
	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/internal/talos"
	"github.com/talwiz/talwiz/engine/internal/task"
	"github.com/talwiz/talwiz/engine/internal/workspace"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/lab/loopback"
	"github.com/talwiz/talwiz/engine/spec"
	"github.com/talwiz/talwiz/engine/status"
)

// rack is the engine, in a lab whose four bare machines wait at .101 to .104.
type rack struct{ *enginetest.Rig }

var none engine.Request

func newRack(t *testing.T, o lab.Options) rack {
	t.Helper()
	return rack{enginetest.New(t, "metal", o)}
}

// single is a rack with cp-1 alone.
func single(t *testing.T, o lab.Options) rack {
	t.Helper()
	r := newRack(t, o)
	text, _, _ := strings.Cut(r.Read(spec.FileName), "      - {name: cp-2")
	r.Write(spec.FileName, text)
	return r
}

const worker = `  - name: worker
    role: worker
    nodes:
      - {name: worker-1, found: 192.0.2.104, address: 192.0.2.21}
`

func ip(s string) netip.Addr { return netip.MustParseAddr(s) }

// plans checks the plan's changes, and returns it.
func (r rack) plans(f *spec.File, o engine.Request, want ...string) *engine.Plan {
	r.T.Helper()
	if f == nil {
		f = r.File()
	}
	p, err := r.Engine().Plan(r.T.Context(), f, o)
	r.Must(err)
	r.Must(p.Problems.Err())
	if got := enginetest.Describe(p); !slices.Equal(got, want) {
		r.T.Fatalf("the plan is %q, not %q\n%+v", got, want, p.Changes)
	}
	return p
}

func (r rack) has(text string, words ...string) {
	r.T.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.T.Fatalf("no %q in:\n%s", word, text)
		}
	}
}

func (r rack) scan(where string) []status.Machine {
	r.T.Helper()
	machines, err := r.Engine().Scan(r.T.Context(), where)
	r.Must(err)
	return machines
}

// waits checks that a machine is in maintenance mode at an address, and returns it.
func (r rack) waits(address string) status.Machine {
	r.T.Helper()
	machines := r.scan(address)
	if len(machines) != 1 || machines[0].Standing != status.Unclaimed {
		r.T.Fatalf("at %s there is %+v", address, machines)
	}
	return machines[0]
}

func (r rack) config(node string) []byte {
	r.T.Helper()
	configs, _, err := r.Engine().Render(r.T.Context(), r.File(), node)
	r.Must(err)
	return configs[0].YAML
}

func clientOf(t testing.TB, d *dial.Dialer, secrets *workspace.Secrets) *talos.Client {
	t.Helper()
	credentials, err := access.ForTalos(secrets.Talos)
	if err != nil {
		t.Fatal(err)
	}
	ca, admin, err := credentials.TLS()
	if err != nil {
		t.Fatal(err)
	}
	return talos.New(d, ca, admin)
}

func (r rack) talos() *talos.Client {
	secrets, err := r.Folder().Secrets()
	r.Must(err)
	return clientOf(r.T, dial.New(r.Getenv, loopback.Dial), secrets)
}

// give hands a machine its rendered config behind the engine's back, as user data would.
func (r rack) give(node, waitsAt, answersAt string) {
	r.T.Helper()
	config, client := r.config(node), r.talos()
	r.Must(client.Visit(r.T.Context(), ip(waitsAt), 0, func(ctx context.Context, n *talos.Node) error { return n.Apply(ctx, config, talos.FirstConfig) }))
	if answersAt != "" {
		r.Must(task.Poll(r.T.Context(), r.Timeout, task.Quiet, func(ctx context.Context) error {
			return client.Call(ctx, ip(answersAt), 0, func(context.Context, *talos.Node) error { return nil })
		}))
	}
}
