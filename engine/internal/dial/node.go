package dial

import (
	"context"
	"net"
	"time"
)

// DialNode is DialContext for a machine that may well be off. It gives up soon,
// so that one dead node does not stall the others; callers try again.
func (d *Dialer) DialNode(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2500*time.Millisecond)
	defer cancel()
	return d.DialContext(ctx, network, address)
}
