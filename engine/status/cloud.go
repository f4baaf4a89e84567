package status

import (
	"net/netip"

	"github.com/talwiz/talwiz/engine/spec"
)

// Cloud is what a cloud sells. Prices are for a month, without VAT.
type Cloud struct {
	Currency  string
	Locations []Location
	Networks  []CloudNetwork
	// VolumeGiB is the price of each GiB of a data disk.
	VolumeGiB float64
	// Operator is this computer's public address, if that could be found.
	Operator netip.Addr
}

// Location is a place where servers can be ordered.
type Location struct {
	Name, City, Country string
	// Zone names the locations that one private network can span.
	Zone string
	// ServerTypes lists the cheapest first.
	ServerTypes []ServerType
	// These are the prices of the two kinds of public endpoint.
	FloatingIP, LoadBalancer float64
}

// ServerType is a size of server in one location.
type ServerType struct {
	Name string
	// Arch is amd64 or arm64.
	Arch         string
	CPU          int
	Memory, Disk spec.Size
	Dedicated    bool
	// Available is false while it is sold out.
	Available bool
	// Price includes the server's public address.
	Price float64
}

// CloudNetwork is a private network that exists already.
type CloudNetwork struct {
	Name, Zone string
	Range      netip.Prefix
	Subnets    []netip.Prefix
	// Used lists the addresses that its servers and load balancers hold.
	Used []netip.Addr
}
