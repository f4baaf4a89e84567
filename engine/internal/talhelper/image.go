package talhelper

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"go.yaml.in/yaml/v3"

	"github.com/talwiz/talwiz/engine/internal/factory"
	"github.com/talwiz/talwiz/engine/spec"
)

// schematic has the Image Factory's fields in the Image Factory's order, since its ID is a hash of that text.
type schematic struct {
	Overlay struct {
		Image   string         `yaml:"image"`
		Name    string         `yaml:"name"`
		Options map[string]any `yaml:"options,omitempty"`
	} `yaml:"overlay,omitempty"`
	Customization struct {
		KernelArgs []string `yaml:"extraKernelArgs,omitempty"`
		Meta       []struct {
			Key   uint8  `yaml:"key"`
			Value string `yaml:"value"`
		} `yaml:"meta,omitempty"`
		Extensions struct {
			Official []string `yaml:"officialExtensions,omitempty"`
		} `yaml:"systemExtensions,omitempty"`
		Bootloader string `yaml:"bootloader,omitempty"`
		SecureBoot struct {
			WellKnown bool `yaml:"includeWellKnownCertificates,omitempty"`
		} `yaml:"secureboot,omitempty"`
	} `yaml:"customization"`
}

// image gives a node's image in the spec's words, and its installer.
func (r *reader) image(e entry) (image spec.TalosImage, installer string) {
	var s schematic
	at := e.get("schematic")
	if at != nil {
		text, _ := yaml.Marshal(at)
		decoder := yaml.NewDecoder(strings.NewReader(string(text)))
		if decoder.KnownFields(true); decoder.Decode(&s) != nil {
			r.refuse(at, "correct it, or name its installer with talosImageURL in its place", "the schematic has a key or value that talwiz does not know")
		}
	}
	custom := &s.Customization
	image = spec.TalosImage{Platform: cmp.Or(text(e.get("machineSpec"), "mode"), "metal"), KernelArgs: custom.KernelArgs}
	for _, name := range custom.Extensions.Official {
		var extension spec.Extension
		if err := extension.UnmarshalText([]byte(name)); err != nil {
			r.refuse(at, "", "%v", err)
		}
		image.Extensions = append(image.Extensions, extension)
	}
	slices.Sort(image.Extensions)
	ours := factory.Image{Factory: r.Factory, Version: r.Talos, Platform: image.Platform, Schematic: factory.Schematic{Extensions: image.Extensions, KernelArgs: image.KernelArgs}}
	secure, form := isTrue(e.get("machineSpec"), "secureboot"), text(r.root, "imageFactory", "installerURLTmpl")
	switch url := e.get("talosImageURL"); {
	case url != nil:
		at, image = url, spec.TalosImage{Platform: image.Platform, Installer: url.Value + ":" + string(r.Talos)}
	case secure || form != "" || s.Overlay.Name != "" || custom.Meta != nil || custom.Bootloader != "" || custom.SecureBoot.WellKnown:
		image.Installer = r.installer(s, form, image.Platform, secure)
	default:
		return image, ours.Installer()
	}
	r.warn(at, "to upgrade, change its tag along with talos.version", "talos.installer names %s, since extensions and kernel arguments alone do not describe it", image.Installer)
	return image, image.Installer
}

func (r *reader) installer(s schematic, form, platform string, secure bool) string {
	canonical, _ := yaml.Marshal(s) // it was read from YAML
	id, registry := fmt.Sprintf("%x", sha256.Sum256(canonical)), cmp.Or(text(r.root, "imageFactory", "registryURL"), "factory.talos.dev")
	if form == "" {
		if platform += "-installer"; secure {
			platform += "-secureboot"
		}
		return fmt.Sprintf("%s/%s/%s:%s", registry, platform, id, r.Talos)
	}
	var out strings.Builder
	t, err := template.New("installerURLTmpl").Funcs(sprig.HermeticTxtFuncMap()).Parse(form)
	if err == nil {
		err = t.Execute(&out, struct {
			RegistryURL, ID, Version, Mode string
			Secureboot                     bool
		}{registry, id, string(r.Talos), platform, secure})
	}
	if err != nil {
		r.refuse(get(r.root, "imageFactory"), "correct it, or name the installer with talosImageURL", "%v", err)
	}
	return out.String()
}
