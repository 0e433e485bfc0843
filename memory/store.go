package memory

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/memory/backend"
)

var (
	// ErrNotFound means that there is no such item, or that it has expired.
	ErrNotFound = errors.New("no such item")
	// ErrInvalid means that a namespace, key, value or query was refused. Nothing
	// was changed.
	ErrInvalid = errors.New("invalid")
)

// Limits on an item, in bytes.
const (
	// MaxName limits a namespace and a key together. Each name in the namespace
	// counts two more than its length, and a NUL in one counts twice.
	MaxName = backend.MaxID - 1
	// MaxValue limits a value as it is stored, which for most is their JSON.
	MaxValue = 16 << 20
)

// Part is the name of a memory among [encrypted.Store.Parts].
const Part = "memory"

// A Store holds items. It is safe for concurrent use, and starts no goroutine.
type Store struct {
	*shared
	root []string // the namespace to which it is confined
}

// shared is what a store has in common with those that In makes of it.
type shared struct {
	table     backend.Table
	meaning   *meaning     // nil without an embedder
	nextSweep atomic.Int64 // in Unix microseconds
}

// An Option changes how a store is opened.
type Option func(*options)

type options struct{ meaning *meaning }

// New returns a store that keeps its items in this process.
func New(opts ...Option) *Store { return newStore(newLocal(), opts) }

// Open returns a store on a table that lies beside threads. If they are an
// [encrypted.Store], the items are encrypted with its keys. Only the author of a
// table calls Open: see packages sqlitememory and pgmemory.
func Open(ctx context.Context, table backend.Table, threads checkpoint.Store, opts ...Option) (*Store, error) {
	cipher, err := encrypted.Attach(ctx, threads, Part, func(ctx context.Context, cipher *encrypted.Cipher) error {
		return sealed{table, cipher}.rewrite(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("memory: %w", err)
	}
	if cipher == nil {
		return newStore(table, opts), nil
	}
	return newStore(sealed{table, cipher}, opts), nil
}

func newStore(table backend.Table, opts []Option) *Store {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	return &Store{shared: &shared{table: table, meaning: o.meaning}}
}

// In returns the part of s that lies under namespace. Nothing outside it can be
// reached through the result, whose namespaces all start from there.
func (s *Store) In(namespace ...string) *Store {
	return &Store{shared: s.shared, root: slices.Concat(s.root, namespace)}
}

// Clear deletes every item under namespace, nested ones included. With no
// namespace, that is all that s can reach.
func (s *Store) Clear(ctx context.Context, namespace ...string) error {
	space, err := s.space(namespace)
	if err == nil {
		err = s.remove(ctx, "clear", space.nested())
	}
	return describe("clear", namespace, err)
}

// Sweep deletes the expired items of the whole store, which no call returns any
// more. A write does so too, at most once a minute.
func (s *Store) Sweep(ctx context.Context) error {
	return describe("sweep", nil, s.table.Expire(ctx, now()))
}

func (s *shared) sweepIfDue(ctx context.Context) error {
	at := now()
	due := s.nextSweep.Load()
	if at.UnixMicro() < due || !s.nextSweep.CompareAndSwap(due, at.Add(time.Minute).UnixMicro()) {
		return nil
	}
	return s.table.Expire(ctx, at)
}

// pageSize is how many rows are read at a time.
const pageSize = 256

// pages reads all of a range, a page at a time.
func pages(ctx context.Context, table backend.Table, r backend.Range) iter.Seq2[[]backend.Row, error] {
	r.Limit = pageSize
	return func(yield func([]backend.Row, error) bool) {
		for {
			rows, err := table.Scan(ctx, r)
			last := len(rows) < r.Limit
			if !last {
				r.From = after(rows[len(rows)-1].ID)
			}
			if !yield(rows, err) || last {
				return
			}
		}
	}
}

// now is the time as a row holds it.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// describe says which call failed.
func describe(verb string, path []string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("memory: %s %.80q: %w", verb, path, err)
}
