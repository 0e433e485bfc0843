package graph

import (
	"context"
	"fmt"
	"reflect"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/thread"
	"github.com/superstep/superstep/internal/topo"
)

// An Entry is a typed key in the journal. Keys are at most 1,000 bytes long. By
// custom they start with their package's name, as in "budget/calls".
type Entry[T any] struct{ key entryKey }

type entryKey struct {
	scope string
	name  string
	kind  entryKind
}

// An entryKind is part of a task entry's stored key.
type entryKind string

const (
	runEntry    entryKind = ""
	taskEntry   entryKind = "u"
	onceEntry   entryKind = "o"
	countsEntry entryKind = "c"
	lostEntry   entryKind = "l"
	failedEntry entryKind = "f"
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
	ctx     context.Context
	attempt *attempt
	journal *thread.Journal
	scope   *scope
	change  thread.Change
	held    []heldDraft
	news    []any // the data of its events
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
	a, err := attemptFor(ctx, "the journal")
	if err != nil {
		return err
	}
	if err := a.checkRunning(); err != nil {
		return err
	}
	records := a.frame.run.records()
	tx := &Tx{ctx: ctx, attempt: a, journal: &records.Journal, scope: a.scopeIn(ctx)}
	ticket, err := tx.run(f)
	if err != nil {
		return err
	}
	if err := records.Wait(ticket); err != nil {
		return err
	}
	tx.deliverNews(ticket)
	return nil
}

func (tx *Tx) run(f func(*Tx) error) (ticket thread.Ticket, _ error) {
	tx.journal.Lock()
	defer tx.journal.Unlock()
	err := f(tx)
	if tx.err != nil {
		err = tx.err
	}
	tx.err = errTxEnded
	if err != nil {
		return 0, err
	}
	// The attempt cannot end meanwhile, so no entry lands after its step has committed.
	err = tx.attempt.with(func(*usage) error {
		if len(tx.change.TaskEntries)+len(tx.change.Drafts) > 0 {
			tx.change.Task = tx.attempt.records()
		}
		for _, draft := range tx.held {
			holdDraft(tx.attempt, draft)
		}
		ticket = tx.journal.Apply(&tx.change)
		tx.queueNews(ticket)
		return nil
	})
	return ticket, err
}

var errTxEnded = fmt.Errorf("%w: the transaction has ended", ErrInvalid)

// check reports whether the transaction may go on to use key.
func (tx *Tx) check(key entryKey) bool {
	switch {
	case tx.err != nil:
	case len(key.name) > thread.MaxName:
		tx.err = fmt.Errorf("%w: the key %.40q... is longer than %d bytes; use a hash of it", ErrInvalid, key.name, thread.MaxName)
	case key.kind != runEntry && tx.attempt.node.index == topo.Start:
		tx.err = fmt.Errorf("%w: %q belongs to a task, and a run middleware has none", ErrInvalid, key.name)
	}
	return tx.err == nil
}

// locate returns the changes that an entry belongs among, and its name there.
func (tx *Tx) locate(key entryKey) (changes *map[string][]byte, name string) {
	switch key.kind {
	case runEntry:
		return &tx.change.RunEntries, key.name
	case taskEntry:
		key.scope = tx.scope.entries
	}
	return &tx.change.TaskEntries, string(key.kind) + key.scope + key.name
}

func (tx *Tx) get(key entryKey) (value []byte) {
	if !tx.check(key) {
		return nil
	}
	changes, name := tx.locate(key)
	value, changed := (*changes)[name]
	switch {
	case changed:
	case key.kind == runEntry:
		value, tx.err = tx.journal.RunEntry(tx.ctx, name)
	default:
		tx.err = tx.attempt.with(func(*usage) error {
			value = tx.journal.TaskEntry(tx.attempt.records(), name)
			return nil
		})
	}
	return value
}

func (tx *Tx) set(key entryKey, value []byte) {
	if tx.check(key) {
		changes, name := tx.locate(key)
		put(changes, name, value)
	}
}

// Get returns the entry's value, and whether it has one.
func (e Entry[T]) Get(tx *Tx) (value T, ok bool) {
	if e.key.kind == runEntry {
		noteInquiry(tx.ctx, "a graph.RunEntry")
	}
	data := tx.get(e.key)
	if data == nil {
		return value, false
	}
	value, tx.err = decodeEntry[T](e.key.name, data)
	return value, tx.err == nil
}

// Has reports whether the entry has a value, without reading that.
func (e Entry[T]) Has(tx *Tx) bool {
	if e.key.kind == runEntry {
		noteInquiry(tx.ctx, "a graph.RunEntry")
	}
	return tx.get(e.key) != nil
}

func decodeEntry[T any](name string, data []byte) (value T, _ error) {
	if err := codec.DecodeStrict(data, &value); err != nil {
		return value, fault{fmt.Errorf("%w: %q was recorded as another type: %w", ErrGraphChanged, name, err)}
	}
	return value, nil
}

func encodeEntry[T any](name string, value T) ([]byte, error) {
	data, err := codec.Analyze(reflect.TypeFor[T]()).Encode(&value)
	if err != nil {
		return nil, Permanent(fmt.Errorf("%q: %w", name, err))
	}
	return data, nil
}

// Put sets the entry. A value that would not come back as it is fails the
// transaction with [ErrUnstorable].
func (e Entry[T]) Put(tx *Tx, value T) {
	if !tx.check(e.key) {
		return
	}
	var data []byte
	data, tx.err = encodeEntry(e.key.name, value)
	tx.set(e.key, data)
}

// Delete removes the entry.
func (e Entry[T]) Delete(tx *Tx) { tx.set(e.key, nil) }
