package checkpoint

import (
	"context"
	"strings"
	"sync"
	"time"
)

// Memory is a Store that lasts as long as the process. It holds the same bytes
// as any other store, so what works in a test works on a database.
type Memory struct {
	mu      sync.RWMutex // guards the set of threads; each has its own lock
	threads ordered[*memoryThread]
}

type memoryThread struct {
	mu      sync.Mutex
	info    Thread
	owner   string
	expires time.Time
	records ordered[[]byte]
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{} }

// with calls f with the thread locked, or returns missing.
func (m *Memory) with(ctx context.Context, id string, missing error, f func(*memoryThread) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	t, ok := m.threads.get(id)
	if !ok {
		return missing
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return f(t)
}

// Acquire implements [Store].
func (m *Memory) Acquire(ctx context.Context, lease Lease, create bool) (previous string, err error) {
	if create && ctx.Err() == nil {
		m.mu.Lock()
		if _, ok := m.threads.get(lease.Thread); !ok {
			m.threads.put(lease.Thread, &memoryThread{info: Thread{ID: lease.Thread}})
		}
		m.mu.Unlock()
	}
	err = m.with(ctx, lease.Thread, ErrNotFound, func(t *memoryThread) error {
		now := time.Now()
		if t.owner != lease.Owner && now.Before(t.expires) {
			return ErrBusy
		}
		previous, t.owner, t.expires = t.owner, lease.Owner, now.Add(lease.TTL)
		return nil
	})
	return previous, err
}

// Commit implements [Store].
func (m *Memory) Commit(ctx context.Context, lease Lease, batch Batch) error {
	return m.with(ctx, lease.Thread, ErrLeaseLost, func(t *memoryThread) error {
		if t.owner != lease.Owner {
			return ErrLeaseLost
		}
		for _, op := range batch.Ops {
			if op.End != "" {
				t.records.remove(op.Key, op.End)
			} else {
				t.records.put(op.Key, op.Value)
			}
		}
		if batch.Status != "" {
			t.info.Status, t.info.Graph, t.info.Updated = batch.Status, batch.Graph, time.Now().UTC()
		}
		if batch.Release {
			t.expires = time.Time{}
		} else if batch.Renew {
			t.expires = time.Now().Add(lease.TTL)
		}
		return nil
	})
}

// Read implements [Store].
func (m *Memory) Read(ctx context.Context, thread string, ranges ...Range) (info Thread, found [][]Record, err error) {
	err = m.with(ctx, thread, ErrNotFound, func(t *memoryThread) error {
		info, found = t.summary(), make([][]Record, len(ranges))
		for i, r := range ranges {
			walk := t.records.ascend(r.From)
			if r.Reverse {
				walk = t.records.descend(r.To)
			}
			for key, value := range walk {
				if key < r.From || key >= r.To || r.Limit > 0 && len(found[i]) == r.Limit {
					break
				}
				found[i] = append(found[i], Record{key, value})
			}
		}
		return nil
	})
	return info, found, err
}

func (t *memoryThread) summary() Thread {
	info := t.info
	info.Leased = time.Now().Before(t.expires)
	return info
}

// List implements [Store].
func (m *Memory) List(ctx context.Context, query Query) ([]Thread, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	var page []Thread
	for id, t := range m.threads.ascend(max(query.Prefix, query.After+"\x00")) {
		if !strings.HasPrefix(id, query.Prefix) || query.Limit > 0 && len(page) == query.Limit {
			break
		}
		t.mu.Lock()
		if t.info.Status != "" && (query.Status == "" || query.Status == t.info.Status) {
			page = append(page, t.summary())
		}
		t.mu.Unlock()
	}
	return page, nil
}

// Delete implements [Store].
func (m *Memory) Delete(ctx context.Context, lease Lease) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if t, ok := m.threads.get(lease.Thread); !ok || t.owner != lease.Owner {
		return ErrLeaseLost
	}
	m.threads.remove(lease.Thread, lease.Thread+"\x00")
	return nil
}
