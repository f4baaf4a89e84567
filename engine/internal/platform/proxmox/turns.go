package proxmox

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// Proxmox gives up on a storage's lock after 10 s, so tasks take turns. Two may
// allocate at a time on a local storage. A shared one has one lock for all hosts.
const turnsOnStorage = 2

// onStorage runs work that allocates disks.
func (d *driver) onStorage(ctx context.Context, host, storage string, work func() error) error {
	key := d.storeOn(ctx, host, storage)
	if key.host == "" {
		return d.inTurn(ctx, key, turnsOnStorage, work)
	}
	return d.inTurn(ctx, key, 1, work)
}

// aloneOn runs work that frees disks: one that misses the lock is not tried again. The storages are sorted.
func (d *driver) aloneOn(ctx context.Context, host string, storages []string, work func() error) error {
	if len(storages) == 0 {
		return work()
	}
	return d.inTurn(ctx, d.storeOn(ctx, host, storages[0]), turnsOnStorage, func() error { return d.aloneOn(ctx, host, storages[1:], work) })
}

// storeOn takes a storage for shared unless it is known not to be.
func (d *driver) storeOn(ctx context.Context, host, name string) store {
	d.mu.Lock()
	shared, known := d.shared[name]
	d.mu.Unlock()
	if !known {
		status, err := get[storage](ctx, d.api, storagePath(host, name)+"/status")
		shared = err != nil || status.Shared == 1
		d.mu.Lock()
		d.shared[name] = shared
		d.mu.Unlock()
	}
	return storeOf(host, name, shared)
}

func (d *driver) inTurn(ctx context.Context, key store, weight int64, work func() error) error {
	d.mu.Lock()
	if d.turns[key] == nil {
		d.turns[key] = semaphore.NewWeighted(turnsOnStorage)
	}
	turns := d.turns[key]
	d.mu.Unlock()
	if turns.Acquire(ctx, weight) != nil {
		return context.Cause(ctx)
	}
	defer turns.Release(weight)
	return work()
}
