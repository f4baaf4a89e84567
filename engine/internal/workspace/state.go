package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"

	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/yamltext"
	"github.com/talwiz/talwiz/engine/spec"
)

// stateVersion is the format of talwiz.state.yaml.
const stateVersion = 1

// stateEnd closes the file, so that a truncated one is never taken for whole.
const stateEnd = "# end of state\n"

// State is what talwiz decided or must remember. It holds no secret.
type State struct {
	Version int    `yaml:"version"`
	Name    string `yaml:"name,omitempty"`
	// Owner is the mark on the cluster's resources, derived from its secrets.
	Owner    string        `yaml:"owner,omitempty"`
	Platform spec.Platform `yaml:"platform,omitempty"`
	// Created is set just before the first resource is made. From then on the pins hold.
	Created bool `yaml:"created,omitempty"`
	Pins    Pins `yaml:"pins,omitempty"`
	// BootstrapNode is the only node that may ever be told to start etcd.
	BootstrapNode  string `yaml:"bootstrapNode,omitempty"`
	EtcdWasHealthy bool   `yaml:"etcdWasHealthy,omitempty"`
	// Unfinished is set while an apply runs, and stays if it does not succeed.
	Unfinished bool            `yaml:"unfinished,omitempty"`
	Destroying bool            `yaml:"destroying,omitempty"`
	Nodes      map[string]Node `yaml:"nodes,omitempty"`
	// Restoring is the backup that is being restored. Recovering is set once no control plane holds old data.
	Restoring  string `yaml:"restoring,omitempty"`
	Recovering bool   `yaml:"recovering,omitempty"`
	// StaleManifests is set while kube-proxy, CoreDNS and Flannel lag behind a Kubernetes upgrade.
	StaleManifests bool             `yaml:"staleManifests,omitempty"`
	Addons         map[string]Addon `yaml:"addons,omitempty"`
	// Assigned holds the addresses that the platform chose, by resource.
	Assigned map[string]netip.Addr `yaml:"assigned,omitempty"`

	// Damaged says that a file was there, but cut short or unreadable.
	Damaged bool `yaml:"-"`
}

// Pins are the cluster-wide values in force, whether the spec gave them or they are defaults.
type Pins struct {
	Talos spec.Version `yaml:"talos,omitempty"`
	// TalosIsDefault says that talwiz chose the version.
	TalosIsDefault          bool          `yaml:"talosIsDefault,omitempty"`
	Contract                spec.Version  `yaml:"contract,omitempty"`
	Kubernetes              spec.Version  `yaml:"kubernetes,omitempty"`
	CNI                     spec.CNI      `yaml:"cni,omitempty"`
	Endpoint                spec.Endpoint `yaml:"endpoint,omitempty"`
	VIP                     string        `yaml:"vip,omitempty"`
	PodSubnet               string        `yaml:"podSubnet,omitempty"`
	ServiceSubnet           string        `yaml:"serviceSubnet,omitempty"`
	Domain                  string        `yaml:"domain,omitempty"`
	ScheduleOnControlPlanes bool          `yaml:"scheduleOnControlPlanes,omitempty"`
}

// Node is the record of one node.
type Node struct {
	Role spec.Role `yaml:"role"`
	// Address is the node's static address, if it has one.
	Address string `yaml:"address,omitempty"`
	// Reach is where its Talos API was last found, if that is elsewhere.
	Reach string `yaml:"reach,omitempty"`
	// Allocated says that talwiz chose the address.
	Allocated bool   `yaml:"allocated,omitempty"`
	Host      string `yaml:"host,omitempty"`
	ID        int    `yaml:"id,omitempty"`
	// Fixed holds what the spec said, at creation, of the fields that cannot change.
	Fixed map[string]string `yaml:"fixed,omitempty"`
	// Talos is the version last seen on it, and Installer what the spec asked for when it was built or upgraded.
	Talos     string `yaml:"talos,omitempty"`
	Installer string `yaml:"installer,omitempty"`
	// Facts is what its platform's driver has learnt of it.
	Facts map[string]string `yaml:"facts,omitempty"`

	// Built: it has a machine. Configured: it has answered under our CA. Joined: its setup finished.
	Built      bool `yaml:"built,omitempty"`
	Configured bool `yaml:"configured,omitempty"`
	Joined     bool `yaml:"joined,omitempty"`

	// The intents, each saved before the work it names.
	Replacing  bool   `yaml:"replacing,omitempty"`
	Leaving    bool   `yaml:"leaving,omitempty"`    // past the point of no return
	Restarting string `yaml:"restarting,omitempty"` // the ID of the boot that is to end
	Cordoned   bool   `yaml:"cordoned,omitempty"`   // by us, so ours to lift
}

// Addon pins the version of one add-on.
type Addon struct {
	// Chart says what the version is of. It is empty for a manifest.
	Chart   string `yaml:"chart,omitempty"`
	Version string `yaml:"version"`
}

// Dial is where to reach the node's Talos API, if that is known.
func (n Node) Dial() netip.Addr {
	ip, _ := netip.ParseAddr(cmp.Or(n.Reach, n.Address))
	return ip
}

// Clone returns a copy whose own maps can be changed freely. Those within a Node are shared.
func (s State) Clone() State {
	if s.Assigned = maps.Clone(s.Assigned); s.Assigned == nil {
		s.Assigned = map[string]netip.Addr{}
	}
	s.Addons = maps.Clone(s.Addons)
	s.Nodes = maps.Clone(s.Nodes)
	if s.Nodes == nil {
		s.Nodes = map[string]Node{}
	}
	return s
}

// State reads the state. A missing or damaged file gives an empty one, which
// the engine rebuilds from what exists.
func (f Folder) State() (State, error) {
	text, err := f.Read(StateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return State{}.Clone(), nil
	} else if err != nil {
		return State{}, fmt.Errorf("read the state: %w", err)
	}
	text = yamltext.Clean(text)
	var s State
	docs, err := yamltext.Parse(text)
	if err == nil && len(docs) == 1 {
		err = docs[0].Decode(&s)
	}
	if s.Version > stateVersion {
		const fix = "install a newer talwiz; nothing was changed"
		return State{}, hint.Errorf(fix, "%s has format version %d, which is newer than this talwiz reads", StateFile, s.Version)
	}
	if err != nil || s.Version < 1 || !bytes.Contains(text, []byte(stateEnd[:len(stateEnd)-1])) {
		return State{Damaged: true}.Clone(), nil
	}
	return s.Clone(), nil
}

// Encode gives the file's text.
func (s State) Encode() []byte {
	s.Version = stateVersion
	text := bytes.NewBufferString("# Written by talwiz. Keep it in git, and do not edit it.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	_, _ = encoder.Encode(s), encoder.Close() // plain strings, numbers and maps
	return append(text.Bytes(), stateEnd...)
}

// SaveState writes the state, unless the file already says the same.
func (f Folder) SaveState(s State) error {
	text := s.Encode()
	if old, err := f.Read(StateFile); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return f.Write(StateFile, text)
}
