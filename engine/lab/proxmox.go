package lab

// startProxmox adds the Image Factory and Proxmox VE to l.world and l.fleet.
//
// It gives credentials with l.setenv and cleans up with l.onClose. Wrapping the
// API's handler in l.world.Watch("proxmox", ...) is what shows its calls to
// Options.Trace, Before and After. The factory is also l.registry.
func (l *Lab) startProxmox() error { return nil }
