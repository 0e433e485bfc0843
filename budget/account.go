package budget

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/graph"
)

// An Account is the usage of the run, or of one node with caps.
type Account struct {
	Path []string `json:"path,omitzero"` // the node, after the subgraphs around it; empty for the run
	Used Amounts  `json:"used,omitzero"` // open reservations and proposals included
	Caps Amounts  `json:"caps,omitzero"`
}

// An account is an Account as it is stored: a running total, so that no cost grows
// with the run's history.
type account struct {
	Account
	Proposed Amounts `json:"proposed,omitzero"` // the part of Used whose work cannot have begun
	Branch   int64   `json:"branch,omitzero"`   // on which that was proposed

	// Format 1 stored a run's caps here and nowhere else. Those are Inherited, and hold for
	// the units that have no other cap. Guarded is set in every later account.
	Guarded   bool    `json:"guarded,omitzero"`
	Inherited Amounts `json:"inherited,omitzero"`
}

const accountPrefix = "budget/account/"

func accountEntry(path []string) graph.Entry[account] {
	if len(path) == 0 {
		return graph.RunEntry[account](accountPrefix)
	}
	return graph.RunEntry[account](fmt.Sprintf("%s%x", accountPrefix, sha256.Sum256(fmt.Appendf(nil, "%q", path))))
}

// under returns the run's account with the caps that now hold.
func (a account) under(run scope) account {
	if !a.Guarded {
		a.Guarded, a.Inherited = true, a.Caps
	}
	a.Caps = run.caps
	if len(a.Inherited) == 0 {
		return a
	}
	a.Inherited = maps.Clone(a.Inherited)
	maps.DeleteFunc(a.Inherited, func(unit string, _ int64) bool {
		_, replaced := run.caps[unit]
		return replaced || slices.Contains(run.cleared, unit)
	})
	a.Caps = maps.Clone(run.caps)
	maps.Copy(a.Caps, a.Inherited)
	return a
}

// on returns a as it stands on a branch. A fork drops the tasks that made the
// proposals of any other.
func (a account) on(branch int64) account {
	if a.Branch != branch {
		a.Used = a.Used.minus(a.Proposed)
		a.Proposed, a.Branch = nil, branch
	}
	return a
}

// refusal returns the cap that amounts would pass, if there is one.
func (a Account) refusal(amounts Amounts) error {
	for _, unit := range amounts.units() {
		limit, capped := a.Caps[unit]
		if capped && amounts[unit] > max(limit-a.Used[unit], 0) {
			return &ExhaustedError{Path: a.Path, Unit: unit, Cap: limit, Used: a.Used[unit], Wanted: amounts[unit]}
		}
	}
	return nil
}
