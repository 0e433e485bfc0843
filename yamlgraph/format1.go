package yamlgraph

import (
	"context"
	"encoding/json"

	"github.com/superstep/superstep/graph"
)

// Format 1 could not end a run while a node waited. It noted a rejection in the journal,
// and left the thread paused. Nothing writes that note now, but a run that has one must
// read as rejected, and must never go on.

const format1Key = "yamlgraph/rejection"

// A format1Note says that a gate was rejected on one branch of a thread's history.
type format1Note struct {
	Node   string `json:"node"`
	Branch int64  `json:"branch"` // a later fork undoes it
}

// format1Rejection names the gate that the running run's note has, if it holds.
func format1Rejection(ctx context.Context) (gate string, err error) {
	task, _ := graph.Current(ctx)
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		note, _ := graph.RunEntry[format1Note](format1Key).Get(tx)
		if note.Branch == task.Branch {
			gate = note.Node
		}
		return nil
	})
	return gate, err
}

// storedFormat1Rejection is [format1Rejection] for a thread that is not running.
func storedFormat1Rejection(ctx context.Context, thread *graph.StoredThread) (gate string, _ error) {
	var note format1Note
	for entry, err := range thread.Journal(ctx, 0, format1Key) {
		if err != nil {
			return "", err
		}
		if err := json.Unmarshal(entry.Value, &note); err != nil {
			return "", err
		}
	}
	if note.Node == "" {
		return "", nil
	}
	for c, err := range thread.History(ctx, 0) {
		if err != nil {
			return "", err
		}
		if c.ID <= max(c.Run, note.Branch) {
			break
		}
		if c.Kind == "fork" {
			return "", nil
		}
	}
	return note.Node, nil
}
