package lab

import "github.com/talwiz/talwiz/engine/lab/internal/hetzner"

// startHetzner adds a Hetzner Cloud project.
func (l *Lab) startHetzner() error {
	cloud, err := hetzner.Start(l.world, l.fleet)
	if err != nil {
		return err
	}
	l.setenv("HCLOUD_TOKEN", cloud.Token())
	return nil
}
