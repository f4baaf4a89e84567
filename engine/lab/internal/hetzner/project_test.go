package hetzner_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/hcloudschema"
	"github.com/talwiz/talwiz/engine/internal/schematest"
	"github.com/talwiz/talwiz/engine/lab"
	"github.com/talwiz/talwiz/engine/lab/loopback"
)

var (
	schemaFile = schematest.Path("hcloud-openapi.json")
	published  = sync.OnceValue(func() *hcloudschema.Schema { return sure(hcloudschema.Load(schemaFile)) })
	number     = regexp.MustCompile(`/\d+`)
)

// project drives a lab's Hetzner Cloud through the door with hcloud-go.
type project struct {
	*testing.T
	*hcloud.Client
	lab *lab.Lab
	ctx context.Context
	web *http.Client
	ids map[string]int64 // of what play has made, by name

	succeeded sync.Map // the operations that did, as in the schema
}

func newProject(t *testing.T, faults ...string) *project {
	return newProjectWith(t, lab.Options{Faults: faults})
}

func newProjectWith(t *testing.T, o lab.Options) *project {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	p := &project{T: t, ctx: ctx, ids: map[string]int64{}}
	if schematest.AtHand(t) {
		o.Trace = p.conform
	}
	p.lab = sure(lab.Start(o))
	t.Cleanup(func() { p.ok(p.lab.Close()) })
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(sure(os.ReadFile(p.lab.Getenv("TALWIZ_CA_FILE"))))
	p.web = &http.Client{Transport: &http.Transport{DialContext: p.dial, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	p.Client = p.clientFor(p.lab.Getenv("HCLOUD_TOKEN"))
	return p
}

func (p *project) clientFor(token string) *hcloud.Client {
	return hcloud.NewClient(hcloud.WithToken(token), hcloud.WithHTTPClient(p.web), hcloud.WithRetryOpts(hcloud.RetryOpts{}),
		hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(time.Millisecond)}))
}

// conform holds every reply to the schema, and every request that the lab accepted.
func (p *project) conform(c lab.Call) {
	if c.Service != "hetzner" || c.Status == http.StatusGone {
		return
	}
	target := c.Path + "?" + c.Params.Encode()
	err := published().CheckReply(c.Method, target, c.Status, c.Reply)
	if c.Status < http.StatusBadRequest {
		err = errors.Join(err, published().CheckRequest(c.Method, target, c.Body))
		p.succeeded.Store(c.Method+" "+number.ReplaceAllString(strings.TrimPrefix(c.Path, "/v1"), "/{id}"), true)
	}
	if err != nil {
		p.Error(err)
	}
}

// dial goes through the door, and nowhere but to loopback.
func (p *project) dial(ctx context.Context, _, target string) (net.Conn, error) {
	conn, err := loopback.Dial(ctx, "tcp", strings.TrimPrefix(p.lab.Getenv("HTTPS_PROXY"), "http://"))
	if err != nil {
		return nil, err
	}
	_, _ = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", target)
	// Byte by byte, since an SSH server speaks first.
	reply, err := http.ReadResponse(bufio.NewReader(iotest.OneByteReader(conn)), &http.Request{Method: http.MethodConnect})
	if err == nil && reply.StatusCode != http.StatusOK {
		err = errors.New(reply.Status)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

const open, silent, closed = "open", "504 no route to host", "502 connection refused"

func (p *project) knock(ip net.IP, port int) string {
	conn, err := p.dial(p.ctx, "tcp", net.JoinHostPort(ip.String(), fmt.Sprint(port)))
	if err != nil {
		return err.Error()
	}
	_ = conn.Close()
	return open
}

// sure is for calls whose failure is not what the test is about.
func sure[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func got[T any](v T, _ *hcloud.Response, err error) T { return sure(v, err) }

func (p *project) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) same(got, want any) {
	p.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		p.Fatalf("got %v, want %v", got, want)
	}
}

func (p *project) wait(a *hcloud.Action, _ *hcloud.Response, err error) {
	p.Helper()
	p.ok(err)
	p.ok(p.Action.WaitFor(p.ctx, a))
}

func (p *project) until(what string, done func() bool) {
	p.Helper()
	tick := time.NewTicker(20 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(time.Minute); !done(); <-tick.C {
		if time.Now().After(deadline) {
			p.Fatalf("waited in vain for %s; report: %+v", what, p.lab.Report())
		}
	}
}

func (p *project) server(name string) *hcloud.Server { return got(p.Server.GetByName(p.ctx, name)) }

// violations checks that there are these and no others, each by a part of its text.
func (p *project) violations(want ...string) {
	p.Helper()
	if got := p.lab.Report().Violations; !slices.EqualFunc(got, want, strings.Contains) {
		p.Fatalf("violations are %q, want %q", got, want)
	}
}

// play runs a script. A line is `fault NAME [ARG]`, or a method, a path and
// perhaps a body, in which $name is the ID of what an earlier line made. Its
// actions are waited for. After ` => ` comes what its error or else its reply must hold.
func (p *project) play(script string) {
	p.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		line = os.Expand(strings.TrimSpace(line), func(name string) string { return fmt.Sprint(p.ids[name]) })
		call, want, _ := strings.Cut(line, " => ")
		words := append(strings.SplitN(call, " ", 3), "")
		if words[0] == "fault" {
			p.ok(p.lab.Fault(words[1], words[2]))
			continue
		}
		reply, err := p.call(words[0], words[1], words[2])
		if err != nil {
			reply = err.Error()
			if refusal, ok := errors.AsType[hcloud.Error](err); ok {
				reply += fmt.Sprint(" ", refusal.Response().StatusCode, refusal.Details)
			}
		}
		if err != nil && want == "" || !strings.Contains(reply, want) {
			p.Fatalf("%.300s\ngot %s", line, reply)
		}
	}
}

func (p *project) call(method, path, body string) (string, error) {
	var reply strings.Builder
	if _, err := p.Do(sure(p.NewRequest(p.ctx, method, path, strings.NewReader(body))), &reply); err != nil || reply.Len() == 0 {
		return "", err
	}
	var fields map[string]json.RawMessage
	p.ok(json.Unmarshal([]byte(reply.String()), &fields))
	var actions []*hcloud.Action
	for key, value := range fields {
		var items []struct {
			ID                int64
			Name, Description string
		}
		if value[0] != '[' {
			value = slices.Concat([]byte("["), value, []byte("]"))
		}
		_ = json.Unmarshal(value, &items) // a password is no object
		for _, item := range items {
			if !strings.Contains(key, "action") {
				p.ids[cmp.Or(item.Name, item.Description)] = item.ID
			} else if item.ID != 0 && method != http.MethodGet {
				actions, p.ids["action"] = append(actions, &hcloud.Action{ID: item.ID, Status: hcloud.ActionStatusRunning}), item.ID
			}
		}
	}
	return reply.String(), p.Action.WaitFor(p.ctx, actions...)
}
