package hetzner

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const startTime = 5 * time.Second

func (c *Cloud) servePower() {
	power := func(name, command string, do func(*server)) {
		onAction(c, &c.servers, name, "", func(r *request, s *server, _ none) (reply, error) {
			if name == "poweron" && len(c.links(s)) == 0 {
				return nil, refuse("service_error", "server has no network interface")
			}
			return c.act(r, job{command: command, takes: startTime, holds: []*object{&s.object}, done: func() { do(s) }})
		})
	}
	power("poweron", "start_server", c.powerOn)
	power("poweroff", "stop_server", (*server).powerOff)
	power("reset", "reset_server", func(s *server) { s.powerOff(); c.powerOn(s) })
	power("shutdown", "shutdown_server", func(s *server) { c.pressButton(s, func() {}) })
	power("reboot", "reboot_server", func(s *server) { c.pressButton(s, func() { c.powerOn(s) }) })

	onAction(c, &c.servers, "enable_rescue", "", c.enableRescue)
	onAction(c, &c.servers, "disable_rescue", "", func(r *request, s *server, _ none) (reply, error) {
		return c.do(r, &s.object, time.Second, func() { s.rescue = nil })
	})
	onAction(c, &c.servers, "attach_iso", "iso", func(r *request, s *server, in schema.ServerActionAttachISORequest) (reply, error) {
		iso, err := lookUp(&c.isos, "iso", in.ISO)
		if err != nil {
			return nil, err
		}
		if *iso.Architecture != s.model.Architecture {
			return nil, invalid("iso", "ISO has wrong architecture for the server type.")
		}
		return c.do(r, &s.object, time.Second, func() { s.setISO(&iso) })
	})
	onAction(c, &c.servers, "detach_iso", "", func(r *request, s *server, _ none) (reply, error) {
		return c.do(r, &s.object, time.Second, func() { s.setISO(nil) })
	})
}

func (s *server) setISO(iso *schema.ISO) {
	if s.iso = iso; s.machine != nil {
		s.machine.SetISO(s.isoImage())
	}
}

type rescueRequest struct {
	Type    *string `json:"type"`
	SSHKeys []int64 `json:"ssh_keys"`
}

func (c *Cloud) enableRescue(r *request, s *server, in rescueRequest) (reply, error) {
	keys, err := c.publicKeys(list(in.SSHKeys, func(id int64) schema.IDOrName { return schema.IDOrName{ID: id} }))
	switch {
	case err != nil:
		return nil, err
	case valueOr(in.Type, "linux64") != "linux64":
		return nil, invalid("type", "Must be one of: linux64.")
	case s.rescue != nil:
		return nil, refuse("rescue_already_enabled", "rescue mode is already enabled")
	}
	order := &rescueOrder{keys: keys, password: rand.Text()}
	a := c.start(r, job{command: r.operation, takes: 2 * time.Second, holds: []*object{&s.object}, done: func() { s.rescue = order }})
	return reply{"action": a.view, "root_password": order.password}, nil
}

// powerOn boots the rescue system if it was ordered, else the ISO, else the disk.
func (c *Cloud) powerOn(s *server) {
	switch {
	case s.on() || c.servers.find(schema.IDOrName{ID: s.id}) == nil:
	case s.rescue != nil || s.disk.linux && s.iso == nil:
		c.startLinux(s)
	default:
		c.startMachine(s)
	}
}

func (s *server) powerOff() {
	if s.stopLinux(); s.machine != nil {
		s.machine.PowerOff()
	}
}

// pressButton asks a running system to shut down, and calls then once it has.
// The action does not wait for that.
func (c *Cloud) pressButton(s *server, then func()) {
	l, m := s.linux, s.machine
	if !s.on() || c.faults.ignoreShutdown.On(s.name) {
		return
	}
	c.world.Go(func(ctx context.Context) {
		if l == nil && m.Shutdown(ctx) != nil || l != nil && c.world.Clock.Sleep(ctx, startTime) != nil {
			return
		}
		c.locked(func() {
			if s.linux != l {
				return
			}
			if l != nil && l.rescue != nil {
				l.rescue.Sync()
			}
			s.stopLinux()
			then()
		})
	})
}
