package yamlgraph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A rejection is the error of a run that a person ended at a gate. It is kept in
// the journal as well as the state, since the gate's superstep does not commit
// while a node beside it waits.
type rejection struct {
	Node   string `json:"node"`
	Branch int64  `json:"branch"` // a later fork undoes it
}

const rejectionKey = "yamlgraph/rejection"

func (r rejection) Error() string {
	return fmt.Sprintf("the run ended at the gate %q, and has no result: %v", r.Node, agent.ErrRejected)
}

func (rejection) Unwrap() error { return agent.ErrRejected }

// reject ends the run at a gate.
func reject(ctx context.Context, gate string) (state.Update, error) {
	task, _ := graph.Current(ctx)
	if len(task.Path) > 0 { // a subgraph cannot end its parent's run, so it fails
		return nil, graph.Permanent(rejection{Node: gate})
	}
	return state.Update{rejectedChannel.Write(gate)}, graph.Journal(ctx, func(tx *graph.Tx) error {
		entry := graph.RunEntry[rejection](rejectionKey)
		if old, ok := entry.Get(tx); !ok || old.Branch != task.Branch {
			entry.Put(tx, rejection{gate, task.Branch})
		}
		return nil
	})
}

// rejectedAt names the gate that has ended the run, if one has.
func rejectedAt(ctx context.Context) (gate string, err error) {
	task, _ := graph.Current(ctx)
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		if r, _ := graph.RunEntry[rejection](rejectionKey).Get(tx); r.Branch == task.Branch {
			gate = r.Node
		}
		return nil
	})
	return gate, err
}

// rejectedEarlier is the context key of the gate that ended the run before this call.
type rejectedEarlier struct{}

// reportRejection is the run middleware that keeps a rejected run from passing for
// a success, or for a pause.
func reportRejection(ctx context.Context, next func(context.Context) error) error {
	gate, err := rejectedAt(ctx)
	if err != nil {
		return err
	}
	outcome := next(context.WithValue(ctx, rejectedEarlier{}, gate))
	if gate, err = rejectedAt(ctx); err != nil || gate == "" {
		return cmp.Or(outcome, err)
	}
	if _, paused := errors.AsType[*graph.Paused](outcome); paused || errors.Is(outcome, graph.ErrStopped) {
		outcome = nil
	}
	return errors.Join(rejection{Node: gate}, outcome)
}

// unlessRejected keeps a node from working once a gate has ended the run. Calls
// that were accepted along with the rejection still run, whatever the timing.
func unlessRejected(body graph.NodeFunc) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if err := requireInput(s); err != nil {
			return nil, err
		}
		earlier, _ := ctx.Value(rejectedEarlier{}).(string)
		if gate := cmp.Or(earlier, rejectedChannel.Get(s)); gate != "" {
			_, err := reject(ctx, gate)
			return nil, err
		}
		return body(ctx, s)
	}
}

// storedRejection is [rejectedAt] for a thread that is not running.
func storedRejection(ctx context.Context, thread *graph.StoredThread) (gate string, _ error) {
	var r rejection
	for entry, err := range thread.Journal(ctx, 0, rejectionKey) {
		if err = cmp.Or(err, json.Unmarshal(entry.Value, &r)); err != nil {
			return "", err
		}
	}
	if r.Node == "" {
		return "", nil
	}
	for c, err := range thread.History(ctx, 0) {
		if err != nil || c.Kind == "fork" && c.ID > r.Branch {
			return "", err
		}
		if c.ID <= max(c.Run, r.Branch) {
			break
		}
	}
	return r.Node, nil
}
