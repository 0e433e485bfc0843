package budget

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"

	"github.com/superstep/superstep/graph"
)

const accountPrefix = "budget/account/"

// The ledger is one running total per scope, so no cost grows with its history.
func accountEntry(path []string) graph.Entry[Account] {
	if len(path) == 0 {
		return graph.RunEntry[Account](accountPrefix)
	}
	return graph.RunEntry[Account](fmt.Sprintf("%s%x", accountPrefix, sha256.Sum256(fmt.Appendf(nil, "%q", path))))
}

// A Ledger is the run's budget within one call of [Transact].
type Ledger struct {
	tx     *graph.Tx
	scopes []scope
	events []Event
}

// A Receipt says what was counted, and where. It can be kept in the journal.
type Receipt struct {
	Amounts Amounts    `json:"amounts,omitzero"`
	Nodes   [][]string `json:"nodes,omitzero"` // the paths of the nodes with caps that it counts against
}

// An Event is emitted, as the Data of a [graph.Event], when usage has changed.
type Event struct {
	Change Amounts `json:"change"` // negative for what was given back
	Usage  Usage   `json:"usage"`  // afterwards
}

// Transact is [graph.Journal] with the ledger at hand, for packages that must
// change their own records and the budget in one step. Nodes use [Spend] or
// [Reserve].
func Transact(ctx context.Context, f func(*graph.Tx, *Ledger) error) error {
	scopes, err := scopesOf(ctx)
	if err != nil {
		return err
	}
	l := &Ledger{scopes: scopes}
	if err := graph.Journal(ctx, func(tx *graph.Tx) error { l.tx = tx; return f(tx, l) }); err != nil {
		return err
	}
	for _, e := range l.events {
		graph.Emit(ctx, e)
	}
	return nil
}

func (l *Ledger) account(path []string) Account {
	a, _ := accountEntry(path).Get(l.tx)
	if a.Path = path; a.Used == nil {
		a.Used = Amounts{}
	}
	return a
}

// current returns a scope's account with the caps that now hold.
func (l *Ledger) current(s scope) Account {
	a := l.account(s.path)
	a.Caps = maps.Clone(s.caps)
	return a
}

func (l *Ledger) put(a Account) { accountEntry(a.Path).Put(l.tx, a) }

func (l *Ledger) accounts() []Account {
	accounts := make([]Account, len(l.scopes))
	for i, s := range l.scopes {
		accounts[i] = l.current(s)
	}
	return accounts
}

// Usage returns what [Read] would.
func (l *Ledger) Usage() Usage { return usageOf(l.accounts()) }

// Charge counts amounts against the run and every cap around the node. If it
// fails, as with an [*ExhaustedError], it has counted none of them.
func (l *Ledger) Charge(amounts Amounts) (Receipt, error) {
	if err := amounts.check(); err != nil {
		return Receipt{}, err
	}
	accounts, units, receipt := l.accounts(), amounts.units(), Receipt{Amounts: maps.Clone(amounts)}
	for _, a := range accounts {
		for _, unit := range units {
			if limit, ok := a.Caps[unit]; ok && amounts[unit] > max(limit-a.Used[unit], 0) {
				return Receipt{}, &ExhaustedError{Path: a.Path, Unit: unit, Cap: limit, Used: a.Used[unit], Wanted: amounts[unit]}
			}
		}
		if len(a.Path) > 0 {
			receipt.Nodes = append(receipt.Nodes, a.Path)
		}
	}
	if err := l.add(accounts, maps.Clone(amounts)); err != nil {
		return Receipt{}, err
	}
	return receipt, nil
}

// Refund gives back all that r holds, and empties it.
func (l *Ledger) Refund(r *Receipt) error {
	nothing := Amounts{}
	for unit := range r.Amounts {
		nothing[unit] = 0
	}
	if err := l.Settle(r, nothing); err != nil {
		return err
	}
	*r = Receipt{}
	return nil
}

// Settle makes r hold actual, for the units that actual has.
func (l *Ledger) Settle(r *Receipt, actual Amounts) error {
	if err := cmp.Or(actual.check(), r.Amounts.check()); err != nil {
		return err
	}
	change, held := Amounts{}, Amounts{}
	for unit, n := range actual {
		change[unit] = n - r.Amounts[unit]
	}
	accounts := []Account{l.current(l.scopes[0])}
	for _, path := range r.Nodes {
		accounts = append(accounts, l.account(path))
	}
	if err := l.add(accounts, change); err != nil {
		return err
	}
	maps.Copy(held, r.Amounts)
	maps.Copy(held, actual)
	r.Amounts = held
	return nil
}

// add changes every account or none. It keeps change.
func (l *Ledger) add(accounts []Account, change Amounts) error {
	if maps.DeleteFunc(change, func(_ string, n int64) bool { return n == 0 }); len(change) == 0 {
		return nil
	}
	for _, a := range accounts {
		for unit, n := range change {
			switch used := a.Used[unit]; {
			case n > math.MaxInt64-used:
				return invalid("%d more %q on top of %d would overflow; count in a larger unit", n, unit, used)
			case used+n < 0:
				return invalid("%d %q cannot be given back, since only %d were used; refund a receipt once", -n, unit, used)
			case used+n == 0:
				delete(a.Used, unit)
			default:
				a.Used[unit] += n
			}
		}
	}
	for _, a := range accounts {
		l.put(a)
	}
	l.events = append(l.events, Event{change, l.Usage()})
	return nil
}
