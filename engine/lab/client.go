package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// controls answers the requests of a Client.
func (l *Lab) controls() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(l.Report()) // fails only if the client has gone
	})
	mux.HandleFunc("POST /faults", func(w http.ResponseWriter, r *http.Request) {
		if err := l.Fault(r.FormValue("name"), r.FormValue("arg")); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	return mux
}

// Client controls a lab that runs in another process.
type Client struct{ address string }

// Connect returns a client of the lab whose TALWIZ_LAB is address.
func Connect(address string) *Client { return &Client{address: address} }

// Report returns the lab's records.
func (c *Client) Report(ctx context.Context) (r Report, err error) {
	err = c.do(ctx, http.MethodGet, "/report", &r)
	return r, err
}

// Fault injects a fault.
func (c *Client) Fault(ctx context.Context, name, arg string) error {
	return c.do(ctx, http.MethodPost, "/faults?"+url.Values{"name": {name}, "arg": {arg}}.Encode(), nil)
}

func (c *Client) do(ctx context.Context, method, path string, into any) error {
	door, err := netip.ParseAddrPort(strings.TrimPrefix(c.address, "http://"))
	if err != nil || !door.Addr().IsLoopback() {
		return fmt.Errorf("%q is not the address of a lab, which looks like http://127.0.0.1:PORT", c.address)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+door.String()+path, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no lab answers at %s: %w", c.address, err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return fmt.Errorf("read the lab's reply: %w", err)
	case response.StatusCode != http.StatusOK:
		return errors.New(strings.TrimSpace(string(body)))
	case into != nil:
		return json.Unmarshal(body, into)
	}
	return nil
}
