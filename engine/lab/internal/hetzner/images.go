package hetzner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
)

// contents is what a disk or an image holds. The zero value boots nothing.
type contents struct {
	linux bool // one of Hetzner's own systems
	talos *node.Image
}

type image struct {
	object
	contents
	description, arch string
	diskSize          int // GB
	creating          bool
	from              *schema.ImageCreatedFrom // nil for a system image
}

func (i *image) view() *schema.Image {
	if i == nil {
		return nil
	}
	v := &schema.Image{
		ID: i.id, Type: "snapshot", Status: "available", Description: i.description, Architecture: i.arch, DiskSize: float32(i.diskSize),
		Created: &i.created, CreatedFrom: i.from, OSFlavor: "unknown", Labels: i.labels, Protection: schema.ImageProtection{Delete: i.protected},
	}
	switch flavor, version, _ := strings.Cut(i.name, "-"); {
	case i.from == nil:
		v.Type, v.Name, v.OSFlavor, v.OSVersion, v.RapidDeploy = "system", &i.name, flavor, &version, true
	case i.creating:
		v.Status = "creating"
	default:
		v.ImageSize = new(float32(0.25))
	}
	return v
}

func (c *Cloud) serveImages() {
	c.images = table[*image]{
		kind: "image", sorts: "id name created", show: func(i *image) any { return i.view() },
		facts: func(i *image) map[string]string {
			v := i.view()
			return map[string]string{"type": v.Type, "status": v.Status, "architecture": i.arch, "bound_to": ""}
		},
		edit: func(i *image, in update) { i.description = valueOr(in.Description, i.description) },
	}
	for _, name := range []string{"debian-12", "debian-13", "ubuntu-22.04", "ubuntu-24.04"} {
		for _, arch := range []string{"x86", "arm"} {
			i := &image{object: c.images.object(c, name, nil), contents: contents{linux: true}, description: name, arch: arch, diskSize: 5}
			i.foreign = true
			c.images.add(c, i)
		}
	}
	c.images.serve(c, func(_ *request, i *image) (reply, error) {
		c.images.remove(c, i)
		for _, s := range c.servers.items {
			if s.image == i {
				s.image = nil
			}
		}
		return nil, nil
	})
	c.images.serveProtection(c)
	for _, route := range []string{"PUT /images/{id}", "DELETE /images/{id}", "POST /images/{id}/actions/change_protection"} {
		handle := c.routes[route]
		c.routes[route] = func(r *request) (reply, error) {
			if i, err := c.images.get(r.id); err == nil && i.from == nil {
				return nil, refuse("forbidden", "system images cannot be changed")
			}
			return handle(r)
		}
	}
}

// imageFor finds an image that a server of this architecture and disk can take.
func (c *Cloud) imageFor(ref schema.IDOrName, arch string, disk int) (*image, error) {
	at := slices.IndexFunc(c.images.items, func(i *image) bool {
		return i.id == ref.ID || ref.ID == 0 && i.from == nil && i.name == ref.Name && i.arch == arch
	})
	if at < 0 {
		return nil, invalid("image", "Unknown image.")
	}
	switch i := c.images.items[at]; {
	case i.creating:
		return nil, invalid("image", "Image is not available yet.")
	case i.arch != arch:
		return nil, invalid("image", "Image has wrong architecture for the server type.")
	case i.diskSize > disk:
		return nil, invalid("image", "Image disk is bigger than server type disk.")
	default:
		return i, nil
	}
}

func (c *Cloud) createImage(r *request, s *server, in schema.ServerActionCreateImageRequest) (reply, error) {
	if valueOr(in.Type, "snapshot") != "snapshot" {
		return nil, invalid("type", "Backups are not enabled for this server.")
	}
	if err := cmp.Or(checkLabels(in.Labels), c.images.room(c, 1)); err != nil {
		return nil, err
	}
	if s.readRescued(); s.ranTalos {
		c.violation("snapshot of %s, whose disk Talos has booted from", s)
	}
	i := &image{
		object: c.images.object(c, "", valueOr(in.Labels, nil)), contents: s.disk, arch: s.model.Architecture, diskSize: s.diskSize,
		description: valueOr(in.Description, s.name), creating: true, from: &schema.ImageCreatedFrom{ID: s.id, Name: s.name},
	}
	c.images.add(c, i)
	a := c.start(r, job{
		command: "create_image", takes: 45 * time.Second, holds: []*object{&s.object, &i.object},
		done: func() { i.creating = false }, undo: func() { c.images.remove(c, i) },
	})
	return reply{"action": a.view, "image": i.view()}, nil
}
