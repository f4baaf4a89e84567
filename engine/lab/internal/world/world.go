// Package world is what every part of the lab shares: a scaled clock, a
// virtual network, a certificate authority, the faults and the ledger.
package world

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// World is one simulated datacentre. Worlds share nothing with each other.
type World struct {
	Clock  Clock
	Net    *Network
	LAN    *LAN // 192.0.2.0/24, with its router at .1 and DHCP from .100 to .199
	CA     *CA
	Faults *Faults
	Ledger *Ledger
	Hooks  Hooks // set before any service starts

	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex // orders Go against Close
	wg     sync.WaitGroup
}

// New makes an empty world whose clock runs at the given speed.
func New(speed float64) (*World, error) {
	ca, err := NewCA("talwiz lab")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &World{
		Clock: Clock{Speed: speed},
		Net:   newNetwork(),
		LAN: &LAN{
			Subnet:    netip.MustParsePrefix("192.0.2.0/24"),
			Gateway:   netip.MustParseAddr("192.0.2.1"),
			DHCPFirst: netip.MustParseAddr("192.0.2.100"),
			DHCPLast:  netip.MustParseAddr("192.0.2.199"),
		},
		CA:     ca,
		Faults: newFaults(),
		Ledger: &Ledger{},
		ctx:    ctx,
		cancel: cancel,
	}, nil
}

// Context ends when the world is closed.
func (w *World) Context() context.Context { return w.ctx }

// Go runs f in a goroutine that Close cancels and waits for. After Close it
// runs nothing and reports false.
func (w *World) Go(f func(ctx context.Context)) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return false
	}
	w.wg.Go(func() { f(w.ctx) })
	return true
}

// Serve answers HTTP on l, over TLS unless config is nil, until l or the
// world is closed.
func (w *World) Serve(l net.Listener, config *tls.Config, h http.Handler) {
	server := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // failed handshakes are the client's to report
		BaseContext:       func(net.Listener) context.Context { return w.ctx },
	}
	if config != nil {
		l = tls.NewListener(l, config)
	}
	if !w.Go(func(context.Context) {
		_ = server.Serve(l) // its only error is that l was closed
		_ = server.Close()
	}) {
		_ = l.Close()
	}
}

// Close cuts every connection, and stops and waits for every goroutine.
func (w *World) Close() {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.Net.close()
	w.wg.Wait()
}
