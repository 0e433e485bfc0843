package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"
)

// Memory is a Store that lasts as long as the process. It holds the same bytes
// as any other store, so what works in a test works on a database.
type Memory struct {
	mu    sync.RWMutex // guards the index, and every thread in it
	index index

	watching sync.Mutex // guards watchers, and is held while they hear
	watchers map[*func(Notice)]bool
}

type memoryThread struct {
	info    Thread // Leased is not kept, and Labels is replaced but never altered
	owner   string
	expires time.Time
	records ordered[[]byte]
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{} }

// Acquire implements [Store].
func (m *Memory) Acquire(ctx context.Context, lease Lease, create bool) (previous string, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	t, exists := m.index.byID.get(lease.Thread)
	switch {
	case !exists && !create:
		return "", ErrNotFound
	case !exists:
		t = &memoryThread{info: Thread{ID: lease.Thread, Created: now.UTC()}}
		m.index.byID.put(lease.Thread, t)
	case t.owner != lease.Owner && now.Before(t.expires):
		return "", ErrBusy
	}
	previous = t.owner
	t.owner, t.expires = lease.Owner, now.Add(lease.TTL)
	return previous, nil
}

// Commit implements [Store].
func (m *Memory) Commit(ctx context.Context, lease Lease, batch Batch) error {
	if err := cmp.Or(ctx.Err(), CheckLabels(batch.Labels)); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t, exists := m.index.byID.get(lease.Thread)
	if !exists || t.owner != lease.Owner {
		return ErrLeaseLost
	}
	if t.conflicts(batch.Ops) || !HasLabels(t.info.Labels, batch.IfLabels) {
		return ErrExists
	}
	labels, err := MergeLabels(t.info.Labels, batch.Labels)
	if err != nil {
		return err
	}

	for _, op := range batch.Ops {
		if op.End != "" {
			t.records.remove(op.Key, op.End)
		} else {
			t.records.put(op.Key, op.Value)
		}
	}
	info := t.info
	info.Labels = labels
	if batch.Status != "" {
		info.Status, info.Graph, info.Updated = batch.Status, batch.Graph, time.Now().UTC()
	}
	if batch.Schedule && info.Posts > batch.Seen {
		info.Due = earlier(info.Due, batch.Due)
	} else if batch.Schedule {
		info.Due = batch.Due
	}
	m.index.update(t, info)
	if batch.Release {
		t.expires = time.Time{}
	} else if batch.Renew {
		t.expires = time.Now().Add(lease.TTL)
	}
	return nil
}

// conflicts reports whether an op that must be new finds another value.
func (t *memoryThread) conflicts(ops []Op) bool {
	for _, op := range ops {
		if !op.New || op.End != "" {
			continue
		}
		value, exists := t.records.get(op.Key)
		if exists && !bytes.Equal(value, op.Value) {
			return true
		}
	}
	return false
}

// Post implements [Store].
func (m *Memory) Post(ctx context.Context, thread string, post Post) (Thread, error) {
	if err := cmp.Or(ctx.Err(), CheckLabels(post.Labels)); err != nil {
		return Thread{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now().UTC()
	t, exists := m.index.byID.get(thread)
	switch {
	case !exists && !post.Create:
		return Thread{}, ErrNotFound
	case !exists:
		t = &memoryThread{info: Thread{ID: thread, Created: now}, owner: Nobody}
	case len(post.Records) > 0 && t.holds(post.Records[0]):
		return t.summary(), nil
	}
	if post.Guarded && post.Posts != t.info.Posts || !t.allNew(post.Records) {
		return Thread{}, ErrExists
	}
	labels, err := MergeLabels(t.info.Labels, post.Labels)
	if err != nil {
		return Thread{}, err
	}

	m.index.byID.put(thread, t)
	for _, r := range post.Records {
		t.records.put(r.Key, r.Value)
	}
	info := t.info
	info.Graph = cmp.Or(info.Graph, post.Graph)
	info.Status = cmp.Or(info.Status, post.Status)
	info.Due = earlier(info.Due, post.Due)
	info.Labels, info.Updated = labels, now
	if len(post.Records) > 0 || !post.Due.IsZero() {
		info.Posts++
	}
	m.index.update(t, info)
	return t.summary(), nil
}

func (t *memoryThread) holds(r Record) bool {
	value, exists := t.records.get(r.Key)
	return exists && bytes.Equal(value, r.Value)
}

// allNew reports whether no key is in the thread, or among the records twice.
func (t *memoryThread) allNew(records []Record) bool {
	seen := make(map[string]bool, len(records))
	for _, r := range records {
		_, exists := t.records.get(r.Key)
		if exists || seen[r.Key] {
			return false
		}
		seen[r.Key] = true
	}
	return true
}

// Read implements [Store].
func (m *Memory) Read(ctx context.Context, thread string, ranges ...Range) (Thread, [][]Record, error) {
	if err := ctx.Err(); err != nil {
		return Thread{}, nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	t, exists := m.index.byID.get(thread)
	if !exists {
		return Thread{}, nil, ErrNotFound
	}
	found := make([][]Record, len(ranges))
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
	return t.summary(), found, nil
}

// summary returns the thread for a caller to keep.
func (t *memoryThread) summary() Thread {
	info := t.info
	info.Leased = time.Now().Before(t.expires)
	info.Labels = maps.Clone(info.Labels)
	return info
}

// List implements [Store].
func (m *Memory) List(ctx context.Context, query Query) ([]Thread, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	page := m.index.page(&query)
	for i := range page {
		page[i].Labels = maps.Clone(page[i].Labels)
	}
	return page, nil
}

// Count implements [Store].
func (m *Memory) Count(ctx context.Context, query Query) (map[Status]int, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	query.After = ""
	counts := map[Status]int{}
	for info := range m.index.search(&query, 0) {
		counts[info.Status]++
	}
	return counts, nil
}

// Delete implements [Store].
func (m *Memory) Delete(ctx context.Context, lease Lease) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t, exists := m.index.byID.get(lease.Thread)
	if !exists || t.owner != lease.Owner {
		return ErrLeaseLost
	}
	m.index.remove(t)
	return nil
}

// Notify implements [Store]. Every watcher has heard when it returns.
func (m *Memory) Notify(ctx context.Context, notices ...Notice) error {
	if err := cmp.Or(ctx.Err(), CheckNotices(notices)); err != nil {
		return err
	}
	m.watching.Lock()
	defer m.watching.Unlock()
	for hear := range m.watchers {
		for _, notice := range notices {
			(*hear)(notice)
		}
	}
	return nil
}

// CheckNotices fails if a notice is past [MaxNotice] or [MaxThreadID].
func CheckNotices(notices []Notice) error {
	for _, n := range notices {
		if len(n.Data) > MaxNotice || len(n.Thread) > MaxThreadID {
			return fmt.Errorf("a notice has %d bytes of data and %d of thread ID; send at most %d and %d", len(n.Data), len(n.Thread), MaxNotice, MaxThreadID)
		}
	}
	return nil
}

// Watch implements [Store].
func (m *Memory) Watch(ctx context.Context, hear func(Notice)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.addWatcher(&hear)
	<-ctx.Done()
	m.watching.Lock()
	defer m.watching.Unlock()
	delete(m.watchers, &hear)
	return ctx.Err()
}

func (m *Memory) addWatcher(hear *func(Notice)) {
	m.watching.Lock()
	defer m.watching.Unlock()
	if m.watchers == nil {
		m.watchers = map[*func(Notice)]bool{}
	}
	(*hear)(Notice{})
	m.watchers[hear] = true
}
