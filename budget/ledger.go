package budget

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/superstep/superstep/graph"
)

// A Ledger is the run's budget within one call of [Transact]. It belongs to the func
// that is given it, and must not be kept or used from another goroutine.
type Ledger struct {
	tx      *graph.Tx
	branch  int64
	scopes  []scope   // the caps that hold: the run's, then those of the nodes around the running one
	seen    []account // so that a transaction decodes each only once
	refused bool      // a charge did not fit
}

// A Receipt says what was counted, and where. It can be kept in the journal.
type Receipt struct {
	Amounts Amounts    `json:"amounts,omitzero"`
	Nodes   [][]string `json:"nodes,omitzero"` // the paths of the nodes with caps that it counts against
	// Proposed is set until [Ledger.Confirm], and Branch is where it was proposed.
	Proposed bool  `json:"proposed,omitzero"`
	Branch   int64 `json:"branch,omitzero"`
}

// An Event is emitted, as the Data of a [graph.Event], when usage has changed.
// They come in the order of the changes, so the latest has the present usage.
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
	task, _ := graph.Current(ctx)
	l := &Ledger{branch: task.Branch, scopes: scopes}
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		l.tx = tx
		return f(tx, l)
	})
	if l.refused {
		graph.NoCache(ctx, "it reached a cap")
	}
	return err
}

// load returns the place in seen of the account at path, reading it if need be.
func (l *Ledger) load(path []string) int {
	i := slices.IndexFunc(l.seen, func(a account) bool { return slices.Equal(a.Path, path) })
	if i >= 0 {
		return i
	}
	a, _ := accountEntry(path).Get(l.tx)
	a.Path = path
	if len(path) == 0 {
		a = a.under(l.scopes[0])
	}
	for _, s := range l.scopes[1:] {
		if slices.Equal(s.path, path) {
			a.Caps = s.caps
		}
	}
	l.seen = append(l.seen, a.on(l.branch))
	return len(l.seen) - 1
}

// accounts returns the run's account and then those of nodes, with the caps that
// now hold. Their maps are read-only.
func (l *Ledger) accounts(nodes [][]string) (accounts []account) {
	for _, path := range append([][]string{nil}, nodes...) {
		i := l.load(path)
		accounts = append(accounts, l.seen[i])
	}
	return accounts
}

func (l *Ledger) put(a account) {
	i := l.load(a.Path)
	l.seen[i] = a
	accountEntry(a.Path).Put(l.tx, a)
}

// nodes returns the paths of the nodes with caps around the running one.
func (l *Ledger) nodes() (paths [][]string) {
	for _, s := range l.scopes[1:] {
		paths = append(paths, s.path)
	}
	return paths
}

// Usage returns what [Read] would.
func (l *Ledger) Usage() Usage {
	accounts := l.accounts(l.nodes())
	return usageOf(accounts, accounts)
}

// Charge counts amounts against the run and every cap around the node. If it
// fails, as with an [*ExhaustedError], it has counted none of them.
func (l *Ledger) Charge(amounts Amounts) (Receipt, error) {
	return l.charge(Receipt{Amounts: maps.Clone(amounts), Nodes: l.nodes()})
}

// Propose is [Ledger.Charge] for work that will not begin before [Ledger.Confirm].
// A fork gives back what has only been proposed.
func (l *Ledger) Propose(amounts Amounts) (Receipt, error) {
	return l.charge(Receipt{Amounts: maps.Clone(amounts), Nodes: l.nodes(), Proposed: true, Branch: l.branch})
}

func (l *Ledger) charge(r Receipt) (Receipt, error) {
	if err := r.Amounts.check(); err != nil {
		return Receipt{}, err
	}
	for _, a := range l.accounts(r.Nodes) {
		if err := a.refusal(r.Amounts); err != nil {
			l.refused = true
			return Receipt{}, err
		}
	}
	if err := l.add(&r, r.Amounts); err != nil {
		return Receipt{}, err
	}
	return r, nil
}

// Confirm makes a charge of a proposal. It fails with an [*ExhaustedError], and
// changes nothing, if that no longer fits, as when a cap has been lowered.
func (l *Ledger) Confirm(r *Receipt) error {
	if !r.Proposed {
		return nil
	}
	firm := Receipt{Amounts: r.Amounts, Nodes: r.Nodes}
	if l.dropped(r) {
		if _, err := l.charge(firm); err != nil {
			return err
		}
		*r = firm
		return nil
	}
	accounts := l.accounts(r.Nodes)
	for _, a := range accounts {
		a.Used = a.Used.minus(r.Amounts) // on a copy, so that the proposal is not counted twice
		if err := a.refusal(r.Amounts); err != nil {
			return err
		}
	}
	for _, a := range accounts {
		a.Proposed = a.Proposed.minus(r.Amounts)
		l.put(a)
	}
	*r = firm
	return nil
}

// dropped reports whether a fork has given r back.
func (l *Ledger) dropped(r *Receipt) bool { return r.Proposed && r.Branch != l.branch }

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
	held := Amounts{}
	maps.Copy(held, r.Amounts)
	maps.Copy(held, actual)
	if !l.dropped(r) {
		if err := l.add(r, held.minus(r.Amounts)); err != nil {
			return err
		}
	}
	r.Amounts = held
	return nil
}

// add changes every account that r counts against, or none.
func (l *Ledger) add(r *Receipt, change Amounts) error {
	change = Amounts{}.plus(change) // a copy with no zeros
	if len(change) == 0 {
		return nil
	}
	accounts := l.accounts(r.Nodes)
	for _, a := range accounts {
		for unit, n := range change {
			used := a.Used[unit]
			switch {
			case n > math.MaxInt64-used:
				return invalid("%d more %q on top of %d would overflow; count in a larger unit", n, unit, used)
			case used+n < 0:
				return invalid("%d %q cannot be given back, since only %d were used; refund a receipt once", -n, unit, used)
			}
		}
	}
	for _, a := range accounts {
		a.Used = a.Used.plus(change)
		if r.Proposed {
			a.Proposed = a.Proposed.plus(change)
		}
		l.put(a)
	}
	l.tx.Emit(Event{Change: change, Usage: l.Usage()})
	return nil
}
