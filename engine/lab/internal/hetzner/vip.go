package hetzner

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// vipMover makes the calls that Talos makes when a server wins or gives up a
// VIP. They need the token and draw on the rate limit like any other, but they
// are not the operator's, so the ledger and the hooks leave them out.
type vipMover struct {
	cloud  *Cloud
	server *server
}

func (v vipMover) call(token, method, path string, body []byte) error {
	_, err := v.cloud.dispatch(&request{
		method: method, path: "/v1" + path, token: token, query: url.Values{}, body: body, byTalos: true, header: http.Header{},
	})
	return err
}

func (v vipMover) setAliases(token string, m *member, aliases ...string) error {
	body, err := json.Marshal(schema.ServerActionChangeAliasIPsRequest{Network: m.network.id, AliasIPs: append([]string{}, aliases...)})
	if err != nil {
		return err
	}
	return v.call(token, http.MethodPost, fmt.Sprintf("/servers/%d/actions/change_alias_ips", m.owner.id), body)
}

// member returns the server's place in the network that vip belongs to, or nil.
func (v vipMover) member(vip netip.Addr) *member {
	for _, m := range v.cloud.memberships(&v.server.object) {
		if m.network.lan.Subnet.Contains(vip) {
			return m
		}
	}
	return nil
}

// AcquireVIP takes an alias IP from its old holder, or assigns a floating IP.
func (v vipMover) AcquireVIP(vip netip.Addr, token string) error {
	c := v.cloud
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := v.member(vip); m != nil {
		if err := v.call(token, http.MethodGet, "/servers", nil); err != nil {
			return fmt.Errorf("error getting server list: %w", err)
		}
		for _, old := range m.network.members {
			if slices.Contains(old.aliases, vip) {
				if err := v.setAliases(token, old); err != nil {
					return err
				}
			}
		}
		return v.setAliases(token, m, vip.String())
	}
	if err := v.call(token, http.MethodGet, "/floating_ips", nil); err != nil {
		return fmt.Errorf("error getting floatingIPs list: %w", err)
	}
	for _, a := range c.floatingIPs.items {
		if a.ip == vip {
			return v.call(token, http.MethodPost, fmt.Sprintf("/floating_ips/%d/actions/assign", a.id), fmt.Appendf(nil, `{"server":%d}`, v.server.id))
		}
	}
	return fmt.Errorf("error assigning %q to server %d: floating IP / alias IP is not found", vip, v.server.id)
}

// ReleaseVIP clears the server's alias IPs. A floating IP stays where it is.
func (v vipMover) ReleaseVIP(vip netip.Addr, token string) error {
	v.cloud.mu.Lock()
	defer v.cloud.mu.Unlock()
	if m := v.member(vip); m != nil {
		return v.setAliases(token, m)
	}
	return nil
}
