package memory

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/superstep/superstep/memory/backend"
)

// An item and a node's record of writing it are in different transactions, and the
// process may die between them. So a write is first given a name, which is recorded,
// and is then made in one transaction with a receipt: a row under that name, which
// holds the write's result. Whoever finds the receipt knows that the write is done.

const (
	// receiptLife is how long a crashed node may wait to be resumed, and still find
	// that its write was made.
	receiptLife = 90 * 24 * time.Hour
	// stubLife is how long a stalled runner, whose node another has since finished,
	// may take to come back to the same write and still find that it was made.
	stubLife = time.Hour
)

// nothing is the result of a write that returns none, since a row cannot be empty.
func nothing() []byte { return []byte("null") }

// A write makes its change together with the receipt's, or fails with
// [backend.ErrConflict] to be called again.
type write func(ctx context.Context, receipt receipt) (result []byte, err error)

// A receipt is the ID of the row that shows a write to be done, or "" if it needs none.
type receipt string

// changes returns what stores the receipt, unless it is there already.
func (r receipt) changes(result []byte) []backend.Change {
	if r == "" {
		return nil
	}
	return []backend.Change{{Row: successor(backend.Row{ID: string(r)}, result, receiptLife)}}
}

func newReceipt() receipt { return receipt(receiptTag + rand.Text()) }

// writeInNode makes a write once, however often the calling node is attempted.
func (s *shared) writeInNode(ctx context.Context, verb, subject string, do write) ([]byte, error) {
	r, err := recorded(ctx, "name of "+verb, subject, func(context.Context) (receipt, error) { return newReceipt(), nil })
	if err != nil {
		return nil, err
	}
	result, err := recorded(ctx, verb, string(r), func(ctx context.Context) ([]byte, error) { return s.apply(ctx, r, do) })
	if err != nil {
		return nil, err
	}
	// The write is made, so an error here must not tell the caller to try again.
	// A receipt that stays behind expires.
	_ = s.retire(ctx, r)
	return result, nil
}

// retire leaves only a short-lived stub of a receipt whose result has been recorded.
func (s *shared) retire(ctx context.Context, r receipt) error {
	row, err := s.read(ctx, string(r))
	if err != nil || row.Expires.Sub(row.Updated) <= stubLife {
		return err
	}
	return s.table.Swap(ctx, backend.Change{Row: successor(row, nothing(), stubLife), Was: row.Version})
}
