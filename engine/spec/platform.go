package spec

import "slices"

// Platform is where the machines run.
type Platform string

// The platforms.
const (
	OnProxmox Platform = "proxmox"
	OnHetzner Platform = "hetzner"
	OnVSphere Platform = "vsphere"
	OnMetal   Platform = "metal"
)

// platformRules holds the checks that concern one platform only.
var platformRules = map[Platform]func(*validator){
	OnProxmox: only((*validator).proxmox, "proxmox", "cpu", "memory", "disk", "host", "vmid"),
	OnHetzner: only((*validator).hetzner, "hetzner", "serverType"),
	OnVSphere: only((*validator).vsphere, "vsphere", "cpu", "memory", "disk", "host"),
	OnMetal:   only((*validator).metal, "found", "installDisk", "link"),
}

// UnmarshalText reads a platform's name, in any case.
func (p *Platform) UnmarshalText(text []byte) error {
	return oneOf(p, text, OnProxmox, OnHetzner, OnVSphere, OnMetal)
}

// only adds to a platform's checks that the spec has no key of another
// platform, which would otherwise be ignored without a word.
func only(check func(*validator), own ...string) func(*validator) {
	return func(v *validator) {
		check(v)
		for _, key := range []string{"proxmox", "hetzner", "vsphere", "cpu", "memory", "disk", "host", "vmid", "serverType", "found", "installDisk", "link"} {
			for _, m := range v.members {
				if path := v.setAt(m, key); path != m.Path && !slices.Contains(own, key) {
					v.Refuse(path, "remove it", "%s has no meaning on %s", key, v.c.Platform)
				}
			}
		}
		v.addons()
	}
}
