package durability

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

var errStore = errors.New("the store is down")

// A call is one use of a store.
type call struct {
	method string
	lease  checkpoint.Lease
	batch  checkpoint.Batch
	do     func() error
}

// A tap passes a runner's calls through around.
type tap struct {
	checkpoint.Store
	around func(context.Context, call) error

	mu      sync.Mutex
	records int // read so far
}

func (s *tap) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error) {
	err = s.around(ctx, call{method: "Acquire", lease: lease, do: func() (err error) {
		previous, err = s.Store.Acquire(ctx, lease, create)
		return err
	}})
	return previous, err
}

func (s *tap) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	return s.around(ctx, call{"Commit", lease, batch, func() error { return s.Store.Commit(ctx, lease, batch) }})
}

func (s *tap) Post(ctx context.Context, thread string, post checkpoint.Post) (info checkpoint.Thread, err error) {
	err = s.around(ctx, call{method: "Post", do: func() (err error) {
		info, err = s.Store.Post(ctx, thread, post)
		return err
	}})
	return info, err
}

func (s *tap) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (info checkpoint.Thread, found [][]checkpoint.Record, err error) {
	err = s.around(ctx, call{method: "Read", do: func() (err error) {
		info, found, err = s.Store.Read(ctx, thread, ranges...)
		return err
	}})
	if err != nil {
		return checkpoint.Thread{}, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, records := range found {
		s.records += len(records)
	}
	return info, found, nil
}

func counting(store checkpoint.Store) *tap {
	return &tap{Store: store, around: func(_ context.Context, c call) error { return c.do() }}
}

// An image is all that a store holds of a thread.
type image struct {
	ID, Graph string
	Status    checkpoint.Status
	Records   []checkpoint.Record
}

func dump(t testing.TB, store checkpoint.Store, id string) image {
	t.Helper()
	info, found, err := store.Read(context.Background(), id, checkpoint.Range{From: "\x00", To: "\xff"})
	if errors.Is(err, checkpoint.ErrNotFound) {
		return image{ID: id}
	}
	must(t, err)
	return image{id, info.Graph, info.Status, found[0]}
}

func (im image) load(t testing.TB, store checkpoint.Store) checkpoint.Store {
	t.Helper()
	lease := checkpoint.Lease{Thread: im.ID, Owner: rand.Text(), TTL: time.Minute}
	_, err := store.Acquire(context.Background(), lease, true)
	must(t, err)
	batch := checkpoint.Batch{Status: im.Status, Graph: im.Graph, Release: true}
	for _, r := range im.Records {
		batch.Ops = append(batch.Ops, checkpoint.Op{Key: r.Key, Value: r.Value})
	}
	must(t, store.Commit(context.Background(), lease, batch))
	return store
}

func (im image) size() (n int) {
	for _, r := range im.Records {
		n += len(r.Key) + len(r.Value)
	}
	return n
}
