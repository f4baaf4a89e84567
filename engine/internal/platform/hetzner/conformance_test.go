package hetzner

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hcloudschema"
	"github.com/talwiz/talwiz/engine/internal/platform/platformtest"
	"github.com/talwiz/talwiz/engine/internal/schematest"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/lab/loopback"
	"github.com/talwiz/talwiz/engine/spec"
)

const header = `version: 1
name: cloud
platform: hetzner
hetzner: {location: fsn1}
network: {subnet: 10.0.1.0/24, vip: 10.0.1.100}
pools:
  - {name: cp, role: controlplane, serverType: cpx22, nodes: [{name: cp-1, address: 10.0.1.11}]}
`

const pair = header + `  - name: worker
    role: worker
    serverType: cpx22
    dataDisks: [{name: storage, size: 30GiB}]
    nodes: [{name: worker-1, address: 10.0.1.21}]
`

func withAccess(clusterYAML string, access spec.Access) string {
	return strings.Replace(clusterYAML, "fsn1}", "fsn1, access: "+string(access)+"}", 1)
}

func grow(c *spec.Cluster) {
	worker := &c.Pools[1]
	worker.ServerType, worker.DataDisks = "cpx32", []spec.DataDisk{{Name: "more", Size: 10 * spec.GiB}, {Name: "storage", Size: 40 * spec.GiB}}
}

var published = sync.OnceValues(func() (*hcloudschema.Schema, error) {
	return hcloudschema.Load(schematest.Path("hcloud-openapi.json"))
})

// anyID matches the ids and times by which calls that are otherwise the same differ.
var anyID = regexp.MustCompile(`\d{10}|T\d\d:\d\d:\d\dZ`)

// Traffic records a lab's Hetzner calls, and checks each request and reply against the schema.
type Traffic struct {
	mu    sync.Mutex
	calls []lab.Call
	// Echoes counts the requests for the operator's address.
	Echoes atomic.Int32
}

func (tr *Traffic) Watch(t *testing.T, options lab.Options) lab.Options {
	if schematest.AtHand(t) {
		t.Cleanup(func() { tr.check(t) })
	}
	options.Trace = func(call lab.Call) {
		tr.mu.Lock()
		defer tr.mu.Unlock()
		switch call.Service {
		case "hetzner":
			tr.calls = append(tr.calls, call)
		case "echo":
			tr.Echoes.Add(1)
		}
	}
	return options
}

func (tr *Traffic) check(t *testing.T) {
	schema, err := published()
	if err != nil {
		t.Fatal(err)
	}
	checked := map[string]bool{}
	for _, c := range tr.Matching("") {
		target := c.Path + "?" + c.Params.Encode()
		shape := fmt.Sprint(c.Method, c.Status, anyID.ReplaceAllString(target+string(c.Body)+string(c.Reply), ""))
		if checked[shape] || c.Status == 0 { // the latter got no reply
			continue
		}
		checked[shape] = true
		if err := schema.Check(c.Method, target, c.Body, c.Status, c.Reply); err != nil {
			t.Error(err)
		}
	}
}

// Matching lists the calls of a pattern such as "POST /servers": a method, and the end of a path.
func (tr *Traffic) Matching(pattern string) []lab.Call {
	method, end, _ := strings.Cut(pattern, " ")
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(tr.calls), func(call lab.Call) bool {
		return method != "" && call.Method != method || !strings.HasSuffix(call.Path, end)
	})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	open := withAccess(pair, spec.LoadBalancer+", allow: [0.0.0.0/0]") // so that servers change firewalls too
	platformtest.Suite{Kind: Kind(), Lab: new(Traffic).Watch(t, lab.Options{}), Spec: open, Grow: grow}.Run(t)
}

// Client is what an admin has, past talwiz.
func Client(t testing.TB, getenv func(string) string) *hcloud.Client {
	api, err := newClient(getenv(tokenVariable), dial.New(getenv, loopback.Dial))
	if err != nil {
		t.Fatal(err)
	}
	return api
}
