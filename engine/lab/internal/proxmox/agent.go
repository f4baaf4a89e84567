package proxmox

import (
	"strings"
	"time"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
)

// latePings is how many calls a late guest agent misses.
const latePings = 3

func (c *Cluster) askAgent(r *request) ([]node.Interface, error) {
	v, err := c.vm(r)
	switch {
	case err != nil:
		return nil, err
	case !v.agentEnabled():
		return nil, fail("No QEMU guest agent configured")
	case !v.running():
		return nil, fail("VM %d is not running", v.id)
	}
	if v.machine != nil && !c.faults.agentAbsent.On("") {
		if links, err := v.machine.AgentInterfaces(); err == nil {
			if v.pings++; v.pings > latePings || !c.faults.agentLate.On("") {
				return links, nil
			}
		}
	}
	_ = c.sleep(r.ctx, 3*time.Second) // which keeps one of the host's workers busy
	return nil, fail("QEMU guest agent is not running")
}

func (c *Cluster) agentPing(r *request) (any, error) {
	_, err := c.askAgent(r)
	return object{"result": object{}}, err
}

func (c *Cluster) agentInterfaces(r *request) (any, error) {
	links, err := c.askAgent(r)
	list := []object{}
	for _, link := range links {
		o := object{"name": link.Name, "hardware-address": strings.ToLower(link.MAC)}
		var addresses []object
		for _, a := range link.Addresses {
			kind := "ipv6"
			if a.Addr().Is4() {
				kind = "ipv4"
			}
			addresses = append(addresses, object{"ip-address": a.Addr().String(), "ip-address-type": kind, "prefix": a.Bits()})
		}
		if addresses != nil {
			o["ip-addresses"] = addresses
		}
		list = append(list, o)
	}
	return object{"result": list}, err
}
