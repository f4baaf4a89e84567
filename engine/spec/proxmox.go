package spec

import (
	"net"
	"regexp"
	"strings"
)

// Proxmox says how to reach Proxmox VE and where VMs go.
type Proxmox struct {
	URL          ProxmoxURL  `yaml:"url" doc:"the token comes from PROXMOX_VE_API_TOKEN"`
	Fingerprint  Fingerprint `yaml:"fingerprint"`
	Storage      string      `yaml:"storage" doc:"for VM disks"`
	ImageStorage string      `yaml:"imageStorage" doc:"for the Talos image"`
	Bridge       string      `yaml:"bridge"`
	CPUType      string      `yaml:"cpuType" doc:"host is fastest, but hinders migration"`
}

// ProxmoxURL is a Proxmox server's address, in the form https://host:port.
type ProxmoxURL string

// UnmarshalText reads a URL as people copy it. The port defaults to 8006.
func (p *ProxmoxURL) UnmarshalText(text []byte) error {
	u, err := parseURL(string(text))
	if err != nil {
		return err
	}
	u.Scheme = "https" // Proxmox speaks nothing else, and the token must not travel in the clear
	u.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/json"), "/api2")
	if u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), "8006")
	}
	*p = ProxmoxURL(u.String())
	return nil
}

// These values go into comma-separated option strings and URL paths.
var (
	proxmoxName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	proxmoxVolume = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]*:(iso/[A-Za-z0-9._+-]+\.iso|import/[A-Za-z0-9._+-]+\.(qcow2|raw|vmdk))$`)
)

func (v *validator) proxmox() {
	if v.c.Proxmox.URL == "" {
		v.Refuse("proxmox.url", "add under proxmox:  url: https://<your host>:8006", "proxmox.url is missing")
	}
	ids := map[int]string{}
	for _, m := range v.members {
		p := m.Proxmox
		if p.URL != v.c.Proxmox.URL || p.Fingerprint != v.c.Proxmox.Fingerprint {
			v.Refuse(v.setAt(m, "proxmox.url"), "any host serves its whole Proxmox cluster, so keep only the top-level one",
				"a pool or node cannot have its own Proxmox url or fingerprint")
		}
		if p.Storage == "" {
			v.Refuse("proxmox.storage", "add under proxmox:  storage: local-lvm  (or your storage's name)", "proxmox.storage is missing")
		}
		if p.Bridge == "" {
			v.Refuse("proxmox.bridge", "add under proxmox:  bridge: vmbr0  (or your bridge's name)", "proxmox.bridge is missing")
		}
		for _, name := range [][2]string{
			{"proxmox.storage", p.Storage}, {"proxmox.imageStorage", p.ImageStorage},
			{"proxmox.bridge", p.Bridge}, {"proxmox.cpuType", p.CPUType}, {"host", m.Host},
		} {
			if name[1] != "" && !proxmoxName.MatchString(name[1]) {
				v.Refuse(v.setAt(m, name[0]), "use letters, digits, dots, hyphens and underscores", "%s %q is not a Proxmox name", name[0], name[1])
			}
		}
		if p.CPUType == "kvm64" || p.CPUType == "qemu64" {
			const hint = "leave it out, or use x86-64-v2-AES or host"
			v.Refuse(v.setAt(m, "proxmox.cpuType"), hint, "Talos cannot boot on CPU type %s, which lacks x86-64-v2", p.CPUType)
		}
		if m.Talos.Image != "" && !proxmoxVolume.MatchString(m.Talos.Image) {
			const hint = "write it like local:iso/talos.iso or local:import/talos.qcow2"
			v.Refuse(v.setAt(m, "talos.image"), hint, "talos.image %q is not a Proxmox volume that a token can use", m.Talos.Image)
		}
		if m.VMID != 0 && (m.VMID < 100 || m.VMID > 999999999) {
			v.Refuse(m.Path+".vmid", "give one from 100 to 999999999, or leave it out", "%d is not a VM id", m.VMID)
		} else if other, taken := ids[m.VMID]; taken && m.VMID != 0 {
			v.Refuse(m.Path+".vmid", "give each its own, or leave it out", "%s and %s both have VM id %d", other, m.Name, m.VMID)
		}
		ids[m.VMID] = m.Name
		v.sizes(m)
		v.lan(m)
	}
	v.reserved(addressOf(v.c.Proxmox.URL), "the Proxmox host")
	v.ranges()
	v.layer2VIP()
}
