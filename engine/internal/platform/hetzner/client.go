package hetzner

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/cenkalti/backoff/v4"
	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/dial"
	"github.com/talwiz/talwiz/engine/internal/hint"
	"github.com/talwiz/talwiz/engine/internal/task"
)

const tokenFix = "set " + tokenVariable + " to a Read & Write token, from Hetzner Console > your project > Security > API tokens"

const requestTimeout = time.Minute

func newClient(token string, dialer *dial.Dialer) (*hcloud.Client, error) {
	if token == "" {
		return nil, hint.Errorf(tokenFix, "there is no Hetzner token")
	} else if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII-1 }) {
		return nil, hint.Errorf(tokenFix, "the Hetzner token holds a space or another stray character")
	}
	return hcloud.NewClient(
		hcloud.WithToken(token), hcloud.WithApplication("talwiz", ""),
		hcloud.WithHTTPClient(&http.Client{Transport: &pacer{next: &http.Client{Transport: dialer.Transport("", dial.MaxReply), Timeout: requestTimeout}}}),
		// The library would repeat a create whose outcome is unknown. See retry.
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
	), nil
}

// reserve is the part of the project's request budget that is left to the
// cluster: without requests, Talos cannot move the VIP.
const reserve = 50

// pacer keeps requests inside the rate limit, and repeats those that are safe to repeat.
type pacer struct {
	next *http.Client

	mu sync.Mutex
	// low says that the budget is nearly spent, and slot is when the next request may then go.
	low  bool
	slot time.Time
}

// errBusy stands for a reply that says to ask again.
var errBusy = errors.New("the API is busy")

func (p *pacer) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMultiplier(2.6))
	var resp *http.Response
	send := func() (err error) {
		if err := task.Sleep(ctx, p.delay()); err != nil {
			return backoff.Permanent(err)
		}
		if resp, err = p.next.Do(req); err != nil {
			return backoff.Permanent(withoutURL(err))
		}
		p.note(resp)
		busy := resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError
		if busy && req.Method == http.MethodGet {
			return errBusy
		}
		return nil
	}
	discard := func(error, time.Duration) { _ = resp.Body.Close() }
	err := backoff.RetryNotify(send, backoff.WithContext(backoff.WithMaxRetries(pauses, 4), ctx), discard)
	if err == nil || errors.Is(err, errBusy) { // the library words the last refusal
		return resp, nil
	}
	if resp != nil {
		_ = resp.Body.Close()
	}
	return nil, err
}

// delay spaces requests as the budget refills, one a second, while it is low.
func (p *pacer) delay() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.low {
		return 0
	}
	if now := time.Now(); p.slot.Before(now) {
		p.slot = now
	}
	p.slot = p.slot.Add(time.Second)
	return time.Until(p.slot)
}

func (p *pacer) note(resp *http.Response) {
	left, err := strconv.Atoi(resp.Header.Get("RateLimit-Remaining"))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.low = resp.StatusCode == http.StatusTooManyRequests || (err == nil && left < reserve)
}
