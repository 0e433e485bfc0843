package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// A Turn is the record of one call to a model, by an agent or a judge at any depth.
// An attempt that failed has one too, with the MessageID of the attempt that follows.
type Turn struct {
	Source
	// Run and Number identify the Turn in its thread. Number counts the run's model
	// calls from 1, in the order that they ended.
	Run    int64 `json:"run"`
	Number int   `json:"number"`
	// Path, Node and Task are those of the [graph.Task] that made the call. Task is its Key.
	Path []string `json:"path,omitzero"`
	Node string   `json:"node"`
	Task string   `json:"task"`
	// Summary marks a call that wrote a summary for the agent's [Window].
	Summary bool `json:"summary,omitzero"`

	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	// Reply has the provider's count of tokens, and lacks the message's Opaque and Stamp.
	Reply Reply `json:"reply"`
	// Charged is what the call took from the budget: see [budget.Tokens] and [budget.Cost].
	Charged budget.Amounts `json:"charged,omitzero"`
	// Objection is why the reply was sent back, and Error why the call came to nothing.
	Objection string `json:"objection,omitzero"`
	Error     string `json:"error,omitzero"`
}

func (t *Turn) end(reply Reply, objection string, failure error) {
	reply.Message.Opaque, reply.Message.Stamp = nil, nil
	t.Ended, t.Reply, t.Objection = now(), reply, objection
	if failure != nil {
		t.Error = validText(failure.Error())
	}
}

// Turns returns the model calls of one of a thread's runs, or of its latest if run
// is 0, in the order that they ended. It needs no graph, and the run may be under way.
func Turns(ctx context.Context, thread *graph.StoredThread, run int64) ([]Turn, error) {
	logged, err := readEntries[loggedTurn](ctx, thread, run, turnLogPrefix)
	if err != nil {
		return nil, err
	}
	turns := make([]Turn, len(logged))
	for i, t := range logged {
		turns[i] = t.Turn
	}
	return turns, nil
}

// Prompt returns what the model was told in a turn, after the agent's Window and
// BeforeModel. It needs no graph. It lacks the Extra of the settings, and the Opaque,
// Reasoning, Time, Metadata and Stamp of the messages.
//
// The record of a prompt builds on those of earlier runs. If one of those has been
// pruned, the error is [checkpoint.ErrNotFound], beside the messages that are left.
func Prompt(ctx context.Context, thread *graph.StoredThread, turn Turn) (Request, error) {
	logged, err := readEntry[loggedTurn](ctx, thread, turn.Run, turnLogKey(turn.Number))
	if err != nil {
		return Request{}, err
	}
	text, err := readEntry[string](ctx, thread, turn.Run, standingPrefix+logged.Standing)
	if err != nil {
		return Request{}, err
	}
	var s standing
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return Request{}, unreadable(thread, err)
	}
	req := Request{System: s.System, Tools: s.Tools, ForceTool: s.ForceTool, OutputSchema: s.OutputSchema, Settings: s.Settings, MaxTokens: logged.MaxTokens}
	req.Messages, err = readMessages(ctx, thread, turn.Run, logged.Prompt)
	return req, err
}

// readMessages follows a chain of links back, and joins the part that each adds.
func readMessages(ctx context.Context, thread *graph.StoredThread, run int64, key string) ([]Message, error) {
	var parts [][]Message
	var err error
	for wanted := math.MaxInt; wanted > 0; {
		var link promptLink
		link, err = readEntry[promptLink](ctx, thread, run, promptPrefix+key)
		if err != nil {
			break
		}
		count := min(max(wanted-link.Keep, 0), len(link.Added))
		parts = append(parts, link.Added[:count])
		wanted = min(wanted, link.Keep)
		run, key = link.BaseRun, link.BaseKey
	}
	slices.Reverse(parts)
	return slices.Concat(parts...), err
}

func readEntry[T any](ctx context.Context, thread *graph.StoredThread, run int64, key string) (value T, err error) {
	values, err := readEntries[T](ctx, thread, run, key)
	if err != nil {
		return value, err
	}
	if len(values) == 0 {
		return value, fmt.Errorf("%w: run %d of thread %q has no record %q; it may have been pruned", checkpoint.ErrNotFound, run, thread.ID(), key)
	}
	return values[0], nil
}

func readEntries[T any](ctx context.Context, thread *graph.StoredThread, run int64, prefix string) ([]T, error) {
	var values []T
	for entry, err := range thread.Journal(ctx, run, prefix) {
		if err != nil {
			return nil, err
		}
		var value T
		if err := json.Unmarshal(entry.Value, &value); err != nil {
			return nil, unreadable(thread, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func unreadable(thread *graph.StoredThread, err error) error {
	return fmt.Errorf("%w: a turn of thread %q: %w", checkpoint.ErrFormat, thread.ID(), err)
}
