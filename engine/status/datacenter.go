package status

// Datacenter is one of a vCenter's. Its names are as the spec takes them.
type Datacenter struct {
	Name string
	// Pools lists each cluster and lone host, and the resource pools in it.
	Pools []ResourcePool
	// Folders lists those for VMs, below the datacenter's own.
	Folders []string
}

// ResourcePool is a place where VMs can run.
type ResourcePool struct {
	// Path is for the spec, and Name for reading, as in "Cluster/Team".
	Path, Name string
	Hosts      []Host
}
