package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/state"
)

// An outcome is what the calls of one reply came to.
type outcome struct {
	answer    Message
	update    state.Update
	final     []hitl.Result[string] // those that end the loop
	succeeded bool                  // at least one did
}

// conclude returns the outcome of calls that have all ended. The first time, it
// also records the turn as finished.
func (r *round) conclude(ctx context.Context, calls []hitl.Result[string]) (outcome, error) {
	var o outcome
	source := r.source(ctx, "")
	err := graph.Journal(ctx, func(tx *graph.Tx) error {
		var err error
		o, err = r.combine(tx, calls)
		if err != nil {
			return err
		}
		end := r.endEntry(r.turns + 1)
		if at, found := end.Get(tx); found {
			o.answer.Time = at
			return nil
		}
		end.Put(tx, o.answer.Time)
		r.draftOutcome(tx, o)
		source.MessageID = o.answer.ID
		tx.Emit(MessageEvent{source, o.answer})
		return nil
	})
	return o, err
}

// combine puts the calls' results and writes together, in the order of the calls.
func (r *round) combine(tx *graph.Tx, calls []hitl.Result[string]) (outcome, error) {
	o := outcome{answer: r.sign(ToolMessage(), 2)}
	writers := writerSet{}
	handedOver := false
	for _, c := range calls {
		tool := find(r.Tools, c.Name)
		result, e, err := r.read(tx, c)
		if err != nil {
			return outcome{}, err
		}
		if e.handover && handedOver {
			result.Text, result.IsError = "Not followed: an earlier call has handed over already.", true
			e.update = withoutRoutes(e.update)
		}
		handedOver = handedOver || e.handover
		if err := writers.add(tool, e.update); err != nil {
			return outcome{}, err
		}
		o.answer.Results = append(o.answer.Results, result)
		o.update = append(o.update, e.update...)
		if result.IsError {
			continue
		}
		o.succeeded = true
		if tool.final || e.handover {
			o.final = append(o.final, c)
		}
	}
	return o, nil
}

// read returns what the model is told of a call that has ended, and its effect.
func (r *round) read(tx *graph.Tx, c hitl.Result[string]) (ToolResult, effect, error) {
	// A tool that has been excluded since it ran still has its writes to make.
	e, err := effectOf(r.Tools, c)
	if err != nil {
		return ToolResult{}, effect{}, graph.Permanent(fmt.Errorf("%w: %w", graph.ErrGraphChanged, err))
	}
	result := ToolResult{CallID: c.ID, Text: e.text, IsError: e.failed}
	if c.Status == hitl.Done {
		result.Files, _ = filesEntry(cmp.Or(c.DuplicateOf, c.Key)).Get(tx)
	}
	if e.failed {
		result.Text += ranInside(tx, c.Record)
	}
	if c.Original != nil {
		result.Text = fmt.Sprintf("A person changed this call's arguments to %s. That is what they want, so do not try yours again. The result:\n%s", c.Args, result.Text)
	}
	return result, e, nil
}

// effectOf reads the record of a call that has ended.
func effectOf(tools []*Tool, c hitl.Result[string]) (effect, error) {
	switch c.Status {
	case hitl.Done:
		return find(tools, c.Name).replay(string(c.Args), c.Value)
	case hitl.Failed:
		return effect{text: failedPrefix + c.Error, failed: true}, nil
	case hitl.Unknown:
		return effect{text: unknownPrefix + c.Error, failed: true}, nil
	}
	return effect{text: notRunPrefix + c.Error, failed: true}, nil
}

// How the result of a call that did not succeed begins.
const (
	failedPrefix  = "The call failed: "
	unknownPrefix = "The call may or may not have had its effect: "
	notRunPrefix  = "Not run: "
)

// Cause returns the end of Text that is the tool's own error, or "" if it returned none.
// That is meant for the model, and may not be fit to show to a user.
func (r ToolResult) Cause() string {
	if !r.IsError {
		return ""
	}
	_, failed, _ := strings.Cut(r.Text, failedPrefix)
	_, unknown, _ := strings.Cut(r.Text, unknownPrefix)
	if len(unknown) > len(failed) { // one error may quote the other's prefix
		return unknown
	}
	return failed
}

// replay returns the effect of a successful call, from the text recorded for it.
func (t *Tool) replay(arguments, recorded string) (effect, error) {
	if !t.applies {
		return effect{text: recorded}, nil
	}
	var e effect
	call, err := t.prepare(arguments)
	if err == nil {
		e, err = call.apply(recorded)
	}
	if err != nil {
		return effect{}, fmt.Errorf("tool %q cannot read a call that it recorded: %w", t.spec.Name, err)
	}
	e.update = slices.DeleteFunc(slices.Clone(e.update), func(w state.Write) bool { return w == nil })
	return e, nil
}

// A writerSet has the tools whose calls in one reply have written each channel.
type writerSet map[*channel.Def][]*Tool

// add takes the writes of the next call. It refuses one that would undo a write
// which that call has not seen.
func (s writerSet) add(tool *Tool, update state.Update) error {
	for _, w := range update {
		def, replaces := channel.Target(w)
		if def == nil || def.Reduces && !replaces {
			continue
		}
		for _, earlier := range s[def] {
			if !tool.inOrder() || !earlier.inOrder() {
				return graph.Permanent(fmt.Errorf("%w: calls of %q and %q ran side by side, and the second would overwrite the first's write to %q; write through a reducer, or take Writes off those tools",
					graph.ErrConflict, earlier.spec.Name, tool.spec.Name, def.Name))
			}
		}
	}
	for _, w := range update {
		if def, _ := channel.Target(w); def != nil && !slices.Contains(s[def], tool) {
			s[def] = append(s[def], tool)
		}
	}
	return nil
}

func withoutRoutes(update state.Update) state.Update {
	return writesTo(update, func(*channel.Def) bool { return true })
}

// writesTo returns the writes of update to the channels that keep picks.
func writesTo(update state.Update, keep func(*channel.Def) bool) state.Update {
	var kept state.Update
	for _, w := range update {
		if def, _ := channel.Target(w); def != nil && keep(def) {
			kept = append(kept, w)
		}
	}
	return kept
}

// applyVisible returns s after update. A node may write channels that it cannot
// read, and Apply refuses those.
func applyVisible(s state.Snapshot, update state.Update) state.Snapshot {
	visible := writesTo(update, func(def *channel.Def) bool {
		for readable := range channel.Snapshot(s).All() {
			if readable == def {
				return true
			}
		}
		return false
	})
	if visible == nil {
		return s
	}
	return s.Apply(visible)
}
