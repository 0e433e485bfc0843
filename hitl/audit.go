package hitl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// An AuditEntry says who decided what about a call, when and why.
type AuditEntry struct {
	Interrupt string   `json:"interrupt"` // its ID
	Run       int64    `json:"run"`
	Path      []string `json:"path,omitzero"`
	Node      string   `json:"node"`
	Call      Call     `json:"call"`              // as it was shown
	Attempts  int      `json:"attempts,omitzero"` // see [Request]
	Decision
	By    string    `json:"by,omitzero"`
	Asked time.Time `json:"asked"`
	At    time.Time `json:"at"`
}

// Audit returns the decisions on a thread's approvals, oldest first, in every run
// and branch that has not been pruned. It includes those that no resume has acted
// on yet. An edit that the gate refuses was never a decision, and is dropped.
func Audit(ctx context.Context, thread *graph.StoredThread) ([]AuditEntry, error) {
	replies, err := thread.Replies(ctx)
	if err != nil {
		return nil, err
	}
	var entries []AuditEntry
	for _, r := range replies {
		if r.Question != ApprovalQuestion {
			continue
		}
		var p prompt
		d, err := rulingOf(r)
		err = cmp.Or(err, json.Unmarshal(r.Prompt, &p))
		if err != nil {
			return nil, fmt.Errorf("%w: approval %q of thread %q: %w", checkpoint.ErrFormat, r.ID, thread.ID(), err)
		}
		entries = append(entries, AuditEntry{
			Interrupt: r.ID, Run: r.Run, Path: r.Path, Node: r.Node, Call: p.Call, Attempts: p.Attempts,
			Decision: d.Decision, By: r.By, Asked: r.Asked, At: r.At,
		})
	}
	return entries, nil
}

// Results returns every call of one of a thread's runs, or of its latest if run is
// 0, in the order proposed. It includes calls that nobody was asked about, and
// those that have not ended. A Value is the JSON of the call's result.
func Results(ctx context.Context, thread *graph.StoredThread, run int64) ([]Result[json.RawMessage], error) {
	var entries []*entry
	for stored, err := range thread.Journal(ctx, run, callPrefix) {
		if err != nil {
			return nil, err
		}
		e := &entry{}
		if err := json.Unmarshal(stored.Value, e); err != nil {
			return nil, fmt.Errorf("%w: a call of thread %q: %w", checkpoint.ErrFormat, thread.ID(), err)
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.Order, b.Order) })
	results := make([]Result[json.RawMessage], len(entries))
	for i, e := range entries {
		results[i] = Result[json.RawMessage]{Record: e.Record, Value: e.Value}
	}
	return results, nil
}
