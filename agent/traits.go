package agent

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/state"
)

// traits say how an [Agent] treats a tool's calls.
type traits struct {
	unattended, repeatable, final bool

	dedupe func(hitl.Call) string
	cost   func(hitl.Call) budget.Amounts

	reads, writes access
	targets       []string // the nodes that it may hand over to
}

// An access is the channels that something reads, or those that it writes.
type access struct {
	any      bool // they have not been declared, so they may be any
	channels []state.AnyChannel
}

func (a access) none() bool { return !a.any && len(a.channels) == 0 }

func (a access) and(other access) access {
	return access{any: a.any || other.any, channels: slices.Concat(a.channels, other.channels)}
}

// inOrder reports whether a call might overwrite what another call wrote, and so
// has to see that first.
func (t *traits) inOrder() bool {
	return t.writes.any || slices.ContainsFunc(t.writes.channels, overwrites)
}

// overwrites reports whether a write to c replaces its value.
func overwrites(c state.AnyChannel) bool {
	def := channel.DefOf(c)
	return def == nil || !def.Reduces
}

func (t *Tool) with(change func(*traits)) *Tool {
	changed := *t
	change(&changed.traits)
	return &changed
}

// Unattended returns a copy of t that is safe to run without approval.
func (t *Tool) Unattended() *Tool { return t.with(func(t *traits) { t.unattended = true }) }

// NeedsApproval reports whether a person must approve a model's calls to t. That
// holds for every tool that is not marked [Tool.Unattended] or [Tool.ReadOnly].
// [Tool.Run] itself never asks.
func (t *Tool) NeedsApproval() bool { return !t.unattended }

// Repeatable returns a copy of t that is safe to run again after a crash, a
// cancellation or a timeout has cut it off. For any other tool, a person is asked.
func (t *Tool) Repeatable() *Tool { return t.with(func(t *traits) { t.repeatable = true }) }

// ReadOnly returns a copy of t that is known to change nothing outside the run, as
// a search does. It is both [Tool.Unattended] and [Tool.Repeatable].
func (t *Tool) ReadOnly() *Tool { return t.Unattended().Repeatable() }

// Final returns a copy of t whose success ends the loop, with no further model
// call. The other calls of the same reply still end first. See [Result.Final].
func (t *Tool) Final() *Tool { return t.with(func(t *traits) { t.final = true }) }

// Reads returns a copy of a state tool that is declared to read only these channels.
// See [Agent.NodeOptions].
func (t *Tool) Reads(channels ...state.AnyChannel) *Tool {
	return t.with(func(t *traits) { t.reads = access{channels: channel.Flatten(channels)} })
}

// Writes returns a copy of a state tool that is declared to write only these channels.
// If they all have reducers, its calls run in parallel. See also [Agent.NodeOptions].
func (t *Tool) Writes(channels ...state.AnyChannel) *Tool {
	return t.with(func(t *traits) { t.writes = access{channels: channel.Flatten(channels)} })
}

// Deduped returns a copy of t whose calls in one run share an approval, a charge
// and a result if same gives them the same text, and that is not empty. See
// [hitl.SameArgs] and [SameField].
func (t *Tool) Deduped(same func(hitl.Call) string) *Tool {
	return t.with(func(t *traits) { t.dedupe = same })
}

// Priced returns a copy of t whose calls are charged what cost returns, besides
// counting as calls.
func (t *Tool) Priced(cost func(hitl.Call) budget.Amounts) *Tool {
	return t.with(func(t *traits) { t.cost = cost })
}

// SameField is for [Tool.Deduped]. Calls match if their argument of that name is
// the same string, once trimmed. A call without such a string matches none.
func SameField(name string) func(hitl.Call) string {
	return func(c hitl.Call) string {
		var args map[string]json.RawMessage
		var text string
		if json.Unmarshal(c.Args, &args) != nil || json.Unmarshal(args[name], &text) != nil {
			return ""
		}
		return strings.TrimSpace(text)
	}
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks a tool's error as one that stops the run, instead of going back to
// the model. On a resume the call counts as cut off. It returns nil for nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{graph.Permanent(err)}
}
