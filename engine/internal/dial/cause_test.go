package dial

import (
	"context"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/talwiz/talwiz/engine/internal/hint"
)

func TestAFailedConnectionKeepsItsCause(t *testing.T) {
	t.Parallel()
	direct := func(errno syscall.Errno) error {
		return &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", errno)}
	}
	through := func(status string) error {
		_, err := dialer(map[string]string{"HTTPS_PROXY": serve(listen(t), connectProxy(status))}).DialNode(t.Context(), "tcp", "192.0.2.11:50000")
		return err
	}
	for _, c := range []struct {
		err        error
		cause, fix string
		forbidden  bool
	}{
		{withLocalNetworkHint("linux", direct(syscall.EHOSTUNREACH)), "no route to host", "", false},
		{withLocalNetworkHint("darwin", direct(syscall.EHOSTUNREACH)), "no route to host", "Local Network", false},
		{withLocalNetworkHint("darwin", direct(syscall.ECONNREFUSED)), "connection refused", "", false},
		{&net.OpError{Op: "dial", Err: context.DeadlineExceeded}, "timed out", "", false},
		{through("504 no route"), "the proxy says 504 no route", "", false},
		{through("403 Forbidden"), "403 Forbidden", "NO_PROXY", true},
		{through("407 Who"), "407 Who", "user and password", true},
	} {
		got := Cause(c.err)
		fix := hint.Of(got)
		if !strings.HasSuffix(got.Error(), c.cause) || !strings.Contains(fix, c.fix) || (fix == "") != (c.fix == "") || Forbidden(got) != c.forbidden {
			t.Errorf("%v: got %q with the fix %q, want %+v", c.err, got, fix, c)
		}
	}
}
