package budget

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/superstep/superstep/graph"
)

// Amounts holds a number for each of some units. Any text can name a unit, but
// for a near miss of those below, such as "token".
type Amounts map[string]int64

// The units that packages hitl and agent count in.
const (
	Calls  = "calls" // of any tool
	Tokens = "tokens"
	Cost   = "cost" // money, in whatever small unit the prices are given in
)

// CallsTo returns the unit that counts the calls of one tool.
func CallsTo(tool string) string { return Calls + ":" + tool }

// units are sorted, so that an error always names the same one.
func (a Amounts) units() []string { return slices.Sorted(maps.Keys(a)) }

func (a Amounts) check() error {
	for _, unit := range a.units() {
		if unit == "" || !utf8.ValidString(unit) {
			return invalid("%q cannot name a unit; use text that is not empty", unit)
		}
		for _, known := range []string{Calls, Tokens, Cost} {
			if unit != known && stem(unit) == stem(known) {
				return invalid("the unit %q would not count %s; write %[2]q, or choose a name less like it", unit, known)
			}
		}
		if a[unit] < 0 {
			return invalid("%q is %d; it must not be negative", unit, a[unit])
		}
	}
	return nil
}

// stem is what the near misses of a unit have in common.
func stem(unit string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(unit)), "s")
}

// lower sets a unit to n, unless it is lower already.
func (a Amounts) lower(unit string, n int64) {
	old, ok := a[unit]
	if !ok || n < old {
		a[unit] = n
	}
}

// plus returns a new map of a with other added. A unit that comes to zero is left out.
func (a Amounts) plus(other Amounts) Amounts { return a.combined(other, 1) }

// minus is plus with other taken away.
func (a Amounts) minus(other Amounts) Amounts { return a.combined(other, -1) }

func (a Amounts) combined(other Amounts, sign int64) Amounts {
	sum := make(Amounts, len(a))
	maps.Copy(sum, a)
	for unit, n := range other {
		sum[unit] += sign * n
		if sum[unit] == 0 {
			delete(sum, unit)
		}
	}
	return sum
}

func invalid(format string, args ...any) error {
	return graph.Permanent(fmt.Errorf("%w: budget: %s", graph.ErrInvalid, fmt.Sprintf(format, args...)))
}

// ErrExhausted matches every [*ExhaustedError].
var ErrExhausted = graph.NewError("budget_exhausted", "budget exhausted")

// An ExhaustedError says which cap an amount did not fit. Nothing was counted.
type ExhaustedError struct {
	Path   []string `json:"path,omitzero"` // of the node whose cap it is; empty for the run's
	Unit   string   `json:"unit"`
	Cap    int64    `json:"cap"`
	Used   int64    `json:"used"`
	Wanted int64    `json:"wanted"`
}

func (e *ExhaustedError) Error() string {
	return fmt.Sprintf("%v: %s has used %d of its %d %q, and %d more would pass that cap",
		ErrExhausted, owner(e.Path), e.Used, e.Cap, e.Unit, e.Wanted)
}

// Unwrap returns [ErrExhausted].
func (*ExhaustedError) Unwrap() error { return ErrExhausted }

// Retryable reports false: see [graph.RetryPolicy].
func (*ExhaustedError) Retryable() bool { return false }

func owner(path []string) string {
	if len(path) == 0 {
		return "the run"
	}
	return fmt.Sprintf("node %q", strings.Join(path, "/"))
}
