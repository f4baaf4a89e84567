package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/platform"
)

const newTokenFix = "make a Read & Write token in this cluster's project, in Hetzner Console > Security > API tokens"

// verify tries a token: Hetzner must know it and, once the cluster has servers,
// it must be of their project and be allowed to write.
func verify(ctx context.Context, c *platform.Cluster, env platform.Env) error {
	api, err := newClient(env.Credential(tokenVariable), env.Dialer)
	if err != nil {
		return hint.Errorf(newTokenFix, "%v", err)
	}
	firewall, err := first(api.Firewall.AllWithOpts(ctx, hcloud.FirewallListOpts{ListOpts: owned(c)}))
	if err == nil && firewall != nil {
		// No call tells a token's permission, but an update with no fields needs it and changes nothing.
		_, _, err = api.Firewall.Update(ctx, firewall, hcloud.FirewallUpdateOpts{})
	} else if err == nil && hasServers(c) {
		err = seesServers(ctx, api, c)
	}
	switch {
	case is(err, "unauthorized"):
		return hint.Errorf(newTokenFix, "Hetzner does not know the token")
	case is(err, "forbidden", "token_readonly"):
		return hint.Errorf(newTokenFix, "the Hetzner token may only read")
	case is(err, "locked", "conflict", "maintenance"): // it got past the permission
		return nil
	}
	return failure("try the Hetzner token", err)
}

func hasServers(c *platform.Cluster) bool {
	for _, record := range c.Remembered {
		if record.Built {
			return true
		}
	}
	return false
}

func seesServers(ctx context.Context, api *hcloud.Client, c *platform.Cluster) error {
	server, err := first(api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: owned(c)}))
	if err == nil && server == nil {
		return hint.Errorf(newTokenFix, "it is of a project that does not hold the servers of %s", c.Spec.Name)
	}
	return err
}
