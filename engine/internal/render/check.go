package render

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/validation"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/release"
	"github.com/talwiz/talwiz/engine/spec"
)

// finding is something wrong with a config.
type finding struct {
	error
	severity spec.Severity
}

// mode is the validation mode of a Talos platform.
type mode struct{ metal bool }

func (m mode) String() string {
	if m.metal {
		return "metal"
	}
	return "cloud"
}
func (m mode) RequiresInstall() bool { return m.metal }
func (m mode) InContainer() bool     { return false }

// check runs Talos's validation, then ours for what Talos lets pass.
func (t target) check(cfg config.Provider) (found []finding) {
	refuse := func(fix, format string, args ...any) {
		found = append(found, finding{hint.Errorf(fix, format, args...), spec.Error})
	}
	defer func() {
		if r := recover(); r != nil {
			refuse("", "the config lacks a part that Talos needs")
		}
	}()
	warnings, err := cfg.Validate(mode{metal: t.Image.Platform == "metal"}, validation.WithLocal())
	for _, err := range flatten(err) {
		found = append(found, finding{explain(err), spec.Error})
	}
	for _, warning := range append(warnings, duplicates(cfg)...) {
		found = append(found, finding{errors.New(warning), spec.Warning})
	}
	s := t.cluster.Spec
	if role := cfg.Machine().Type().String(); role != string(t.Role) {
		refuse("remove machine.type from the patch, or move the patch to a pool of that role", "the patch makes it a %s node, but its pool's role is %s", role, t.Role)
	}
	if name := cfg.NetworkHostnameConfig(); name != nil && name.Hostname() != "" && !strings.HasPrefix(name.Hostname()+".", t.Name+".") {
		refuse("remove the hostname from the patch, and set the node's name in cluster.yaml", "the patch names the node %s, but the spec names it otherwise", name.Hostname())
	}
	if endpoint := cfg.Cluster().Endpoint(); endpoint != nil && endpoint.String() != string(s.Kubernetes.Endpoint) {
		refuse("remove it from the patch, and set kubernetes.endpoint", "the patch sets the endpoint %s, but the cluster's is %s", endpoint, s.Kubernetes.Endpoint)
	}
	if !bytes.Equal(cfg.Machine().Security().IssuingCA().Crt, t.bundle.Certs.OS.Crt) || !bytes.Equal(cfg.Cluster().IssuingCA().Crt, t.bundle.Certs.K8s.Crt) {
		refuse("remove it: the CAs come from secrets.age", "the patch replaces one of the cluster's CAs")
	}
	if release.Minor(string(s.Talos.Version)) < 12 {
		for _, doc := range cfg.Documents() {
			if slices.Contains(strings.Fields(kindsSince112), doc.Kind()) {
				refuse("write the setting under machine.network or machine.registries, or run Talos 1.12", "Talos %s does not know %s documents", s.Talos.Version, doc.Kind())
			}
		}
	}
	for _, vip := range vips(cfg) {
		switch {
		case !t.IsControlPlane():
			refuse("remove it from the patch, and set network.vip", "the patch puts the VIP %s on a worker", vip.ip)
		case t.traits.Links != nil && vip.link != "" && !slices.Contains(append(definedLinks(cfg), t.traits.Links...), vip.link):
			refuse("remove it from the patch and set network.vip, which finds the link by its MAC",
				"the patch puts the VIP on %s, but the node has no such link; it has %s", vip.link, strings.Join(t.traits.Links, ", "))
		}
	}
	return found
}

const kindsSince112 = `BondConfig BridgeConfig DHCPv4Config DHCPv6Config DummyLinkConfig HCloudVIPConfig HostnameConfig
	Layer2VIPConfig LinkAliasConfig LinkConfig OOMConfig RegistryAuthConfig RegistryMirrorConfig RegistryTLSConfig
	ResolverConfig StaticHostConfig TimeSyncConfig VLANConfig WireguardConfig`

// flatten unpacks the nested lists in which machinery reports errors.
func flatten(err error) []error {
	if err == nil {
		return nil
	}
	many, ok := err.(*multierror.Error) //nolint:errorlint // errors.As would find an inner list and lose its siblings
	if !ok {
		if inner := errors.Unwrap(err); inner != nil && strings.Contains(inner.Error(), " occurred:\n") {
			return flatten(inner)
		}
		return []error{err}
	}
	var list []error
	for _, each := range many.Errors {
		list = append(list, flatten(each)...)
	}
	return list
}

// explain adds the fix to the errors in which an old-style field meets a document of ours.
func explain(err error) error {
	for _, clash := range [][2]string{
		{"hostname is already set", "remove the hostname from the patch: each node is named by its name in cluster.yaml"},
		{"nameservers is already set", "remove them from the patch, and write under network in cluster.yaml:  nameservers: [<address>]"},
		{"time servers cannot be specified", "remove them from the patch, and write under network in cluster.yaml:  timeServers: [<server>]"},
		{"extraKernelArgs", "remove them from the patch, and write under talos in cluster.yaml:  kernelArgs: [<argument>]"},
		{"only allowed on control plane", "move the patch to the patches of the control plane pool"},
	} {
		if strings.Contains(err.Error(), clash[0]) {
			return hint.Errorf(clash[1], "%w", err)
		}
	}
	return err
}

type virtualIP struct{ ip, link string }

func vips(cfg config.Provider) []virtualIP {
	var list []virtualIP
	for _, doc := range cfg.NetworkVirtualIPConfigs() {
		list = append(list, virtualIP{doc.VIP().String(), doc.Link()})
	}
	for _, device := range cfg.Machine().Network().Devices() {
		if vip := device.VIPConfig(); vip != nil && device.Bond() == nil && device.Bridge() == nil && !device.Dummy() {
			list = append(list, virtualIP{vip.IP(), device.Interface()})
		}
	}
	return list
}

// definedLinks names the links that the config itself makes or names.
func definedLinks(cfg config.Provider) []string {
	var names []string
	for _, alias := range cfg.NetworkLinkAliasConfigs() {
		names = append(names, alias.Name())
	}
	for _, link := range cfg.NetworkCommonLinkConfigs() {
		if doc, ok := link.(interface{ Kind() string }); ok && doc.Kind() != "LinkConfig" {
			names = append(names, link.Name())
		}
	}
	return names
}

// duplicates finds what a patch repeats: lists append, so it is there twice.
func duplicates(cfg config.Provider) []string {
	var addresses, mounts []string
	for _, link := range cfg.NetworkCommonLinkConfigs() {
		for _, a := range link.Addresses() {
			addresses = append(addresses, a.Address().Addr().String())
		}
	}
	for _, device := range cfg.Machine().Network().Devices() {
		for _, a := range device.Addresses() {
			if p, err := netip.ParsePrefix(a); err == nil {
				addresses = append(addresses, p.Addr().String())
			}
		}
	}
	for _, mount := range cfg.Machine().Kubelet().ExtraMounts() {
		mounts = append(mounts, mount.Destination)
	}
	var found []string
	report := func(what string, values []string) {
		for i, value := range values {
			if slices.Index(values, value) != i {
				found = append(found, fmt.Sprintf("the %s %s is listed twice", what, value))
			}
		}
	}
	report("address", addresses)
	report("kubelet mount", mounts)
	report("certificate name", cfg.Machine().Security().CertSANs())
	report("certificate name", cfg.Cluster().CertSANs())
	return found
}
