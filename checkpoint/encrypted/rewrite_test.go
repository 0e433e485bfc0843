package encrypted_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/memory"
)

var errDead = errors.New("the process has died")

// dying is a store whose process dies at a commit.
type dying struct {
	checkpoint.Store
	commits int // how many more succeed
}

func (d *dying) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if d.commits == 0 {
		return errDead
	}
	d.commits--
	return d.Store.Commit(ctx, lease, batch)
}

const manyRecords = 300 // more than are rewritten at once

func numbered(i int) string { return fmt.Sprintf("%03d", i) }

func fillThreads(t *testing.T, store checkpoint.Store) {
	batch := checkpoint.Batch{Status: checkpoint.Paused, Labels: labels{"title": longest}}
	for i := range manyRecords {
		batch.Ops = append(batch.Ops, checkpoint.Op{Key: numbered(i), Value: []byte(numbered(i))})
	}
	expect.NoError(t, commit(t, store, "long", batch))
	put(t, store, "with no status", "\xff\xff", []byte("schedule"))
}

func checkThreads(t *testing.T, store checkpoint.Store) {
	t.Helper()
	for i := range manyRecords {
		value, err := read(t, store, "long", numbered(i))
		if string(value) != numbered(i) || err != nil {
			t.Fatalf("record %d reads as %q, error %v", i, value, err)
		}
	}
	expect.Equal(t, listed(t, store, checkpoint.Query{Labels: labels{"title": longest}}), []string{"long"})
	value, err := read(t, store, "with no status", "\xff\xff")
	if string(value) != "schedule" || err != nil {
		t.Fatalf("the schedule reads as %q, error %v", value, err)
	}
}

func TestRewriteGoesOnAfterACrashAtAnyCommit(t *testing.T) {
	for name, keys := range map[string][2]encrypted.Key{"encrypt": {plaintext, newKey}, "rotate": {oldKey, newKey}, "decrypt": {oldKey, plaintext}} {
		from, to := keys[0], keys[1]
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for commits := 0; ; commits++ {
					inner := checkpoint.NewMemory()
					fillThreads(t, wrap(t, inner, from))
					store := wrap(t, inner, to, from)
					before, _, err := inner.Read(t.Context(), "long")
					expect.NoError(t, err)

					crash := wrap(t, &dying{inner, commits}, to, from).Rewrite(t.Context())
					checkThreads(t, store)
					time.Sleep(5 * time.Second) // the dead process's lease runs out
					alone, err := encrypted.Open(t.Context(), inner, to)
					if err == nil { // the old key may only go once nothing needs it
						checkThreads(t, alone)
					}

					expect.NoError(t, store.Rewrite(t.Context()))
					checkThreads(t, wrap(t, inner, to))
					after, _, err := inner.Read(t.Context(), "long")
					if after.Status != before.Status || !after.Updated.Equal(before.Updated) || after.Leased || err != nil {
						t.Fatalf("the thread was %+v and is %+v, error %v", before, after, err)
					}
					if crash == nil {
						return
					}
					expect.ErrorIs(t, crash, errDead, "")
				}
			})
		})
	}
}

func TestRewriteWaitsForARunnerAndKeepsItsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, inner := t.Context(), checkpoint.NewMemory()
		fillThreads(t, inner)
		put(t, inner, "busy", "kept", []byte("old"))
		put(t, inner, "busy", "deleted", []byte("old"))
		store := wrap(t, inner, newKey, plaintext)
		runner := checkpoint.Lease{Thread: "busy", Owner: "runner", TTL: time.Hour}
		_, err := store.Acquire(ctx, runner, false)
		expect.NoError(t, err)

		brief, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		expect.ErrorIs(t, store.Rewrite(brief), context.DeadlineExceeded, `"busy"`)

		var rewriting errgroup.Group
		rewriting.Go(func() error { return store.Rewrite(ctx) })
		time.Sleep(time.Minute)
		expect.NoError(t, store.Commit(ctx, runner, checkpoint.Batch{Release: true, Ops: []checkpoint.Op{{Key: "deleted", End: "e"}}}))
		expect.NoError(t, rewriting.Wait())
		_, found, err := wrap(t, inner, newKey).Read(ctx, "busy", checkpoint.Range{To: "z"})
		expect.NoError(t, err)
		if len(found[0]) != 1 || string(found[0][0].Value) != "old" {
			t.Errorf("the thread holds %q", found[0])
		}
	})
}

func TestRewriteCoversMemoryWhileItIsInUse(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db database) {
		const items, updates = 20, 30
		ctx := t.Context()
		fillThreads(t, db.store)
		counts := func(threads checkpoint.Store) memory.Collection[int] {
			store, err := db.openMemory(threads)
			expect.NoError(t, err)
			return memory.Of[int](store, "counts")
		}
		plain := counts(db.store)
		for i := range items {
			expect.NoError(t, plain.Put(ctx, numbered(i), 1))
		}

		store := wrap(t, db.store, newKey, plaintext)
		err := store.Rewrite(ctx)
		if err == nil {
			t.Fatal("Rewrite left the memory out, and said nothing")
		}
		_, err = db.openMemory(db.store)
		expect.ErrorIs(t, err, encrypted.ErrKey, "no key was given")

		mixed := counts(store)
		var group errgroup.Group
		group.Go(func() error { return store.Rewrite(ctx) })
		for i := range updates {
			group.Go(func() error {
				_, err := mixed.Update(ctx, numbered(i%3), func(n int, _ bool) (int, error) { return n + 1, nil })
				return err
			})
		}
		expect.NoError(t, group.Wait())

		store = wrap(t, db.store, newKey)
		checkThreads(t, store)
		all, err := counts(store).List(ctx)
		expect.NoError(t, err)
		sum := 0
		for _, item := range all {
			sum += item.Value
		}
		if sum != items+updates {
			t.Errorf("the counts add up to %d, want %d", sum, items+updates)
		}
	})
}
