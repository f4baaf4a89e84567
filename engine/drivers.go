package engine

import (
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/platform/hetzner"
	"github.com/talwiz/talwiz/engine/internal/platform/metal"
	"github.com/talwiz/talwiz/engine/internal/platform/proxmox"
	"github.com/talwiz/talwiz/engine/internal/platform/vsphere"
)

// kinds is the driver table, and the only place where the engine names a platform.
func kinds() []platform.Kind {
	return []platform.Kind{proxmox.Kind(), hetzner.Kind(), vsphere.Kind(), metal.Kind()}
}
