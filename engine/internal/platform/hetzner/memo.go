package hetzner

import "sync"

// memo keeps the first answer that is no error.
type memo[T any] struct {
	mu    sync.Mutex
	known bool
	value T
}

func (m *memo[T]) get(ask func() (T, error)) (value T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.known {
		m.value, err = ask()
		m.known = err == nil
	}
	return m.value, err
}

func (m *memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.known = false
}
