package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"sync"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/session"
)

// maxJournalKey leaves room in a store's key for the path to a task.
const maxJournalKey = 1000

// journal holds those of the run's entries that this call has seen.
type journal struct {
	mu       sync.Mutex        // held throughout a transaction
	entries  map[string][]byte // nil for one that does not exist
	complete bool              // the run began in this call, so the store has no others
}

// An Entry is a typed key in the journal. Keys are at most 1,000 bytes long. By
// custom they start with their package's name, as in "budget/calls".
type Entry[T any] struct{ key entryKey }

type entryKey struct {
	scope string
	name  string
	kind  entryKind
}

// stored is the key of a task's entry.
func (k entryKey) stored() string { return string(k.kind) + k.scope + k.name }

// keyOf puts a task entry in the transaction's scope.
func (tx *Tx) keyOf(k entryKey) entryKey {
	if k.kind == taskEntry {
		k.scope = tx.scope
	}
	return k
}

// An entryKind is part of a task entry's stored key.
type entryKind string

const (
	runEntry    entryKind = ""
	taskEntry   entryKind = "u"
	onceEntry   entryKind = "o"
	countsEntry entryKind = "c"
)

// RunEntry names an entry that every task and subgraph of the run shares. It is
// kept with the run's history, and a fork keeps it too. New input starts afresh.
func RunEntry[T any](key string) Entry[T] { return Entry[T]{entryKey{name: key, kind: runEntry}} }

// TaskEntry names an entry that only the attempts of one task share. It goes once
// the task's superstep commits.
func TaskEntry[T any](key string) Entry[T] { return Entry[T]{entryKey{name: key, kind: taskEntry}} }

// A Tx is a transaction on the journal. Its first error is kept, and makes
// [Journal] discard it and return that error.
type Tx struct {
	attempt *attempt
	journal *journal
	scope   string
	changes map[entryKey][]byte
	err     error
}

// Journal runs f as one transaction on the run's journal: entries that are stored
// at once, apart from the state, and so outlast a failed attempt or a crash.
//
// No other transaction of the run overlaps it, so f should be brief, and must not
// use ctx. If Journal returns nil, all that f read and wrote is durable, even if
// ctx has been cancelled. If f fails, nothing changes. A run with no thread keeps
// its journal in memory.
func Journal(ctx context.Context, f func(*Tx) error) error {
	a, err := attemptIn(ctx, "the journal")
	if err != nil {
		return err
	}
	if err := a.with(func(*attemptState) error { return nil }); err != nil {
		return err
	}
	r := a.frame.run
	tx := &Tx{attempt: a, scope: a.scopeIn(ctx).entries, journal: &r.lock().journal}
	r.mu.Unlock()
	ticket, err := tx.run(f)
	if err != nil {
		return err
	}
	return r.wait(ticket)
}

func (tx *Tx) run(f func(*Tx) error) (ticket session.Ticket, _ error) {
	tx.journal.mu.Lock()
	defer tx.journal.mu.Unlock()
	err := f(tx)
	if tx.err != nil {
		err = tx.err
	}
	if tx.err = fmt.Errorf("%w: the transaction has ended", ErrInvalid); err != nil {
		return 0, err
	}
	// The attempt cannot end meanwhile, so no entry lands after its step has committed.
	err = tx.attempt.with(func(*attemptState) error { ticket = tx.apply(); return nil })
	return ticket, err
}

func (tx *Tx) apply() session.Ticket {
	r := tx.attempt.frame.run
	r.mu.Lock()
	defer r.mu.Unlock()
	var ops []checkpoint.Op
	for key, value := range tx.changes {
		if key.kind != runEntry {
			ops = append(ops, tx.attempt.work().SetEntry(key.stored(), value))
		} else if put(&tx.journal.entries, key.name, value); r.thread != nil {
			ops = append(ops, record.PutBlob(journalKey(r.thread.run, key.name), value))
		}
	}
	return r.queue(ops...)
}

func journalKey(run int64, key string) string { return record.Numbered(record.Journals, run) + key }

func (tx *Tx) check(key entryKey) bool {
	switch {
	case tx.err != nil:
	case len(key.name) > maxJournalKey:
		tx.err = fmt.Errorf("%w: the key %.40q... is longer than %d bytes; use a hash of it", ErrInvalid, key.name, maxJournalKey)
	case key.kind != runEntry && tx.attempt.node.index == startIndex:
		tx.err = fmt.Errorf("%w: %q belongs to a task, and a run middleware has none", ErrInvalid, key.name)
	}
	return tx.err == nil
}

func (tx *Tx) get(key entryKey) []byte {
	if value, ok := tx.changes[key]; ok || !tx.check(key) {
		return value
	}
	r := tx.attempt.frame.run
	if key.kind != runEntry {
		r.mu.Lock()
		defer r.mu.Unlock()
		return tx.attempt.work().Entries[key.stored()]
	}
	value, ok := tx.journal.entries[key.name]
	if ok || tx.journal.complete || r.thread == nil {
		return value
	}
	found, err := r.thread.Read(record.Only(journalKey(r.thread.run, key.name)))
	if err == nil && len(found) > 0 {
		err = record.Decode(found[0], (*record.Blob)(&value))
	}
	if tx.err = err; err != nil {
		r.thread.Fail(err)
		return nil
	}
	put(&tx.journal.entries, key.name, value)
	return value
}

// Get returns the entry's value, and whether it has one.
func (e Entry[T]) Get(tx *Tx) (value T, ok bool) {
	data := tx.get(tx.keyOf(e.key))
	if data == nil {
		return value, false
	}
	if err := codec.DecodeStrict(data, &value); err != nil && tx.err == nil {
		tx.err = fault{fmt.Errorf("%w: %q was recorded as another type: %w", ErrGraphChanged, e.key.name, err)}
	}
	return value, tx.err == nil
}

// Put sets the entry. A value that would not come back as it is fails the
// transaction with [ErrUnstorable].
func (e Entry[T]) Put(tx *Tx, value T) {
	if !tx.check(e.key) {
		return
	}
	data, err := codec.Analyze(reflect.TypeFor[T]()).Encode(&value)
	if err != nil {
		tx.err = fault{fmt.Errorf("%q: %w", e.key.name, err)}
		return
	}
	put(&tx.changes, tx.keyOf(e.key), data)
}

// Delete removes the entry.
func (e Entry[T]) Delete(tx *Tx) {
	if tx.check(e.key) {
		put(&tx.changes, tx.keyOf(e.key), nil)
	}
}

// A JournalEntry is a [RunEntry] as it is stored.
type JournalEntry struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// Journal visits a run's entries whose keys start with prefix, in order of key.
// A run is named by the checkpoint of its input, or by 0 for the latest.
func (s *StoredThread) Journal(ctx context.Context, run int64, prefix string) iter.Seq2[JournalEntry, error] {
	return func(yield func(JournalEntry, error) bool) {
		run, err := run, s.check()
		if err != nil {
			yield(JournalEntry{}, err)
			return
		}
		if run == 0 {
			var last *record.Checkpoint
			if last, err = s.checkpoint(ctx, 0); err == nil {
				run = last.Run
			}
		}
		if err == nil {
			err = session.Scan(ctx, s.store, s.id, record.Under(journalKey(run, prefix)), func(rec checkpoint.Record) (bool, error) {
				var value record.Blob
				if err := record.Decode(rec, &value); err != nil {
					return false, err
				}
				text, _ := codec.Split(value)
				return yield(JournalEntry{rec.Key[len(journalKey(run, "")):], text}, nil), nil
			})
		}
		if err != nil {
			yield(JournalEntry{}, s.fail(err))
		}
	}
}
