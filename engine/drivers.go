package engine

import (
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/platform/proxmox"
)

// kinds is the driver table, and the only place where the engine names a platform.
func kinds() []platform.Kind {
	return []platform.Kind{
		proxmox.Kind(),
	}
}
