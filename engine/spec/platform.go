package spec

// Platform is where the machines run.
type Platform string

// The platforms.
const (
	OnProxmox Platform = "proxmox"
)

// platformRules holds the checks that concern one platform only.
var platformRules = map[Platform]func(*validator){
	OnProxmox: (*validator).proxmox,
}

// UnmarshalText reads a platform's name, in any case.
func (p *Platform) UnmarshalText(text []byte) error { return oneOf(p, text, OnProxmox) }
