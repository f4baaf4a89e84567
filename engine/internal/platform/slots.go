package platform

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// WithSlot runs work while it holds one of a semaphore's slots.
func WithSlot(ctx context.Context, slots *semaphore.Weighted, work func() error) error {
	if slots.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer slots.Release(1)
	return work()
}
