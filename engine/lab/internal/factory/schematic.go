package factory

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"

	"go.yaml.in/yaml/v3"
)

// schematic has the Image Factory's fields in the Image Factory's order, since
// an ID is the hash of this struct written as YAML.
type schematic struct {
	Overlay struct {
		Image   string         `yaml:"image,omitempty"`
		Name    string         `yaml:"name,omitempty"`
		Options map[string]any `yaml:"options,omitempty"`
	} `yaml:"overlay,omitempty"`
	Customization struct {
		EmbeddedMachineConfiguration string   `yaml:"embeddedMachineConfiguration,omitempty"`
		ExtraKernelArgs              []string `yaml:"extraKernelArgs,omitempty"`
		Meta                         []struct {
			Key   uint8  `yaml:"key"`
			Value string `yaml:"value"`
		} `yaml:"meta,omitempty"`
		SystemExtensions struct {
			OfficialExtensions []string `yaml:"officialExtensions,omitempty"`
		} `yaml:"systemExtensions,omitempty"`
		Bootloader string `yaml:"bootloader,omitempty"`
		SecureBoot struct {
			EnrollKeys                   string `yaml:"enrollKeys,omitempty"`
			IncludeWellKnownCertificates bool   `yaml:"includeWellKnownCertificates,omitempty"`
		} `yaml:"secureboot,omitempty"`
		DiskImage struct {
			SectorSize uint `yaml:"sectorSize,omitempty"`
		} `yaml:"diskImage,omitempty"`
	} `yaml:"customization"`

	canonical []byte
}

// parseSchematic reads YAML or JSON, and refuses unknown fields.
func parseSchematic(data []byte) (schematic, error) {
	var s schematic
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err := decoder.Decode(&s)
	if err == nil {
		s.canonical, err = yaml.Marshal(s)
	}
	return s, err
}

func (s schematic) id() string { return digest(s.canonical) }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
