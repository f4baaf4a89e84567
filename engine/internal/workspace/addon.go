package workspace

// Addon is the record of one add-on.
type Addon struct {
	Version string `yaml:"version"`
}
