package memory

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/superstep/superstep/internal/effect"
	"github.com/superstep/superstep/memory/backend"
)

// Every write reads a row and then swaps it for the next, starting again if someone
// came between. So no lock is held while an embedder or a user's func runs.

// read returns the row with an ID, expired or not. Its Version is 0 if there is none.
func (s *shared) read(ctx context.Context, id string) (backend.Row, error) {
	r := only(id)
	r.Vectors = true
	rows, err := s.table.Scan(ctx, r)
	if err != nil || len(rows) == 0 {
		return backend.Row{ID: id}, err
	}
	return rows[0], nil
}

// live returns the row, or an empty one if it has expired.
func live(row backend.Row) backend.Row {
	if row.Expired(now()) {
		return backend.Row{ID: row.ID}
	}
	return row
}

// get returns nil if there is no such item.
func (s *shared) get(ctx context.Context, id string) (*entry, error) {
	rows, err := s.table.Scan(ctx, only(id))
	if err != nil || len(rows) == 0 || rows[0].Expired(now()) {
		return nil, err
	}
	return new(entryOf(rows[0], 0)), nil
}

func newVersion() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// successor returns the row that holds value in place of old. It has no vector yet.
func successor(old backend.Row, value []byte, ttl time.Duration) backend.Row {
	at := now()
	row := backend.Row{ID: old.ID, Version: newVersion(), Value: value, Created: old.Created, Updated: at}
	if row.Created.IsZero() {
		row.Created = at
	}
	if ttl > 0 {
		row.Expires = at.Add(ttl).Truncate(time.Microsecond)
	}
	return row
}

// apply calls do until nobody comes between, or until its receipt shows that it is done.
func (s *shared) apply(ctx context.Context, r receipt, do write) ([]byte, error) {
	err := s.sweepIfDue(ctx)
	if err != nil {
		return nil, err
	}
	for {
		if r != "" {
			found, err := s.read(ctx, string(r))
			if err != nil || found.Version != 0 {
				return found.Value, err
			}
		}
		result, err := do(ctx, r)
		if !errors.Is(err, backend.ErrConflict) {
			return result, err
		}
	}
}

// overwrite makes a write that does not depend on what is there, and so needs no
// receipt outside a node.
func (s *shared) overwrite(ctx context.Context, verb, subject string, do write) (err error) {
	if inNode(ctx) {
		_, err = s.writeInNode(ctx, verb, subject, do)
	} else {
		_, err = s.apply(ctx, "", do)
	}
	return err
}

func (s *shared) put(ctx context.Context, id string, value []byte, ttl time.Duration) error {
	var tried backend.Row
	return s.overwrite(ctx, "put", id, func(ctx context.Context, r receipt) ([]byte, error) {
		old, err := s.read(ctx, id)
		if err != nil {
			return nil, err
		}
		row := successor(live(old), value, ttl)
		err = s.meaning.embedLike(ctx, &row, tried, old)
		if err != nil {
			return nil, err
		}
		tried = row
		return nil, s.table.Swap(ctx, append(r.changes(nothing()), backend.Change{Row: row, Was: old.Version})...)
	})
}

func (s *shared) remove(ctx context.Context, verb string, rows backend.Range) error {
	return s.overwrite(ctx, verb, rows.From, func(ctx context.Context, r receipt) ([]byte, error) {
		return nil, s.table.Delete(ctx, rows.From, rows.To, r.changes(nothing())...)
	})
}

// update applies change once, and returns the new value.
func (s *shared) update(ctx context.Context, id string, change func(old []byte) ([]byte, error), ttl time.Duration) ([]byte, error) {
	do := func(ctx context.Context, r receipt) ([]byte, error) {
		stored, err := s.read(ctx, id)
		if err != nil {
			return nil, err
		}
		old := live(stored)
		value, err := change(old.Value)
		if err != nil {
			return nil, refusal{err, old.Value}
		}
		row := successor(old, value, ttl)
		if ttl == 0 {
			row.Expires = old.Expires
		}
		err = s.meaning.embedLike(ctx, &row, old)
		if err != nil {
			return nil, err
		}
		return value, s.table.Swap(ctx, append(r.changes(value), backend.Change{Row: row, Was: stored.Version})...)
	}
	if inNode(ctx) {
		value, err := s.writeInNode(ctx, "update", id, do)
		return value, refuseAgain(err, change)
	}
	// A table that lost the database's reply tries again, and meets its own change as a
	// conflict. Only a receipt tells that from another's.
	r := newReceipt()
	value, err := s.apply(ctx, r, do)
	if err != nil {
		return nil, err
	}
	_ = s.table.Delete(ctx, string(r), after(string(r))) // If it stays behind, it expires.
	return value, nil
}

// A refusal is the error of an update's func, with the value that it was given.
type refusal struct {
	error
	old []byte // nil if there was no item
}

func (r refusal) Unwrap() error { return r.error }

// Evidence implements [effect.Witness].
func (r refusal) Evidence() []byte { return append([]byte{}, r.old...) }

// refuseAgain turns the record of an earlier attempt's refusal back into the func's own
// error, which the node may look for with [errors.Is].
func refuseAgain(err error, change func(old []byte) ([]byte, error)) error {
	failure, isRecorded := errors.AsType[*effect.Failure](err)
	if !isRecorded || failure.Evidence == nil {
		return err
	}
	var old []byte
	if len(failure.Evidence) > 0 {
		old = failure.Evidence
	}
	_, again := change(old)
	return cmp.Or(again, err)
}

// refresh stores rows again, changed only in how they are kept. It reports whether
// it did, which it does not if anyone has written to one of them meanwhile.
func refresh(ctx context.Context, table backend.Table, rows []backend.Row) (bool, error) {
	if len(rows) == 0 {
		return true, nil
	}
	changes := make([]backend.Change, len(rows))
	for i, row := range rows {
		changes[i] = backend.Change{Row: row, Was: row.Version}
		changes[i].Row.Version = newVersion()
	}
	err := table.Swap(ctx, changes...)
	if errors.Is(err, backend.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
