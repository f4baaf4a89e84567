package proxmox

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

func TestATaskIsFollowedThroughForwardingFailures(t *testing.T) {
	for code := 595; code <= 599; code++ {
		var polls atomic.Int32
		d, _ := served(t, func(w http.ResponseWriter, _ *http.Request) {
			if polls.Add(1) == 1 {
				w.WriteHeader(code)
				return
			}
			_, _ = io.WriteString(w, `{"data":{"status":"stopped","exitstatus":"OK"}}`)
		})
		if err := d.await(t.Context(), "UPID:pve1:0001A000:00000001:6789ABCD:qmcreate:201:a@pve!ci:", taskDeadline, task.Quiet, "creating"); err != nil {
			t.Errorf("after a %d: %v", code, err)
		}
	}
}

func TestASlowFirstTryLeavesTimeToRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &driver{env: platform.Env{Deadline: func(usual time.Duration) time.Duration { return usual }}}
		var failed time.Time
		err := d.retry(t.Context(), task.Quiet, func(context.Context) error {
			if failed.IsZero() {
				time.Sleep(2 * retryDeadline)
				failed = time.Now()
			}
			return classify("got timeout")
		})
		if retried := time.Since(failed); !errors.As(err, new(*task.TimeoutError)) || retried < retryDeadline {
			t.Errorf("retried for %s, and got %v", retried, err)
		}
	})
}
