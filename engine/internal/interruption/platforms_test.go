package interruption_test

import (
	"fmt"
	"regexp"

	"github.com/talwiz/talwiz/engine/internal/enginetest"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/spec"
)

type platform struct {
	name, spec string
	pve        int
	faults     []string
	// grow gives the spec with one more control plane.
	grow func(*enginetest.Rig) *spec.File
}

func platforms() []platform {
	suggested := func(r *enginetest.Rig) *spec.File { return r.With("cp", 1) }
	return []platform{
		{name: "proxmox", spec: "proxmox-ha", grow: suggested},
		{name: "proxmox-iso", spec: "proxmox-ha", pve: 8, faults: []string{"no-import"}, grow: suggested},
	}
}

var named = regexp.MustCompile(`"name":"[^"]*"`)

// keyOf tells a call from the others of its operation, and stays the same when it is made again.
func keyOf(c lab.Call) string {
	return fmt.Sprint(c.Service, c.Host, c.Method, c.Path, c.Params.Get("name"), c.Params.Get("disk"), named.FindString(string(c.Body)))
}
