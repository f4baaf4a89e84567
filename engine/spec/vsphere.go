package spec

// VSphere says how to reach a vCenter and where VMs go.
type VSphere struct {
	URL URL `yaml:"url"`
}

func (v *validator) vsphere() {}
