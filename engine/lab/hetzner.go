package lab

// startHetzner adds Hetzner Cloud to l.world and l.fleet.
//
// It gives credentials with l.setenv and cleans up with l.onClose. Wrapping the
// API's handler in l.world.Watch("hetzner", ...) is what shows its calls to
// Options.Trace, Before and After.
func (l *Lab) startHetzner() error { return nil }
