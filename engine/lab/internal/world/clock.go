package world

import (
	"context"
	"time"
)

// Clock turns the time that a real system would take into waiting time.
// Speed 0 removes every delay, 1 keeps them, and N divides them by N.
type Clock struct{ Speed float64 }

// Scale returns how long the lab takes for what really takes d.
func (c Clock) Scale(d time.Duration) time.Duration {
	if c.Speed <= 0 {
		return 0
	}
	return time.Duration(float64(d) / c.Speed)
}

// Sleep waits for the scaled d, or until ctx ends.
func (c Clock) Sleep(ctx context.Context, d time.Duration) error {
	if d = c.Scale(d); d <= 0 {
		return ctx.Err()
	}
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
