package lab

import "github.com/talwiz/talwiz/engine/lab/internal/vsphere"

// startVSphere adds two vCenters. One login works on both, and the second has one of its own too.
func (l *Lab) startVSphere() error {
	sites := vsphere.Start(l.world, l.fleet)
	l.onClose(sites.Close)
	l.setenv("GOVC_URL", vsphere.Endpoint)
	l.setenv("GOVC_USERNAME", sites.Shared.User)
	l.setenv("GOVC_PASSWORD", sites.Shared.Password)
	l.setenv("SITE2_USERNAME", sites.Second.User)
	l.setenv("SITE2_PASSWORD", sites.Second.Password)
	return nil
}
