package workspace

// Addon pins the version of one add-on.
type Addon struct {
	// Chart says what the version is of. It is empty for a manifest.
	Chart   string `yaml:"chart,omitempty"`
	Version string `yaml:"version"`
}
