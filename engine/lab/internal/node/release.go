package node

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/hashicorp/go-multierror"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	blockres "github.com/siderolabs/talos/pkg/machinery/resources/block"
)

const (
	machineryMinor   = 12 // the Talos minor that our machinery was cut from
	newestKubernetes = 37
)

// release is what differs between Talos minors.
type release struct {
	version             string
	minor               int
	oldest, newest      int // Kubernetes minors
	etcd, kernel        string
	stockInstaller      bool
	maintenanceReads    bool // a reader's calls work in maintenance mode
	answersInInstall    bool // apid starts before the install, not after it
	argumentLists       bool // resources hold extra arguments as lists
	preserveSkipsChecks bool // an upgrade with Preserve does not look at etcd
	neverReboots        bool // ApplyConfiguration has no REBOOT mode
}

func releaseOf(version string) (release, error) {
	r, ok := map[int]release{
		10: {oldest: 28, newest: 33, etcd: "3.5.21", kernel: "6.12", stockInstaller: true},
		11: {oldest: 29, newest: 34, etcd: "3.6.5", kernel: "6.12", stockInstaller: true},
		12: {oldest: 30, newest: 35, etcd: "3.6.8", kernel: "6.18", stockInstaller: true},
		13: {
			oldest: 31, newest: 36, etcd: "3.6.8", kernel: "6.18", stockInstaller: true, maintenanceReads: true,
			answersInInstall: true, argumentLists: true, preserveSkipsChecks: true,
		},
		14: {
			oldest: 32, newest: newestKubernetes, etcd: "3.6.8", kernel: "6.18", maintenanceReads: true,
			answersInInstall: true, argumentLists: true, preserveSkipsChecks: true, neverReboots: true,
		},
	}[minorOf(version)]
	if !ok {
		return r, fmt.Errorf("the lab has no model of Talos %q", version)
	}
	r.version, r.minor = version, minorOf(version)
	return r, nil
}

// minorOf returns the N of v1.N.x, or 0.
func minorOf(version string) (minor int) {
	var patch int
	if _, err := fmt.Sscanf(version, "v1.%d.%d", &minor, &patch); err != nil {
		return 0
	}
	return minor
}

// tagOf returns the tag of an image reference.
func tagOf(image string) string {
	image, _, _ = strings.Cut(image, "@")
	return image[strings.LastIndex(image, ":")+1:]
}

// firstKnownIn returns the Talos minor that introduced a kind of document.
func firstKnownIn(kind string) int {
	switch kind {
	case "ExistingVolumeConfig", "RawVolumeConfig", "SwapVolumeConfig", "ZswapConfig":
		return 11
	case "BondConfig", "BridgeConfig", "DHCPv4Config", "DHCPv6Config", "DummyLinkConfig", "HCloudVIPConfig",
		"HostnameConfig", "Layer2VIPConfig", "LinkAliasConfig", "LinkConfig", "OOMConfig", "RegistryAuthConfig",
		"RegistryMirrorConfig", "RegistryTLSConfig", "ResolverConfig", "StaticHostConfig", "TimeSyncConfig",
		"VLANConfig", "WireguardConfig":
		return 12
	}
	return 0
}

// parse reads a config as this release would, refusing what came after it.
func (r release) parse(data []byte) (config.Provider, error) {
	cfg, err := configloader.NewFromBytes(data)
	if err != nil {
		return nil, err
	}
	const unknownKeys = "unknown keys found during decoding:\n"
	for _, doc := range cfg.Documents() {
		if firstKnownIn(doc.Kind()) > r.minor {
			return nil, fmt.Errorf("%q %q: not registered", doc.Kind(), doc.APIVersion())
		}
		if v, ok := doc.(*block.UserVolumeConfigV1Alpha1); ok && r.minor < 12 && v.VolumeType != nil {
			return nil, fmt.Errorf(unknownKeys+"volumeType: %s", v.Type().ValueOr(blockres.VolumeTypePartition))
		}
	}
	if raw := cfg.RawV1Alpha1(); r.minor < 12 && raw != nil && raw.MachineConfig != nil {
		if install := raw.MachineConfig.MachineInstall; install != nil && install.InstallGrubUseUKICmdline != nil {
			return nil, fmt.Errorf(unknownKeys+"machine:\n    install:\n        grubUseUKICmdline: %t", *install.InstallGrubUseUKICmdline)
		}
	}
	return cfg, nil
}

// runtimeValidate runs the checks that only a node can. Machinery holds
// Kubernetes images against its own version, so for any other release they
// are checked here and hidden from it.
func (r release) runtimeValidate(ctx context.Context, cfg config.Provider, st state.State, mode mode) ([]string, error) {
	if r.minor == machineryMinor || cfg.RawV1Alpha1() == nil {
		return cfg.RuntimeValidate(ctx, st, mode)
	}
	var problems *multierror.Error
	check := func(name string, image *string) {
		if err := r.supports(*image); err != nil {
			problems = multierror.Append(problems, fmt.Errorf("%s image is not valid: %w", name, err))
		}
		*image = ""
	}
	cfg, err := cfg.PatchV1Alpha1(func(c *v1alpha1.Config) error {
		if c.MachineConfig == nil || c.ClusterConfig == nil {
			return errors.New("machine and cluster instructions are required")
		}
		if k := c.MachineConfig.MachineKubelet; k != nil {
			check("kubelet", &k.KubeletImage)
		}
		if !c.Machine().Type().IsControlPlane() {
			return nil
		}
		if a := c.ClusterConfig.APIServerConfig; a != nil {
			check("kube-apiserver", &a.ContainerImage)
		}
		if m := c.ClusterConfig.ControllerManagerConfig; m != nil {
			check("kube-controller-manager", &m.ContainerImage)
		}
		if s := c.ClusterConfig.SchedulerConfig; s != nil {
			check("kube-scheduler", &s.ContainerImage)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if problems != nil {
		return nil, multierror.Append(nil, fmt.Errorf("v1alpha1.Config: %w", problems))
	}
	return cfg.RuntimeValidate(ctx, st, mode)
}

func (r release) supports(image string) error {
	tag, verdict := tagOf(image), ""
	switch minor := minorOf(tag); {
	case image == "": // the release's own default
		return nil
	case minor == 0:
		return fmt.Errorf("failed to parse Kubernetes version from image reference %q", image)
	case minor < r.oldest:
		verdict = "old"
	case minor > r.newest:
		verdict = "new"
	default:
		return nil
	}
	return fmt.Errorf("version of Kubernetes %s is too %s to be used with Talos %s", tag[1:], verdict, r.version[1:])
}

// mode is the runtime mode that configs are validated in.
type mode struct{ metal, installed bool }

func (m mode) String() string {
	if m.metal {
		return "metal"
	}
	return "cloud"
}

func (m mode) RequiresInstall() bool { return m.metal && !m.installed }
func (mode) InContainer() bool       { return false }
