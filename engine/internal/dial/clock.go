package dial

import (
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Skew says how far this computer's clock is ahead of the servers' that have
// replied; behind is negative. It is good to a second or two, and goes by the
// server that agrees best, since one server's clock may be wrong too.
func (d *Dialer) Skew() (skew time.Duration, known bool) {
	d.clocks.mu.Lock()
	defer d.clocks.mu.Unlock()
	for _, ahead := range d.clocks.ahead {
		if !known || ahead.Abs() < skew.Abs() {
			skew, known = ahead, true
		}
	}
	return skew, known
}

// clocks holds, by host, how far this computer was ahead at the latest reply.
type clocks struct {
	mu    sync.Mutex
	ahead map[string]time.Duration
}

func (c *clocks) note(host string, header http.Header) {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return
	}
	age, _ := strconv.ParseUint(header.Get("Age"), 10, 31) // a cache repeats the date of the first reply
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ahead == nil {
		c.ahead = map[string]time.Duration{}
	}
	c.ahead[host] = time.Since(date.Add(time.Duration(age) * time.Second))
}
