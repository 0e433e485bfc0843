package budget

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// Usage is how a budget stands. It is a copy, which its holder may change.
type Usage struct {
	Used     Amounts   `json:"used,omitzero"`     // by the whole run
	Left     Amounts   `json:"left,omitzero"`     // under the tightest cap; it lacks units that have none
	Accounts []Account `json:"accounts,omitzero"` // the run's first
}

// usageOf lists accounts, and says what is left under the caps of those that bind.
func usageOf(accounts, binding []account) Usage {
	u := Usage{Left: Amounts{}}
	for _, a := range accounts {
		u.Accounts = append(u.Accounts, Account{Path: slices.Clone(a.Path), Used: a.Used.plus(nil), Caps: maps.Clone(a.Caps)})
	}
	for _, a := range binding {
		for unit, limit := range a.Caps {
			u.Left.lower(unit, max(limit-a.Used[unit], 0))
		}
	}
	u.Used = u.Accounts[0].Used
	return u
}

// Read returns the usage as the running node sees it: with the accounts of the
// run and of each cap around the node.
func Read(ctx context.Context) (Usage, error) {
	var u Usage
	err := Transact(ctx, func(_ *graph.Tx, l *Ledger) error {
		u = l.Usage()
		return nil
	})
	return u, err
}

// Stored returns the usage of one of a thread's runs, or of its latest if run is
// 0. It needs no graph. Left is under the run's caps alone, and Accounts has each
// node with caps that has been charged.
func Stored(ctx context.Context, thread *graph.StoredThread, run int64) (Usage, error) {
	accounts := []account{{}}
	for entry, err := range thread.Journal(ctx, run, accountPrefix) {
		if err != nil {
			return Usage{}, err
		}
		var a account
		if err := json.Unmarshal(entry.Value, &a); err != nil {
			return Usage{}, fmt.Errorf("%w: the budget of thread %q: %w", checkpoint.ErrFormat, thread.ID(), err)
		}
		if len(a.Path) == 0 {
			accounts[0] = a
		} else {
			accounts = append(accounts, a)
		}
	}
	slices.SortFunc(accounts, func(a, b account) int { return slices.Compare(a.Path, b.Path) })
	for i, a := range accounts {
		accounts[i] = a.on(accounts[0].Branch) // every change is also one to the run's
	}
	return usageOf(accounts, accounts[:1]), nil
}
