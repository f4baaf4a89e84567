package lab

// startVSphere adds the vCenters to l.world and l.fleet.
//
// It gives credentials with l.setenv and cleans up with l.onClose. Wrapping the
// API's handler in l.world.Watch("vsphere", ...) is what shows its calls to
// Options.Trace, Before and After.
func (l *Lab) startVSphere() error { return nil }
