package world

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The two ways in which a dial fails.
var (
	errRefused = errors.New("connection refused") // the host is up, the port closed
	ErrNoRoute = errors.New("no route to host")   // nothing holds the address
)

// Operator is the address from which every client of the door seems to come.
const Operator = "203.0.113.250"

// Network connects dialers to hosts in memory. An address is an IP or a DNS name.
type Network struct {
	mu      sync.Mutex
	closed  bool
	hosts   []*Host
	holders map[string][]*Host // the first one answers
}

// newNetwork makes a network with no hosts.
func newNetwork() *Network { return &Network{holders: map[string][]*Host{}} }

// Host owns addresses and listens on ports, on all of its addresses at once.
type Host struct {
	net   *Network
	ports map[int]*listener
	conns map[*conn]string // to the address that was dialled
	admit func(address string, port int) bool
}

// NewHost adds a host that claims the given addresses.
func (n *Network) NewHost(addresses ...string) *Host {
	h := &Host{net: n, ports: map[int]*listener{}, conns: map[*conn]string{}}
	n.mu.Lock()
	n.hosts = append(n.hosts, h)
	n.mu.Unlock()
	for _, a := range addresses {
		h.Claim(a)
	}
	return h
}

// Holder returns the host that answers at address, or nil.
func (n *Network) Holder(address string) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.holder(address)
}

func (n *Network) holder(address string) *Host {
	if hosts := n.holders[strings.ToLower(address)]; len(hosts) > 0 {
		return hosts[0]
	}
	return nil
}

// Claim gives the host an address. In a conflict the earlier holder keeps
// answering until it lets go.
func (h *Host) Claim(address string) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	address = strings.ToLower(address)
	if !slices.Contains(h.net.holders[address], h) {
		h.net.holders[address] = append(h.net.holders[address], h)
	}
}

// Withdraw gives up an address but lets the connections made to it finish.
func (h *Host) Withdraw(address string) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	address = strings.ToLower(address)
	h.net.holders[address] = slices.DeleteFunc(h.net.holders[address], func(o *Host) bool { return o == h })
}

// Release gives up an address and cuts the connections made to it.
func (h *Host) Release(address string) {
	h.Withdraw(address)
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	for c, dialled := range h.conns {
		if dialled == strings.ToLower(address) {
			c.shut()
			delete(h.conns, c)
		}
	}
}

// Filter makes the host silent wherever admit, which must not block, reports false.
func (h *Host) Filter(admit func(address string, port int) bool) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.admit = admit
}

// Listen opens a port, in place of any listener that had it. Closing the
// listener leaves accepted connections open.
func (h *Host) Listen(port int) net.Listener {
	l := &listener{host: h, port: port, queue: make(chan *conn, 256), done: make(chan struct{})}
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if old := h.ports[port]; old != nil {
		old.shut()
	}
	h.ports[port] = l
	if h.net.closed {
		l.shut()
	}
	return l
}

// DialContext connects to a virtual host:port. It fits http.Transport, and
// fails with errRefused or ErrNoRoute.
func (n *Network) DialContext(_ context.Context, _, hostport string) (net.Conn, error) {
	address, portText, err := net.SplitHostPort(hostport)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, fmt.Errorf("dial tcp %s: invalid port", hostport)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	h := n.holder(address)
	if h == nil || n.closed || h.admit != nil && !h.admit(address, port) {
		return nil, fmt.Errorf("dial tcp %s: %w", hostport, ErrNoRoute)
	}
	return h.dial(address, port)
}

// Dial connects to the host from inside its own network, past any filter.
func (h *Host) Dial(address string, port int) (net.Conn, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	return h.dial(address, port)
}

func (h *Host) dial(address string, port int) (net.Conn, error) {
	n, hostport := h.net, net.JoinHostPort(address, strconv.Itoa(port))
	if l := h.ports[port]; l != nil {
		client, server := pipe(hostport)
		server.closed = func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(h.conns, server)
		}
		select {
		case l.queue <- server:
			h.conns[server] = strings.ToLower(address)
			return client, nil
		default: // the backlog is full
		}
	}
	return nil, fmt.Errorf("dial tcp %s: %w", hostport, errRefused)
}

func (n *Network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	for _, h := range n.hosts {
		for _, l := range h.ports {
			l.shut()
		}
		for c := range h.conns {
			c.shut()
		}
	}
}

type listener struct {
	host  *Host
	port  int
	queue chan *conn
	done  chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.queue:
		return c, nil
	case <-l.done:
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr { return address(":" + strconv.Itoa(l.port)) }

func (l *listener) Close() error {
	l.host.net.mu.Lock()
	defer l.host.net.mu.Unlock()
	l.shut()
	return nil
}

// shut needs the network's lock.
func (l *listener) shut() {
	if l.host.ports[l.port] != l {
		return
	}
	delete(l.host.ports, l.port)
	close(l.done)
	for {
		select {
		case c := <-l.queue:
			c.shut()
			delete(l.host.conns, c)
		default:
			return
		}
	}
}
