package budget

import (
	"context"
	"crypto/rand"
	"maps"

	"github.com/superstep/superstep/graph"
)

// A Reservation is an amount that has been counted. It stays so unless it is
// settled or refunded, which the node must do before it returns.
type Reservation struct {
	ctx context.Context // that it was made in, since a task entry belongs to its [graph.Scope]
	key string
}

// A hold is a reservation as it is stored.
type hold struct {
	Asked   Amounts `json:"asked,omitzero"`
	Receipt Receipt `json:"receipt"`
}

func (r Reservation) entry() graph.Entry[hold] { return graph.TaskEntry[hold](r.key) }

// Spend counts amounts for work that is about to start, or fails with an
// [*ExhaustedError]. If the true amounts are not yet known, give upper bounds
// and settle afterwards.
//
// Every call counts. So when a node runs again after a crash or a retry, and
// does the work again, it pays again.
func Spend(ctx context.Context, amounts Amounts) (Reservation, error) {
	return reserve(Reservation{ctx, "budget/spent/" + rand.Text()}, amounts)
}

// Reserve is like [Spend], but counts once for each key in a task, however often
// the node runs. Use it to set amounts aside before a pause, for work that will
// itself happen only once. After a refund, the key is free to be reserved again.
func Reserve(ctx context.Context, key string, amounts Amounts) (Reservation, error) {
	return reserve(Reservation{ctx, "budget/held/" + key}, amounts)
}

func reserve(r Reservation, amounts Amounts) (Reservation, error) {
	err := Transact(r.ctx, func(tx *graph.Tx, l *Ledger) error {
		h, held := r.entry().Get(tx)
		switch {
		case held && maps.Equal(h.Asked, amounts):
			return nil
		case held:
			return invalid("%q was reserved for %v, and now for %v; give each reservation its own key", r.key, h.Asked, amounts)
		}
		receipt, err := l.Charge(amounts)
		if err != nil {
			return err
		}
		r.entry().Put(tx, hold{Asked: amounts, Receipt: receipt})
		return nil
	})
	if err != nil {
		return Reservation{}, err
	}
	return r, nil
}

// Settle replaces what was reserved with what was truly used. A unit that actual
// lacks stays as reserved. The truth is recorded even if it passes a cap, and
// even if the node has been cancelled. Settling again replaces the earlier amounts.
func (r Reservation) Settle(actual Amounts) error {
	if r.ctx == nil {
		return invalid("there is nothing to settle: the reservation failed")
	}
	return Transact(r.ctx, func(tx *graph.Tx, l *Ledger) error {
		h, ok := r.entry().Get(tx)
		if !ok {
			return invalid("there is nothing to settle: the reservation was refunded")
		}
		if err := l.Settle(&h.Receipt, actual); err != nil {
			return err
		}
		r.entry().Put(tx, h)
		return nil
	})
}

// Refund gives everything back, for work that did not happen. A second refund
// does nothing.
func (r Reservation) Refund() error {
	if r.ctx == nil {
		return nil
	}
	return Transact(r.ctx, func(tx *graph.Tx, l *Ledger) error {
		h, ok := r.entry().Get(tx)
		if !ok {
			return nil
		}
		r.entry().Delete(tx)
		return l.Refund(&h.Receipt)
	})
}
