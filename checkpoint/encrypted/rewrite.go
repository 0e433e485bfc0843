package encrypted

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/superstep/superstep/checkpoint"
)

// A scrubber can wipe the old bytes of rows that were changed or deleted.
type scrubber interface {
	Scrub(ctx context.Context) error
}

// Rewrite brings all that the store holds under its first key, after which [Open]
// needs no other. It covers every thread, and each part that has been attached, such
// as a memory. Then it has SQLite or PostgreSQL rebuild its files without the old
// bytes, and other calls wait while that lasts.
//
// Runs may go on meanwhile, but every process must already write with the same first
// key. A thread is busy while it is rewritten, and one that is running is waited
// for. If Rewrite is cancelled or the process dies, nothing is lost: call it again
// with the same keys.
func (s *Store) Rewrite(ctx context.Context) error { return describe(s.rewrite(ctx)) }

func (s *Store) rewrite(ctx context.Context) error {
	s.mu.Lock()
	parts := maps.Clone(s.attached)
	s.mu.Unlock()
	parts[threadsPart] = s.rewriteThreads

	uses, err := readRegister(ctx, s.inner)
	if err != nil {
		return err
	}
	var changes []checkpoint.Op
	for _, u := range uses {
		if u.key == s.keys[0].id {
			continue
		}
		if parts[u.part] == nil {
			return fmt.Errorf("the store's %s has to be rewritten too; open it on this store first", u.part)
		}
		changes = append(changes, u.remove(), use{u.part, s.keys[0].id}.add())
	}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		err := parts[name](ctx)
		if err != nil {
			return err
		}
	}
	files, canScrub := s.inner.(scrubber)
	if canScrub {
		err = files.Scrub(ctx)
	}
	if err != nil {
		return err
	}
	// This comes last, so that the old keys are asked for until all else is done.
	return changeRegister(ctx, s.inner, func(uses []use) ([]checkpoint.Op, error) { return changes, nil })
}

// rewriteThreads puts busy threads off, so that a long run holds up no other thread.
func (s *Store) rewriteThreads(ctx context.Context) error {
	var busy []string
	try := func(thread string) error {
		err := s.rewriteRecords(ctx, thread)
		if err == nil {
			err = s.rewriteLabels(ctx, thread)
		}
		if contended(err) {
			busy = append(busy, thread)
			return nil
		}
		if errors.Is(err, checkpoint.ErrNotFound) { // it was deleted meanwhile
			return nil
		}
		return err
	}
	for thread, err := range threadIDs(ctx, s.inner) {
		if err == nil {
			err = try(thread)
		}
		if err != nil {
			return err
		}
	}
	for len(busy) > 0 {
		err := pause(ctx)
		if err != nil {
			return fmt.Errorf("waiting for %d busy threads, such as %q: %w", len(busy), busy[0], err)
		}
		waiting := busy
		busy = nil
		for _, thread := range waiting {
			err := try(thread)
			if err != nil {
				return fmt.Errorf("thread %q, which was busy: %w", thread, err)
			}
		}
	}
	return nil
}

// rewriteLabels guards its commit, so that it undoes no post that comes after its read.
func (s *Store) rewriteLabels(ctx context.Context, thread string) error {
	labeler := s.labeler()
	for {
		stored, _, err := s.inner.Read(ctx, thread)
		if err != nil {
			return err
		}
		stored.Labels = labeler.stale(stored.Labels)
		if len(stored.Labels) == 0 {
			return nil
		}
		opened, err := labeler.open(stored)
		if err != nil {
			return err
		}
		err = holding(ctx, s.inner, thread, false, func(lease checkpoint.Lease) error {
			return s.inner.Commit(ctx, lease, checkpoint.Batch{IfLabels: stored.Labels, Labels: labeler.seal(opened.Labels)})
		})
		if !errors.Is(err, checkpoint.ErrExists) {
			return err
		}
	}
}

// rewriteRecords takes the thread's lease only if there is something to rewrite.
func (s *Store) rewriteRecords(ctx context.Context, thread string) error {
	for records, err := range s.recordPages(ctx, thread, "") {
		if err != nil {
			return err
		}
		first := slices.IndexFunc(records, func(r checkpoint.Record) bool { return !s.keys.current(r.Value) })
		if first >= 0 {
			return holding(ctx, s.inner, thread, false, func(lease checkpoint.Lease) error {
				return s.rewriteFrom(ctx, lease, records[first].Key)
			})
		}
	}
	return nil
}

// rewriteFrom reads under the lease, so that it brings back no record that a runner
// has changed or deleted. A post needs no lease, but only ever adds records.
func (s *Store) rewriteFrom(ctx context.Context, lease checkpoint.Lease, from string) error {
	box := s.box(lease.Thread)
	for records, err := range s.recordPages(ctx, lease.Thread, from) {
		if err != nil {
			return err
		}
		batch := checkpoint.Batch{Renew: true}
		for _, record := range records {
			if s.keys.current(record.Value) {
				continue
			}
			value, err := box.open(record.Key, record.Value)
			if err != nil {
				return inRecord(lease.Thread, record.Key, err)
			}
			batch.Ops = append(batch.Ops, checkpoint.Op{Key: record.Key, Value: box.seal(record.Key, value)})
		}
		err = s.inner.Commit(ctx, lease, batch)
		if err != nil {
			return err
		}
	}
	return nil
}

// pageSize is how many threads or records are read at a time.
const pageSize = 128

// recordPages reads a thread's records as they are stored, from a key on.
func (s *Store) recordPages(ctx context.Context, thread, from string) iter.Seq2[[]checkpoint.Record, error] {
	return func(yield func([]checkpoint.Record, error) bool) {
		r := allKeys()
		r.From, r.Limit = from, pageSize
		for {
			_, found, err := s.inner.Read(ctx, thread, r)
			if err != nil {
				yield(nil, err)
				return
			}
			records := found[0]
			if !yield(records, nil) || len(records) < pageSize {
				return
			}
			r.From = records[len(records)-1].Key + "\x00"
		}
	}
}

// threadIDs lists every thread but the register, with a status or not.
func threadIDs(ctx context.Context, store checkpoint.Store) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		query := checkpoint.Query{All: true, Limit: pageSize}
		for {
			threads, err := store.List(ctx, query)
			if err != nil {
				yield("", err)
				return
			}
			for _, thread := range threads {
				if thread.ID != registerThread && !yield(thread.ID, nil) {
					return
				}
				query.After = thread.ID
			}
			if len(threads) < pageSize {
				return
			}
		}
	}
}
