package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	documents "github.com/siderolabs/talos/pkg/machinery/config/config"

	"github.com/talwiz/talwiz/engine/spec"
)

// waitingService is the service of an official extension that depends on "configuration: true".
// Until it has an ExtensionServiceConfig, the node never ends its boot.
type waitingService struct {
	name string
	// It takes its settings from variables, or else from a file.
	variables, file string
}

func waitingServiceOf(extension spec.Extension) (waitingService, bool) {
	s, ok := map[spec.Extension]waitingService{
		"siderolabs/bird2":           {name: "bird2", file: "/usr/local/etc/bird.conf"},
		"siderolabs/cloudflared":     {name: "cloudflared", variables: "TUNNEL_TOKEN"},
		"siderolabs/lldpd":           {name: "lldpd", file: "/usr/local/etc/lldpd/lldpd.conf"},
		"siderolabs/multipath-tools": {name: "multipathd", file: "/etc/multipath.conf"},
		"siderolabs/nebula":          {name: "nebula", file: "/usr/local/etc/nebula/config.yml"},
		"siderolabs/netbird":         {name: "netbird", variables: "NB_SETUP_KEY"},
		"siderolabs/newt":            {name: "newt", variables: "PANGOLIN_ENDPOINT NEWT_ID NEWT_SECRET"},
		"siderolabs/nut-client":      {name: "nut-client", file: "/usr/local/etc/nut/upsmon.conf"},
		"siderolabs/tailscale":       {name: "tailscale", variables: "TS_AUTHKEY"},
		"siderolabs/zerotier":        {name: "zerotier", variables: "ZEROTIER_NETWORK"},
	}[extension]
	return s, ok
}

// patch is the outline of its settings.
func (s waitingService) patch() string {
	lines := []string{"apiVersion: v1alpha1", "kind: ExtensionServiceConfig", "name: " + s.name}
	if s.file != "" {
		return strings.Join(append(lines, "configFiles:", "  - mountPath: "+s.file, "    content: YOUR SETTINGS"), "\n")
	}
	lines = append(lines, "environment:")
	for variable := range strings.FieldsSeq(s.variables) {
		lines = append(lines, fmt.Sprintf("  - %s=${secret:%[1]s}", variable))
	}
	return strings.Join(lines, "\n")
}

// checkExtensions refuses an extension that lacks the settings that it waits for.
func (t subject) checkExtensions(cfg config.Provider) (problems spec.Problems) {
	for _, extension := range t.Image.Schematic.Extensions {
		service, waits := waitingServiceOf(extension)
		isIts := func(c documents.ExtensionServiceConfig) bool { return c.Name() == service.name }
		if waits && !slices.ContainsFunc(cfg.ExtensionServiceConfigs(), isIts) {
			problems.Refuse(t.cluster.Spec.PathOf(t.Member, "talos.extensions"), "take the extension out, or add this patch:\n"+service.patch(),
				"%s: the extension %s cannot start without its settings, so the node would never end its boot", t.Name, extension)
		}
	}
	return problems
}
