package spec

// CNI is the pod network.
type CNI string

// The pod networks.
const (
	Flannel CNI = "flannel"
	Cilium  CNI = "cilium"
	NoCNI   CNI = "none"
)

// UnmarshalText reads a CNI's name, in any case.
func (c *CNI) UnmarshalText(text []byte) error { return oneOf(c, text, Flannel, Cilium, NoCNI) }

// synonyms are other names that can mean only one of our words.
var synonyms = map[string]string{
	"master": "controlplane", "cp": "controlplane", "pve": "proxmox", "proxmoxve": "proxmox",
	"hcloud": "hetzner", "hetznercloud": "hetzner", "vmware": "vsphere", "baremetal": "metal",
}

// Addon is a Helm release.
type Addon struct {
	Name string `yaml:"name"`
}

// Manifest is a file in the cluster's folder, or a URL.
type Manifest string

func (v *validator) addons() {}
