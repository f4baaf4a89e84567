package dashboard

import "github.com/talwiz/talwiz/engine/status"

// See takes a snapshot with no event loop.
func (d *Dashboard) See(c status.Cluster) { d.see(c) }
