package agent

import (
	"context"
	"encoding/json"
	"fmt"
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
