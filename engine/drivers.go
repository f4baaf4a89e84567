package engine

import (
	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/platform/hetzner"
	"github.com/talwiz/talwiz/engine/internal/platform/metal"
	"github.com/talwiz/talwiz/engine/internal/platform/proxmox"
	"github.com/talwiz/talwiz/engine/internal/platform/vsphere"
)

// Platform describes one of the places where machines can run.
type Platform = platform.Kind

// Credential is an environment variable that a platform needs.
type Credential = platform.Credential

// Platforms is the driver table, and the only place where the engine names a platform.
func Platforms() []Platform {
	return []platform.Kind{proxmox.Kind(), hetzner.Kind(), vsphere.Kind(), metal.Kind()}
}
