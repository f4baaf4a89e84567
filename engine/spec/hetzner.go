package spec

// Hetzner says where servers go and who may reach them.
type Hetzner struct {
	Location string `yaml:"location"`
}

func (v *validator) hetzner() {}
