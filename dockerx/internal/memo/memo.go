// Package memo is a bounded cache for facts that can be looked up again.
package memo

import "sync"

// maxEntries bounds a Map, which forgets everything when it is full.
const maxEntries = 4096

// Map is safe for concurrent use. The zero value is ready for use.
type Map[T any] struct {
	mu    sync.Mutex
	known map[string]T
}

// Get returns the value of key, if that is remembered.
func (m *Map[T]) Get(key string) (value T, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, found = m.known[key]
	return value, found
}

// Put remembers the value of key.
func (m *Map[T]) Put(key string, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, value)
}

// GetOrPut returns the value of key, which becomes value if none is remembered.
func (m *Map[T]) GetOrPut(key string, value T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known, found := m.known[key]; found {
		return known
	}
	m.put(key, value)
	return value
}

func (m *Map[T]) put(key string, value T) {
	if m.known == nil || len(m.known) >= maxEntries {
		m.known = map[string]T{}
	}
	m.known[key] = value
}
