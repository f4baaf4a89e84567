package hetzner

import (
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/crypto/ssh"
)

type sshKey struct {
	object
	text string
	key  ssh.PublicKey
}

func (k *sshKey) view() schema.SSHKey {
	return schema.SSHKey{ID: k.id, Name: k.name, Fingerprint: ssh.FingerprintLegacyMD5(k.key), PublicKey: k.text, Labels: k.labels, Created: k.created}
}

func (c *Cloud) serveKeys() {
	c.keys = table[*sshKey]{
		kind: "ssh_key", sorts: "id name", show: func(k *sshKey) any { return k.view() },
		facts: func(k *sshKey) map[string]string { return map[string]string{"fingerprint": k.view().Fingerprint} },
	}
	c.keys.serve(c, func(_ *request, k *sshKey) (reply, error) {
		c.keys.remove(c, k)
		return nil, nil
	})
	onCreate(c, &c.keys, "name public_key", func(_ *request, in schema.SSHKeyCreateRequest) (reply, error) {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(in.PublicKey))
		if err != nil {
			return nil, invalid("public_key", "Not a valid SSH public key.")
		}
		k := &sshKey{text: in.PublicKey, key: key}
		if k.object, err = c.keys.admit(c, in.Name, in.Labels); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(c.keys.items, func(o *sshKey) bool { return o.view().Fingerprint == k.view().Fingerprint }) {
			return nil, taken("public_key", "SSH key with the same fingerprint already exists")
		}
		c.keys.add(c, k)
		return reply{"ssh_key": k.view()}, nil
	})
}

// publicKeys finds the keys that a request names.
func (c *Cloud) publicKeys(refs []schema.IDOrName) (keys []ssh.PublicKey, err error) {
	for _, ref := range refs {
		k := c.keys.find(ref)
		if k == nil {
			return nil, invalid("ssh_keys", "Unknown SSH key.")
		}
		keys = append(keys, k.key)
	}
	return keys, nil
}
