package spec

import (
	"regexp"
	"slices"
)

// VSphere says how to reach a vCenter and where VMs go.
type VSphere struct {
	URL             VSphereURL   `yaml:"url" doc:"the login comes from GOVC_USERNAME and GOVC_PASSWORD"`
	Fingerprint     Fingerprint  `yaml:"fingerprint"`
	CredentialsEnv  string       `yaml:"credentialsEnv" doc:"SITE2 reads SITE2_USERNAME and SITE2_PASSWORD"`
	Datacenter      string       `yaml:"datacenter"`
	ResourcePool    string       `yaml:"resourcePool" doc:"a pool, cluster or lone host, by path or name"`
	Hosts           []string     `yaml:"hosts" doc:"where new VMs may go"`
	Datastores      []string     `yaml:"datastores" doc:"new VMs are spread over these"`
	Folder          string       `yaml:"folder" doc:"for new VMs"`
	PortGroup       string       `yaml:"portGroup"`
	ExtraPortGroups []string     `yaml:"extraPortGroups" doc:"one more network card for each, with DHCP"`
	Provisioning    Provisioning `yaml:"provisioning" doc:"thin, thick or eager"`
	AntiAffinity    *bool        `yaml:"antiAffinity" doc:"have DRS keep the control planes apart"`
}

// VSphereURL is a vCenter's address, in the form https://host.
type VSphereURL string

// UnmarshalText reads a URL as people copy it, from a browser or from GOVC_URL.
func (v *VSphereURL) UnmarshalText(text []byte) error {
	u, err := parseURL(string(text))
	if err != nil {
		return err
	}
	if u.Port() == "443" {
		u.Host = u.Host[:len(u.Host)-len(":443")]
	}
	*v = VSphereURL("https://" + u.Host) // the password must not travel in the clear
	return nil
}

// Provisioning is how a datastore sets aside a disk's space.
type Provisioning string

// The kinds of provisioning. Eager is thick, and zeroed at once.
const (
	Thin  Provisioning = "thin"
	Thick Provisioning = "thick"
	Eager Provisioning = "eager"
)

// UnmarshalText reads a kind of provisioning, in any case.
func (p *Provisioning) UnmarshalText(text []byte) error { return oneOf(p, text, Thin, Thick, Eager) }

var variableName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

func (v *validator) vsphere() {
	seen := map[VSphereURL]bool{}
	for _, m := range v.members {
		v.vsphereSettings(m)
		v.sizes(m)
		v.lan(m)
		if url := m.VSphere.URL; !seen[url] {
			seen[url] = true
			v.reserved(addressOf(url), "a vCenter")
		}
	}
	v.ranges()
	v.layer2VIP()

	planes := v.controlPlanes()
	apart := slices.IndexFunc(planes, func(m Member) bool { return m.Network.Subnet != planes[0].Network.Subnet })
	if apart >= 0 && !v.c.Network.VIP.IsValid() && v.c.Kubernetes.Endpoint == "" {
		v.Refuse("kubernetes.endpoint", "set it to a load balancer or DNS name that leads to every control plane",
			"%s and %s are on different subnets, so the cluster needs kubernetes.endpoint", planes[0].Name, planes[apart].Name)
	}
}

func (v *validator) vsphereSettings(m Member) {
	s := m.VSphere
	for _, required := range []struct {
		key, example string
		missing      bool
	}{
		{"url", "https://<your vCenter>", s.URL == ""},
		{"datacenter", "<its name>", s.Datacenter == ""},
		{"resourcePool", "<a cluster's or a resource pool's name>", s.ResourcePool == ""},
		{"datastores", "[<its name>]", len(s.Datastores) == 0},
		{"portGroup", "VM Network  (or your port group's name)", s.PortGroup == ""},
	} {
		if required.missing {
			v.Refuse("vsphere."+required.key, "add under vsphere:  "+required.key+": "+required.example, "vsphere.%s is missing", required.key)
		}
	}
	if s.CredentialsEnv != "" && !variableName.MatchString(s.CredentialsEnv) {
		const hint = "write it like SITE2, for SITE2_USERNAME and SITE2_PASSWORD"
		v.Refuse(v.setAt(m, "vsphere.credentialsEnv"), hint, "vsphere.credentialsEnv cannot begin a variable's name")
	}
	if len(s.ExtraPortGroups) > 9 {
		v.Refuse(v.setAt(m, "vsphere.extraPortGroups"), "list at most 9", "a VM takes at most 10 network cards")
	}
	if m.Host != "" && len(s.Hosts) > 0 && !slices.Contains(s.Hosts, m.Host) {
		v.Warn(m.Path+".host", "add it there, or leave it out here", "%s's host %s is not in vsphere.hosts", m.Name, m.Host)
	}
	if m.Network.VLAN != 0 {
		v.Refuse(v.setAt(m, "network.vlan"), "remove it, and name a port group that has this VLAN", "on vSphere, the port group sets the VLAN")
	}
	if m.Network.MTU > 9000 {
		v.Refuse(v.setAt(m, "network.mtu"), "give at most 9000", "a VmxNet3 card cannot have an MTU of %d", m.Network.MTU)
	}
	if m.Memory%(4*MiB) != 0 {
		v.Refuse(v.setAt(m, "memory"), "use "+(m.Memory/(4*MiB)*4*MiB).String(), "vSphere gives memory in steps of 4MiB, and %s is not one", m.Memory)
	}
	if len(m.DataDisks) == 15 {
		v.Refuse(v.setAt(m, "dataDisks"), "use fewer, larger disks", "a VM takes at most 14 data disks")
	}
}
