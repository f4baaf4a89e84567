package metal

import "go.yaml.in/yaml/v3"

// The parts of a machine config that this driver writes.

const v1 = "v1alpha1"

func encode[T mainDoc | document](doc T) []*yaml.Node {
	var node yaml.Node
	_ = node.Encode(doc) // only strings, numbers and lists
	return []*yaml.Node{&node}
}

type mainDoc struct {
	Machine machineDoc `yaml:"machine"`
}

type machineDoc struct {
	CertSANs []string   `yaml:"certSANs,omitempty"`
	Install  installDoc `yaml:"install,omitempty"`
	Network  networkDoc `yaml:"network,omitempty"`
}

type installDoc struct {
	Selector diskSelector `yaml:"diskSelector"`
}

type diskSelector struct {
	Serial string `yaml:"serial,omitempty"`
	WWID   string `yaml:"wwid,omitempty"`
}

type networkDoc struct {
	Interfaces []device `yaml:"interfaces"`
}

type device struct {
	Interface string `yaml:"interface,omitempty"`
	Selector  struct {
		MAC      string `yaml:"hardwareAddr,omitempty"`
		Physical bool   `yaml:"physical,omitempty"`
	} `yaml:"deviceSelector,omitempty"`
	Settings settings `yaml:",inline"`
	VLANs    []vlan   `yaml:"vlans,omitempty"`
}

type vlan struct {
	ID       int      `yaml:"vlanId"`
	Settings settings `yaml:",inline"`
}

type settings struct {
	DHCP      bool     `yaml:"dhcp,omitempty"`
	Addresses []string `yaml:"addresses,omitempty"`
	Routes    []route  `yaml:"routes,omitempty"`
	MTU       int      `yaml:"mtu,omitempty"`
	VIP       sharedIP `yaml:"vip,omitempty"`
}

type route struct {
	Network string `yaml:"network,omitempty"`
	Gateway string `yaml:"gateway"`
}

type sharedIP struct {
	IP string `yaml:"ip"`
}

// document is any of the network documents of Talos 1.12.
type document struct {
	Version   string    `yaml:"apiVersion"`
	Kind      string    `yaml:"kind"`
	Name      string    `yaml:"name"`
	Selector  match     `yaml:"selector,omitempty"`
	Link      string    `yaml:"link,omitempty"`
	Parent    string    `yaml:"parent,omitempty"`
	VLAN      int       `yaml:"vlanID,omitempty"`
	MTU       int       `yaml:"mtu,omitempty"`
	Addresses []address `yaml:"addresses,omitempty"`
	Routes    []route   `yaml:"routes,omitempty"`
}

type match struct {
	Match string `yaml:"match"`
}

type address struct {
	Address string `yaml:"address"`
}
