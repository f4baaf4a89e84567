package hetzner

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// rateLimit is the size of the project's bucket, which gains a request a second.
const rateLimit = 3600

// request is one API call on its way to a handler.
type request struct {
	method, path, token string
	query               url.Values
	body                []byte
	byTalos             bool // a VIP holder sent it, and not the operator

	id        int64       // that the path names
	operation string      // such as create_server or poweron
	header    http.Header // of the reply
}

// reply is a JSON object, at the edge where it is encoded.
type reply map[string]any

type handler func(*request) (reply, error)

func (c *Cloud) answer(w http.ResponseWriter, in *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, in.Body, 1<<20))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	r := &request{method: in.Method, path: in.URL.Path, query: in.URL.Query(), body: body, header: w.Header()}
	if token, ok := strings.CutPrefix(in.Header.Get("Authorization"), "Bearer "); ok {
		r.token = token
	}
	c.world.Ledger.Request("hetzner")
	status, data := c.respond(r)
	if r.path == "/v1/servers" && r.method == http.MethodGet && c.faults.vipFlaps.On("") {
		_ = c.world.Faults.Inject("vip-failover", "") // fails only while nobody holds a VIP
	}
	w.Header().Set("X-Correlation-Id", strings.ToLower(rand.Text()[:16]))
	if data != nil {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(status)
	_, _ = w.Write(data) // it fails only when the client has left
}

// respond encodes under the lock, since a reply shares maps with the project.
func (c *Cloud) respond(r *request) (status int, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	body, err := c.dispatch(r)
	switch refused := refuse("server_error", "%v", err); {
	case err != nil:
		errors.As(err, &refused)
		status, body = refused.status, reply{"error": refused}
	case body == nil:
		return http.StatusNoContent, nil
	case r.method == http.MethodPost, r.operation == "delete_load_balancer":
		status = http.StatusCreated
	default:
		status = http.StatusOK
	}
	if data, err = json.Marshal(body); err != nil {
		return http.StatusInternalServerError, nil
	}
	return status, data
}

func (c *Cloud) dispatch(r *request) (reply, error) {
	if !slices.Contains(c.tokens.all(), r.token) || c.faults.tokenRevoked.On("") {
		return nil, refuse("unauthorized", "unable to authenticate")
	}
	if err := c.spend(r.header); err != nil {
		return nil, err
	}
	handle, err := c.route(r)
	if err != nil {
		return nil, err
	}
	if !r.byTalos && c.faults.unavailable.Take(r.operation) {
		return nil, refuse("unavailable", "service unavailable")
	}
	c.advance()
	if r.method == http.MethodGet {
		return handle(r)
	}
	switch {
	case c.faults.readOnly.On("") || r.token == c.tokens.Reader:
		return nil, refuse("forbidden", "not allowed because token is readonly")
	case c.faults.maintenance.On(""):
		return nil, refuse("maintenance", "cannot perform operation due to maintenance")
	case !r.byTalos:
		c.world.Ledger.Write()
		c.auditBody(r)
	}
	body, err := handle(r)
	c.advance()
	c.refit()
	if err == nil && !r.byTalos && c.faults.loseReply.Take(r.operation) {
		return nil, refuse("timeout", "the request could not be answered in time")
	}
	return body, err
}

func (c *Cloud) route(r *request) (handler, error) {
	rest, versioned := strings.CutPrefix(r.path, "/v1/")
	segments := strings.Split(rest, "/")
	if len(segments) > 1 {
		if id, err := strconv.ParseInt(segments[1], 10, 64); err == nil {
			r.id, segments[1] = id, "{id}"
		}
	}
	verb := map[string]string{http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodDelete: "delete"}[r.method]
	if r.operation = verb + "_" + strings.TrimSuffix(segments[0], "s"); len(segments) == 4 {
		r.operation = segments[3]
	}
	switch handle := c.routes[r.method+" /"+path.Join(segments...)]; {
	case versioned && handle != nil:
		return handle, nil
	case versioned && segments[0] == "datacenters":
		return nil, gone()
	}
	return nil, refuse("not_found", "route not found")
}

// spend takes one request from the bucket.
func (c *Cloud) spend(header http.Header) (err error) {
	now, rate := time.Now(), max(c.world.Clock.Speed, 1)
	c.budget, c.refilled = min(rateLimit, c.budget+now.Sub(c.refilled).Seconds()*rate), now
	if c.budget < 1 {
		err = refuse("rate_limit_exceeded", "limit of %d requests per hour reached", rateLimit)
	} else {
		c.budget--
	}
	header.Set("RateLimit-Limit", strconv.Itoa(rateLimit))
	header.Set("RateLimit-Remaining", strconv.Itoa(int(c.budget)))
	header.Set("RateLimit-Reset", strconv.FormatInt(now.Unix()+int64((rateLimit-c.budget)/rate)+1, 10))
	return err
}

// decode reads a body that must have the given fields.
func decode[T any](r *request, required ...string) (in T, err error) {
	var fields map[string]json.RawMessage
	if len(r.body) > 0 {
		if json.Unmarshal(r.body, &fields) != nil {
			return in, refuse("json_error", "invalid JSON")
		}
		err = json.Unmarshal(r.body, &in)
	}
	for _, name := range required {
		if value, ok := fields[name]; !ok || string(value) == "null" {
			return in, missing(name)
		}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return in, invalid(wrong.Field, "Not a valid value.")
	} else if err != nil {
		return in, refuse("json_error", "invalid JSON")
	}
	return in, nil
}

// valueOr reads an optional field.
func valueOr[T any](field *T, fallback T) T {
	if field == nil {
		return fallback
	}
	return *field
}

// list is never nil, so it is encoded as [] and not as null.
func list[T, V any](items []T, show func(T) V) []V {
	all := make([]V, len(items))
	for i, item := range items {
		all[i] = show(item)
	}
	return all
}

func where[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
