package hetzner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/platform"
)

// withUnlabelled adds the nodes whose servers exist, but have lost the labels by which they are listed.
func (d *driver) withUnlabelled(ctx context.Context, v *view, listed []platform.Resource) ([]platform.Resource, error) {
	for _, node := range slices.Sorted(maps.Keys(v.c.Remembered)) {
		id := int64(v.c.Remembered[node].ID)
		if id == 0 || v.server(v.c, node) != nil {
			continue
		}
		s, _, err := d.api.Server.GetByID(ctx, id)
		if err != nil {
			return nil, failure("look for the server of "+node, err)
		}
		if s == nil || s.Labels[labelOwner] != "" && !v.owns(s.Labels) {
			continue
		}
		listed = slices.DeleteFunc(listed, func(r platform.Resource) bool {
			disk := r.Kind == kindVolume && slices.ContainsFunc(s.Volumes, func(vol *hcloud.Volume) bool { return fmt.Sprint(vol.ID) == r.Value("id") })
			return disk || r.Kind == kindBuilder && r.Name == s.Name
		})
		cause := fmt.Sprintf("its server %d no longer has the labels %s=%s and %s=%s", id, labelOwner, v.c.Owner, labelNode, node)
		listed = append(listed, platform.HiddenMachine(node, cause))
	}
	return listed, nil
}
