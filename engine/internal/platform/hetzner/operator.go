package hetzner

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/spec"
)

// echoURL answers with the address that it was asked from.
const echoURL = "https://ipv4.icanhazip.com"

const maxEcho = 64

// lookup is this computer's public address, or why it could not be found. It is zero if nobody asked.
type lookup struct {
	address netip.Addr
	err     error
}

// allowed gives hetzner.allow, or its default.
func allowed(h spec.Hetzner) []spec.Source {
	if len(h.Allow) == 0 && h.Access != spec.Private {
		return []spec.Source{spec.Auto}
	}
	return h.Allow
}

// operatorAddress asks a third party, so it does only for a firewall that is to follow this computer.
func (d *driver) operatorAddress(ctx context.Context, h spec.Hetzner) lookup {
	if !slices.Contains(allowed(h), spec.Auto) {
		return lookup{}
	}
	return d.findOperator(ctx)
}

func (d *driver) findOperator(ctx context.Context) lookup {
	found, _ := d.operator.get(func() (lookup, error) {
		address, err := d.askEcho(ctx)
		return lookup{address, err}, ctx.Err()
	})
	return found
}

func (d *driver) askEcho(ctx context.Context) (netip.Addr, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, echoURL, nil) // the URL is sound
	req.Close = true
	resp, err := (&http.Client{Transport: d.env.Dialer.Transport("", maxEcho), Timeout: 4 * time.Second}).Do(req)
	if err != nil {
		return netip.Addr{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(resp.Body) // a part of a reply is no address
	ip, _ := netip.ParseAddr(strings.TrimSpace(string(body)))
	if resp.StatusCode != http.StatusOK || !ip.Is4() || !ip.IsGlobalUnicast() || ip.IsPrivate() {
		return netip.Addr{}, errors.New(echoURL + " did not answer with a public address")
	}
	return ip, nil
}

// isShutOut stands in for an address that is not known. A firewall drops a
// connection without a word, where a node that runs would take or refuse it.
func (d *driver) isShutOut(ctx context.Context, v *view) bool {
	if v.operator.address.IsValid() || v.c.Spec.Hetzner.Access == spec.Private {
		return false
	}
	asked, heard := d.knock(ctx, v, func(s *hcloud.Server) net.IP { return s.PublicNet.IPv4.IP })
	return asked && !heard
}

// knock reports whether any node runs, and whether one takes or refuses a connection at an address.
func (d *driver) knock(ctx context.Context, v *view, at func(*hcloud.Server) net.IP) (asked, answered bool) {
	settled := where(v.servers, func(s *hcloud.Server) bool {
		record := v.c.Remembered[s.Labels[labelNode]]
		return s.Status == hcloud.ServerStatusRunning && v.owns(s.Labels) && record.Joined && record.Restarting == ""
	})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var probes sync.WaitGroup
	var heard atomic.Bool
	for _, s := range settled {
		probes.Go(func() {
			conn, err := d.env.Dialer.DialNode(ctx, "tcp", net.JoinHostPort(at(s).String(), strconv.Itoa(talosPort)))
			if err == nil {
				_ = conn.Close()
			}
			if err == nil || errors.Is(err, syscall.ECONNREFUSED) {
				heard.Store(true)
				cancel()
			}
		})
	}
	probes.Wait()
	return len(settled) > 0, heard.Load()
}
