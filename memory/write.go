package memory

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math"
	"math/rand/v2"
	"time"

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

func (s *shared) put(ctx context.Context, id string, value []byte, ttl time.Duration) error {
	err := s.sweepIfDue(ctx)
	if err != nil {
		return err
	}
	var tried backend.Row
	for {
		old, err := s.read(ctx, id)
		if err != nil {
			return err
		}
		row := successor(live(old), value, ttl)
		err = s.meaning.embedLike(ctx, &row, tried, old)
		if err != nil {
			return err
		}
		err = s.table.Swap(ctx, backend.Change{Row: row, Was: old.Version})
		if !errors.Is(err, backend.ErrConflict) {
			return err
		}
		tried = row
	}
}

// receiptLife is how long a crashed node may wait to be resumed, and still find
// that its update was made.
const receiptLife = 90 * 24 * time.Hour

// update applies change once, and returns the new value.
//
// The item and the node's record are in different transactions, and a reply from
// the database may be lost. So the update is first given a name, which is recorded,
// and is then made together with a receipt under that name. Whoever finds the
// receipt knows that it is done. Once the result is recorded, the receipt can go.
func (s *shared) update(ctx context.Context, id string, change func(old []byte) ([]byte, error), ttl time.Duration) ([]byte, error) {
	name, err := recorded(ctx, "name", id, func(context.Context) (string, error) { return cryptorand.Text(), nil })
	if err != nil {
		return nil, err
	}
	receiptID := receiptTag + name
	value, err := recorded(ctx, "update", name, func(ctx context.Context) ([]byte, error) {
		return s.updateOnce(ctx, id, receiptID, change, ttl)
	})
	if err != nil {
		return nil, err
	}
	// The update is made, so an error here must not tell the caller to try again.
	// A receipt that stays behind expires.
	_ = s.table.Delete(ctx, receiptID, after(receiptID))
	return value, nil
}

func (s *shared) updateOnce(ctx context.Context, id, receiptID string, change func(old []byte) ([]byte, error), ttl time.Duration) ([]byte, error) {
	err := s.sweepIfDue(ctx)
	if err != nil {
		return nil, err
	}
	for {
		receipt, err := s.read(ctx, receiptID)
		if err != nil || receipt.Version != 0 {
			return receipt.Value, err
		}
		stored, err := s.read(ctx, id)
		if err != nil {
			return nil, err
		}
		old := live(stored)
		value, err := change(old.Value)
		if err != nil {
			return nil, err
		}
		row := successor(old, value, ttl)
		if ttl == 0 {
			row.Expires = old.Expires
		}
		err = s.meaning.embedLike(ctx, &row, old)
		if err != nil {
			return nil, err
		}
		err = s.table.Swap(ctx,
			backend.Change{Row: row, Was: stored.Version},
			backend.Change{Row: successor(receipt, value, receiptLife)})
		if !errors.Is(err, backend.ErrConflict) {
			return value, err
		}
	}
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
