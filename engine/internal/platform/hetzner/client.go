package hetzner

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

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
		// The library would repeat a create whose outcome is unknown. See persist.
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

func (p *pacer) RoundTrip(req *http.Request) (*http.Response, error) {
	for try := 1; ; try++ {
		if err := task.Sleep(req.Context(), p.delay()); err != nil {
			return nil, err
		}
		resp, err := p.next.Do(req)
		if err != nil {
			return nil, withoutURL(err)
		}
		p.note(resp)
		passing := resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError
		if req.Method != http.MethodGet || !passing || try == 5 {
			return resp, nil
		}
		_ = resp.Body.Close()
		if err := task.Sleep(req.Context(), time.Duration(try*try)*100*time.Millisecond); err != nil {
			return nil, err
		}
	}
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
