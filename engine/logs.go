package engine

import (
	"bufio"
	"context"
	"io"
	"sync"

	"github.com/talwiz/talwiz/engine/internal/talos"
)

// Logs follows a Talos service's log, or the kernel's for "dmesg", until ctx ends. Known secrets are hidden.
func (e *Engine) Logs(ctx context.Context, node, service string, line func(string)) error {
	c, err := e.env.OpenBuilt()
	if err != nil {
		return err
	}
	if _, err := c.File.Cluster.Member(node); err != nil {
		return err
	}
	_, _ = c.Render(true) // teaches the scrubber the secrets in patches
	r, w := io.Pipe()
	var wg sync.WaitGroup
	wg.Go(func() {
		_ = w.CloseWithError(c.Talos.Call(ctx, c.Member(node).Reach, 0, func(ctx context.Context, n *talos.Node) error {
			return n.Log(ctx, service, 500, true, w)
		}))
	})
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		line(e.env.Scrub.Text(lines.Text()))
	}
	_ = r.Close()
	wg.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return e.env.Scrub.Error(lines.Err())
}
