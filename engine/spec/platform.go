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

// UnmarshalText reads a platform's name, in any case.
func (p *Platform) UnmarshalText(text []byte) error {
	return oneOf(p, text, OnProxmox, OnHetzner, OnVSphere, OnMetal)
}

// platformRules holds each platform's own checks, and which of platformKeys it takes.
var platformRules = map[Platform]struct {
	check func(*validator)
	keys  []string
}{
	OnProxmox: {(*validator).proxmox, []string{"proxmox", "cpu", "memory", "disk", "host", "vmid"}},
	OnHetzner: {(*validator).hetzner, []string{"hetzner", "serverType"}},
	OnVSphere: {(*validator).vsphere, []string{"vsphere", "cpu", "memory", "disk", "host"}},
	OnMetal:   {(*validator).metal, []string{"found", "installDisk", "link"}},
}

// platformKeys mean something on some platforms only. On the others they would be ignored without a word.
var platformKeys = []string{"proxmox", "hetzner", "vsphere", "cpu", "memory", "disk", "host", "vmid", "serverType", "found", "installDisk", "link"}

// platform runs the checks that depend on where the machines run.
func (v *validator) platform() {
	rules, known := platformRules[v.c.Platform]
	if !known {
		v.Refuse("platform", "add  platform: proxmox", "the platform is missing or unknown")
		return
	}
	rules.check(v)
	for _, key := range platformKeys {
		if slices.Contains(rules.keys, key) {
			continue
		}
		for _, m := range v.members {
			if path := v.setAt(m, key); path != m.Path {
				v.Refuse(path, "remove it", "%s has no meaning on %s", key, v.c.Platform)
			}
		}
	}
	v.addons()
}
