package lab

import (
	"github.com/talwiz/talwiz/engine/lab/internal/factory"
	"github.com/talwiz/talwiz/engine/lab/internal/proxmox"
)

// startProxmox adds Proxmox VE, and the Image Factory that every platform uses.
func (l *Lab) startProxmox() error {
	images, err := factory.Start(l.world)
	if err != nil {
		return err
	}
	l.registry = images
	cluster, err := proxmox.Start(l.world, l.fleet, l.options.PVE)
	if err != nil {
		return err
	}
	l.setenv("PROXMOX_VE_ENDPOINT", proxmox.Endpoint)
	l.setenv("PROXMOX_VE_API_TOKEN", cluster.Token())
	return nil
}
