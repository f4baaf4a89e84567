package hetzner

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
)

const (
	kubernetesPort = 6443
	talosPort      = 50000
	// deadPort stands for a destination at which no target is ever healthy.
	deadPort = -1
)

// service is one port of a load balancer, as it is sent and as it is shown.
type service struct {
	Protocol        string      `json:"protocol"`
	ListenPort      int         `json:"listen_port"`
	DestinationPort int         `json:"destination_port"`
	ProxyProtocol   *bool       `json:"proxyprotocol"`
	HealthCheck     healthCheck `json:"health_check"`
}

type healthCheck struct {
	Protocol string     `json:"protocol"`
	Port     int        `json:"port"`
	Interval int        `json:"interval"`
	Timeout  int        `json:"timeout"`
	Retries  *int       `json:"retries"`
	HTTP     *httpCheck `json:"http,omitempty"`
}

type httpCheck struct {
	Domain      *string  `json:"domain"`
	Path        string   `json:"path"`
	Response    string   `json:"response"`
	StatusCodes []string `json:"status_codes,omitempty"`
	TLS         bool     `json:"tls"`
}

func (s service) check() error {
	switch h := s.HealthCheck; {
	case !slices.Contains([]string{"tcp", "http", "https"}, s.Protocol):
		return invalid("protocol", "Must be one of: tcp, http, https.")
	case !isPort(s.ListenPort):
		return invalid("listen_port", "Must be between 1 and 65535.")
	case !isPort(s.DestinationPort):
		return invalid("destination_port", "Must be between 1 and 65535.")
	case s.ProxyProtocol == nil:
		return missing("proxyprotocol")
	case h.Protocol != "tcp" && h.Protocol != "http", !isPort(h.Port), h.Interval < 1, h.Timeout < 1, valueOr(h.Retries, -1) < 0:
		return invalid("health_check", "Protocol, port, interval, timeout and retries are required.")
	case (h.Protocol == "http") != (h.HTTP != nil && h.HTTP.Path != ""):
		return invalid("health_check", "An HTTP check, and no other, needs http with a path.")
	}
	return nil
}

// passes reports whether the check can succeed on a Talos node. Its API
// server speaks only TLS, and answers 401 to whoever has no credentials.
func (s service) passes() bool {
	h := s.HealthCheck
	switch {
	case *s.ProxyProtocol || s.Protocol != "tcp":
		return false
	case h.Protocol == "tcp":
		return slices.Contains([]int{s.DestinationPort, kubernetesPort, talosPort}, h.Port)
	}
	return h.Port == s.DestinationPort && h.Port != talosPort && h.HTTP.TLS && slices.ContainsFunc(h.HTTP.StatusCodes, func(pattern string) bool {
		ok, _ := path.Match(pattern, "401") // a malformed pattern matches nothing
		return ok
	})
}

func (b *balancer) serviceAt(port int) (int, error) {
	i := slices.IndexFunc(b.services, func(s service) bool { return s.ListenPort == port })
	if i < 0 {
		return i, refuse("not_found", "no service listens on port %d", port)
	}
	return i, nil
}

func (b *balancer) roomFor(s service) error {
	if _, err := b.serviceAt(s.ListenPort); err == nil {
		return refuse("source_port_already_used", "port %d is already in use", s.ListenPort)
	}
	if len(b.services) >= b.model.MaxServices {
		return overLimit("service", "load_balancer_service_limit")
	}
	return nil
}

func (c *Cloud) serveServices() {
	onAction(c, &c.balancers, "add_service", "", func(r *request, b *balancer, in service) (reply, error) {
		if err := cmp.Or(in.check(), b.roomFor(in)); err != nil {
			return nil, err
		}
		return c.do(r, &b.object, time.Second, func() { b.services = append(b.services, in) })
	})
	onAction(c, &c.balancers, "update_service", "listen_port", func(r *request, b *balancer, in service) (reply, error) {
		i, err := b.serviceAt(in.ListenPort)
		if err != nil {
			return nil, err
		}
		// The request is read over a copy of the service, so what it leaves out stays.
		var s service
		old, err := json.Marshal(b.services[i])
		if err = cmp.Or(err, json.Unmarshal(old, &s), json.Unmarshal(r.body, &s)); s.HealthCheck.Protocol == "tcp" {
			s.HealthCheck.HTTP = nil
		}
		if err = cmp.Or(err, s.check()); err != nil {
			return nil, err
		}
		return c.do(r, &b.object, time.Second, func() { b.services[i] = s })
	})
	onAction(c, &c.balancers, "delete_service", "listen_port", func(r *request, b *balancer, in service) (reply, error) {
		i, err := b.serviceAt(in.ListenPort)
		if err != nil {
			return nil, err
		}
		return c.do(r, &b.object, time.Second, func() { b.services = slices.Delete(b.services, i, i+1) })
	})
}

// backends returns the servers that a load balancer's targets name.
func (c *Cloud) backends(b *balancer) []*server {
	return where(c.servers.items, func(s *server) bool {
		return slices.ContainsFunc(b.targets, func(t backend) bool { return t.covers(s) })
	})
}

// wire makes the forwarder do what the API says. It uses the private network
// only if every target does.
func (c *Cloud) wire(b *balancer) {
	config := node.BalancerConfig{Ports: map[int]int{}}
	if b.public {
		config.Public = b.ipv4
	}
	private := !slices.ContainsFunc(b.targets, func(t backend) bool { return !t.private })
	networks := c.memberships(&b.object)
	if private && len(networks) > 0 {
		config.Private, config.LAN = networks[0].ip, networks[0].network.lan
	}
	for _, s := range b.services {
		if config.Ports[s.ListenPort] = deadPort; s.passes() {
			config.Ports[s.ListenPort] = s.DestinationPort
		}
	}
	for _, s := range c.backends(b) {
		if s.machine != nil && (!private || config.LAN != nil) {
			config.Targets = append(config.Targets, s.machine)
		}
	}
	if old := b.wired; old.Public != config.Public || old.Private != config.Private || old.LAN != config.LAN ||
		!maps.Equal(old.Ports, config.Ports) || !slices.Equal(old.Targets, config.Targets) {
		b.wired = config
		b.forwarder.Configure(config)
	}
}

func (b *balancer) health(target *server) []schema.LoadBalancerTargetHealthStatus {
	return list(b.services, func(s service) schema.LoadBalancerTargetHealthStatus {
		status := "unhealthy"
		if slices.Contains(b.wired.Targets, target.machine) && b.forwarder.Healthy(target.machine, s.ListenPort) {
			status = "healthy"
		}
		return schema.LoadBalancerTargetHealthStatus{ListenPort: s.ListenPort, Status: status}
	})
}
