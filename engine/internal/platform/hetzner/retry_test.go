//go:build scenario

package hetzner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/talwiz/talwiz/engine/internal/platform"
	"github.com/talwiz/talwiz/engine/internal/task"
)

func TestHowLongAFailingStepIsRepeated(t *testing.T) {
	lagging, locked := hcloud.Error{Code: hcloud.ErrorCodeNoSubnetAvailable}, hcloud.Error{Code: hcloud.ErrorCodeLocked}
	for name, c := range map[string]struct {
		err error
		// Each try takes so long, and fails until the cure. The step must end within the limit.
		try, cure, limit time.Duration
		cured            bool
	}{
		"a subnet that is not ready yet": {lagging, 0, 10 * time.Second, time.Minute, true},
		"a subnet that never is":         {lagging, 0, time.Hour, time.Minute, false},
		"a long build that fails":        {hcloud.ActionError{Code: "action_failed"}, 5 * time.Minute, time.Hour, 21 * time.Minute, false},
		"a lock after each long try":     {locked, 6 * time.Minute, 15 * time.Minute, 20 * time.Minute, true},
		"a lock that stays":              {locked, 0, time.Hour, 6 * time.Minute, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &driver{env: platform.Env{Deadline: func(usual time.Duration) time.Duration { return usual }}}
				began := time.Now()
				err := d.retry(t.Context(), task.Quiet, func() error {
					if time.Sleep(c.try); time.Since(began) < c.cure {
						return c.err
					}
					return nil
				})
				if took := time.Since(began); (err == nil) != c.cured || took > c.limit || (err != nil && codeOf(err) != codeOf(c.err)) {
					t.Errorf("it ended after %s with %v", took, err)
				}
			})
		})
	}
}
