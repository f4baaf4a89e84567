// Package hetzner models one Hetzner Cloud project as an API token sees it: its
// wire behaviour, catalogue, actions, servers and all that attaches to them.
package hetzner

import (
	"crypto/rand"
	"crypto/tls"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/talwiz/talwiz/engine/lab/internal/node"
	"github.com/talwiz/talwiz/engine/lab/internal/world"
)

const (
	// Host is the name that the API answers to, on port 443.
	Host = "api.hetzner.cloud"
	// echoHost tells a caller the address that it comes from.
	echoHost = "ipv4.icanhazip.com"
)

// Cloud is the project and all that is in it.
type Cloud struct {
	world    *world.World
	fleet    *node.Fleet
	tokens   Tokens
	internet *world.LAN
	routes   map[string]handler
	faults   switches

	// mu guards all that follows. Handlers hold it throughout, and never wait.
	mu       sync.Mutex
	serial   int64
	budget   float64 // requests left at refilled
	refilled time.Time
	quotas   map[string]int // by a table's plural
	operator netip.Addr
	actions  []*action

	locations     table[*entry[schema.Location]]
	serverTypes   table[*entry[schema.ServerType]]
	balancerTypes table[*entry[schema.LoadBalancerType]]
	isos          table[*entry[schema.ISO]]

	images      table[*image]
	keys        table[*sshKey]
	servers     table[*server]
	networks    table[*network]
	primaryIPs  table[*address]
	floatingIPs table[*address]
	firewalls   table[*firewall]
	groups      table[*group]
	volumes     table[*volume]
	balancers   table[*balancer]
}

// Start puts the API on the world's network and registers its faults.
func Start(w *world.World, fleet *node.Fleet) (*Cloud, error) {
	cert, err := w.CA.Issue(Host, echoHost)
	if err != nil {
		return nil, err
	}
	c := &Cloud{
		world: w, fleet: fleet, tokens: Tokens{newToken(), newToken(), newToken()},
		internet: &world.LAN{Subnet: netip.MustParsePrefix("203.0.113.0/24"), Gateway: netip.MustParseAddr("172.31.1.1"), Routed: true},
		routes:   map[string]handler{},
		// IDs pass 32 bits, as real ones may.
		serial: 5_000_000_000, budget: rateLimit, refilled: time.Now(),
		quotas: defaultQuotas(), operator: netip.MustParseAddr(world.Operator),
	}
	for _, register := range []func(){
		c.registerFaults, c.serveCatalog, c.serveActions, c.serveImages, c.serveKeys, c.serveServers, c.servePower, c.serveNetworks,
		c.serveMembers, c.serveAddresses, c.serveFirewalls, c.serveGroups, c.serveVolumes, c.serveBalancers,
	} {
		register()
	}
	if _, err := c.addStranger("someone-elses-server"); err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{cert}}
	w.Serve(w.Net.NewHost(Host).Listen(443), config, w.Watch("hetzner", nil, http.HandlerFunc(c.answer)))
	w.Serve(w.Net.NewHost(echoHost).Listen(443), config, w.Watch("echo", nil, http.HandlerFunc(c.echo)))
	return c, nil
}

// Tokens are the project's API tokens. Second is one to rotate to, and Reader may only read.
type Tokens struct{ First, Second, Reader string }

func (t Tokens) all() []string { return []string{t.First, t.Second, t.Reader} }

func newToken() string { return (rand.Text() + rand.Text() + rand.Text())[:64] }

// Tokens returns the project's API tokens.
func (c *Cloud) Tokens() Tokens { return c.tokens }

func (c *Cloud) nextID() int64 {
	c.serial++
	return c.serial
}

func (c *Cloud) violation(format string, args ...any) {
	c.world.Ledger.Violation("hetzner: "+format, args...)
}

// locked edits the project outside a request.
func (c *Cloud) locked(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	edit()
	c.refit()
}

func (c *Cloud) echo(w http.ResponseWriter, _ *http.Request) {
	c.mu.Lock()
	text := c.operator.String() + "\n"
	c.mu.Unlock()
	if c.faults.echoBroken.On("") {
		text = "<html><body>Sign in to use this network</body></html>\n"
	}
	_, _ = w.Write([]byte(text)) // it fails only when the client has left
}
