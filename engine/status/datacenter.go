package status

// Datacenter is one of a vCenter's.
type Datacenter struct{ Name string }
