package budget

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// An Account is the usage of the run, or of one node with caps.
type Account struct {
	Path []string `json:"path,omitzero"` // the node, after the subgraphs around it; empty for the run
	Used Amounts  `json:"used,omitzero"` // open reservations included
	Caps Amounts  `json:"caps,omitzero"`
}

// Usage is how a budget stands.
type Usage struct {
	Used     Amounts   `json:"used,omitzero"`     // by the whole run
	Left     Amounts   `json:"left,omitzero"`     // under the tightest cap; it lacks units that have none
	Accounts []Account `json:"accounts,omitzero"` // the run's first
}

func usageOf(accounts []Account) Usage {
	u := Usage{Used: accounts[0].Used, Left: Amounts{}, Accounts: accounts}
	for _, a := range accounts {
		for unit, limit := range a.Caps {
			u.Left.lower(unit, max(limit-a.Used[unit], 0))
		}
	}
	return u
}

// Read returns the usage as the running node sees it: with the accounts of the
// run and of each cap around the node.
func Read(ctx context.Context) (u Usage, err error) {
	err = Transact(ctx, func(_ *graph.Tx, l *Ledger) error { u = l.Usage(); return nil })
	return u, err
}

// Stored returns the usage of one of a thread's runs, or of its latest if run is
// 0. It needs no graph. Left is under the run's caps alone, and Accounts has each
// node with caps that has been charged.
func Stored(ctx context.Context, thread *graph.StoredThread, run int64) (Usage, error) {
	accounts := []Account{{Used: Amounts{}}}
	for entry, err := range thread.Journal(ctx, run, accountPrefix) {
		if err != nil {
			return Usage{}, err
		}
		var a Account
		if err := json.Unmarshal(entry.Value, &a); err != nil {
			return Usage{}, fmt.Errorf("%w: the budget of thread %q: %w", checkpoint.ErrFormat, thread.ID(), err)
		}
		if len(a.Path) == 0 {
			accounts[0] = a
		} else {
			accounts = append(accounts, a)
		}
	}
	slices.SortFunc(accounts, func(a, b Account) int { return slices.Compare(a.Path, b.Path) })
	u := usageOf(accounts[:1])
	u.Accounts = accounts
	return u, nil
}
