package budget

import (
	"slices"

	"github.com/superstep/superstep/internal/suggest"
)

// CheckTools returns an error if a cap was surely meant for one of the named tools,
// and would not hold it: the cap matches the tool except for case or punctuation,
// and the tool has no cap of its own. Gates and agents make this check themselves.
func (u Usage) CheckTools(names ...string) error {
	for _, unit := range u.Left.units() {
		exact := slices.ContainsFunc(names, func(name string) bool { return CallsTo(name) == unit })
		if exact || unit == Calls {
			continue
		}
		for _, name := range names {
			_, capped := u.Left[CallsTo(name)]
			if !capped && suggest.SameLetters(unit, CallsTo(name)) {
				return invalid("the cap on %q would not hold the tool %q; write budget.CallsTo(%[2]q), or if it is for another tool, cap this one too", unit, name)
			}
		}
	}
	return nil
}
