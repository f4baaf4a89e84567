package hetzner

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const volumesPerServer = 16

type volume struct {
	object
	size     int // GB
	location schema.Location
	format   *string
	server   *server
}

func (v *volume) device() string { return fmt.Sprint("/dev/disk/by-id/scsi-0HC_Volume_", v.id) }

func (c *Cloud) volumesOf(s *server) []*volume {
	return where(c.volumes.items, func(v *volume) bool { return v.server == s })
}

func (c *Cloud) showVolume(v *volume) schema.Volume {
	view := schema.Volume{
		ID: v.id, Name: v.name, Labels: v.labels, Created: v.created, Status: "available", Size: v.size, Location: v.location,
		Format: v.format, LinuxDevice: v.device(), Protection: schema.VolumeProtection{Delete: v.protected},
	}
	if v.server != nil {
		view.Server = &v.server.id
	}
	if c.doing(&v.object, "create_volume") {
		view.Status = "creating"
	}
	return view
}

func checkSize(size, least int) error {
	if size < least || size > 10240 {
		return invalid("size", "Must be between %d and 10240.", least)
	}
	return nil
}

func (c *Cloud) checkVolumeFits(v *volume, s *server) error {
	switch {
	case v.server != nil:
		return refuse("volume_already_attached", "volume is already attached to a server")
	case v.location != s.location:
		return invalid("server", "Volume and server must be in the same location.")
	case len(c.volumesOf(s)) >= volumesPerServer:
		return overLimit("volumes per server", "volumes_per_server_limit")
	}
	return nil
}

func (c *Cloud) serveVolumes() {
	t := &c.volumes
	*t = table[*volume]{
		kind: "volume", sorts: "id name created", show: func(v *volume) any { return c.showVolume(v) },
		facts: func(v *volume) map[string]string { return map[string]string{"status": c.showVolume(v).Status} },
	}
	t.serve(c, func(_ *request, v *volume) (reply, error) {
		if v.server != nil {
			return nil, refuse("service_error", "volume with ID '%d' is still attached to a server", v.id)
		}
		t.remove(c, v)
		return nil, nil
	})
	t.serveProtection(c)
	onCreate(c, t, "name size", c.createVolume)
	onAction(c, t, "attach", "server", func(r *request, v *volume, in schema.VolumeActionAttachVolumeRequest) (reply, error) {
		s, err := c.servers.claim(c, r, in.Server)
		if err == nil {
			err = c.checkVolumeFits(v, s)
		}
		if err != nil {
			return nil, err
		}
		return c.act(r, attachVolume(v, s, nil))
	})
	onAction(c, t, "detach", "", func(r *request, v *volume, _ none) (reply, error) {
		holds := []*object{&v.object}
		if v.server != nil {
			if _, err := c.servers.claim(c, r, v.server.id); err != nil {
				return nil, err
			}
			holds = append(holds, &v.server.object)
		}
		return c.act(r, job{command: "detach_volume", takes: 3 * time.Second, holds: holds, done: func() { v.server = nil }})
	})
	onAction(c, t, "resize", "size", func(r *request, v *volume, in schema.VolumeActionResizeVolumeRequest) (reply, error) {
		if err := checkSize(in.Size, v.size+1); err != nil {
			return nil, err
		}
		return c.act(r, job{command: "resize_volume", takes: 3 * time.Second, holds: []*object{&v.object}, done: func() { v.size = in.Size }})
	})
}

func attachVolume(v *volume, s *server, after *action) job {
	return job{command: "attach_volume", takes: 3 * time.Second, holds: []*object{&v.object, &s.object}, after: after, done: func() { v.server = s }}
}

func (c *Cloud) createVolume(r *request, in schema.VolumeCreateRequest) (_ reply, err error) {
	v := &volume{size: in.Size, format: in.Format}
	var s *server
	switch format := valueOr(in.Format, "ext4"); {
	case (in.Server == nil) == (in.Location == nil):
		err = invalid("location", "Exactly one of location and server is required.")
	case format != "ext4" && format != "xfs":
		err = invalid("format", "Must be one of: ext4, xfs.")
	case valueOr(in.Automount, false) && in.Server == nil:
		err = invalid("automount", "A server is required.")
	case in.Server == nil:
		v.location, err = lookUp(&c.locations, "location", *in.Location)
	default:
		if s, err = c.servers.claim(c, r, *in.Server); err == nil {
			v.location = s.location
			err = c.checkVolumeFits(v, s)
		}
	}
	o, unfit := c.volumes.admit(c, in.Name, in.Labels)
	if err = cmp.Or(checkSize(in.Size, 10), err, unfit); err != nil {
		return nil, err
	}
	if c.faults.noVolumeSpace.On("") {
		return nil, refuse("no_space_left_in_location", "no volume space left in %s", v.location.Name)
	}
	v.object = o
	c.volumes.add(c, v)
	created := c.start(r, job{command: "create_volume", takes: 3 * time.Second, holds: []*object{&v.object}, undo: func() { c.volumes.remove(c, v) }})
	next := []schema.Action{}
	if s != nil {
		next = append(next, c.start(r, attachVolume(v, s, created)).view)
	}
	return reply{"volume": c.showVolume(v), "action": created.view, "next_actions": next}, nil
}
