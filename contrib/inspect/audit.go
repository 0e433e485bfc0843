package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/thread"
)

// A record is a settled question. That of an approval has a call, a decision, and
// how the call stands now.
type record struct {
	graph.Reply
	Thread   string        `json:"thread"`
	Call     hitl.Call     `json:"call,omitzero"`
	Decision hitl.Decision `json:"decision,omitzero"`
	Outcome  *callOutcome  `json:"outcome,omitzero"`
}

type callOutcome struct {
	Status hitl.Status `json:"status"`
	Error  string      `json:"error,omitzero"`
}

// recordsOf adds what the gate knows to some of a thread's replies.
func recordsOf(ctx context.Context, t *graph.StoredThread, replies []graph.Reply) ([]record, error) {
	records := make([]record, len(replies))
	approvals := map[string]*record{}
	for i, reply := range replies {
		records[i] = record{Reply: reply, Thread: t.ID()}
		if reply.Question == hitl.ApprovalQuestion {
			approvals[reply.ID] = &records[i]
		}
	}
	if len(approvals) == 0 {
		return records, nil
	}
	entries, err := hitl.Audit(ctx, t)
	if err != nil {
		return nil, err
	}
	outcomes := map[int64]map[string]*callOutcome{} // by run, and then by the call's key
	for _, e := range entries {
		rec := approvals[e.Interrupt]
		if rec == nil {
			continue
		}
		if outcomes[e.Run] == nil {
			outcomes[e.Run], err = outcomesOf(ctx, t, e.Run)
			if err != nil {
				return nil, err
			}
		}
		rec.Call, rec.Decision, rec.Outcome = e.Call, e.Decision, outcomes[e.Run][e.Call.Key]
	}
	// An edit that the gate has refused since the replies were read is no decision.
	return slices.DeleteFunc(records, func(r record) bool { return approvals[r.ID] != nil && r.Decision.Action == "" }), nil
}

func outcomesOf(ctx context.Context, t *graph.StoredThread, run int64) (map[string]*callOutcome, error) {
	results, err := hitl.Results(ctx, t, run)
	outcomes := make(map[string]*callOutcome, len(results))
	for _, result := range results {
		outcomes[result.Key] = &callOutcome{result.Status, result.Error}
	}
	return outcomes, err
}

type auditPage struct {
	Records []record `json:"records"`       // newest first
	Next    int      `json:"next,omitzero"` // the next page's "before"
}

func getAudit(r *request) (auditPage, error) {
	var p auditPage
	t, err := r.thread()
	if err != nil {
		return p, err
	}
	before, limit, err := r.bounds()
	if err != nil {
		return p, err
	}
	replies, err := t.Replies(r.Context())
	if err != nil {
		return p, err
	}
	if before > 0 && before < int64(len(replies)) {
		replies = replies[:before]
	}
	p.Next = max(len(replies)-limit, 0)
	p.Records, err = recordsOf(r.Context(), t, replies[p.Next:])
	slices.Reverse(p.Records)
	return p, err
}

type decisionPage struct {
	Records []record `json:"records"`       // newest first
	Next    string   `json:"next,omitzero"` // the next page's "before"
}

// newestFirst orders records. The ID parts those that were given together.
func newestFirst(a, b record) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.ID, a.ID)) }

func cursorOf(r record) string { return r.At.UTC().Format(time.RFC3339Nano) + " " + r.ID }

// parseCursor returns the record after which a page begins, or nil for the first page.
func parseCursor(cursor string) (*record, error) {
	if cursor == "" {
		return nil, nil
	}
	text, id, _ := strings.Cut(cursor, " ")
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return nil, fmt.Errorf("%w: before must be a time such as 2026-01-02T15:04:05Z, or the last page's next", errRequest)
	}
	return &record{Reply: graph.Reply{ID: id, At: at}}, nil
}

// getDecisions lists what people have answered, across threads. No thread has a decision
// that is newer than its last update, so it reads them by recency until the page is sure.
func getDecisions(r *request) (decisionPage, error) {
	p := decisionPage{Records: []record{}}
	q, err := r.query()
	if err != nil {
		return p, err
	}
	start, err := parseCursor(r.URL.Query().Get("before"))
	if err != nil {
		return p, err
	}
	limit := q.Limit
	for t, err := range answeredThreads(r.Context(), r.store, q) {
		if err != nil {
			return p, err
		}
		if len(p.Records) > limit && t.Updated.Before(p.Records[limit].At) {
			break
		}
		found, err := decisionsOf(r.Context(), graph.Stored(r.store, t.ID), start, limit+1)
		if err != nil {
			return p, err
		}
		p.Records = append(p.Records, found...)
		slices.SortFunc(p.Records, newestFirst)
		p.Records = p.Records[:min(len(p.Records), limit+1)]
	}
	if len(p.Records) > limit {
		p.Records = p.Records[:limit]
		p.Next = cursorOf(p.Records[limit-1])
	}
	return p, nil
}

// answeredThreads visits those of q's threads that hold a reply, the last updated first.
// Updates reorder the list, so an offset could miss one. It asks for ever longer lists instead.
func answeredThreads(ctx context.Context, store checkpoint.Store, q checkpoint.Query) iter.Seq2[checkpoint.Thread, error] {
	return func(yield func(checkpoint.Thread, error) bool) {
		q.Order, q.Holding = checkpoint.ByUpdated, thread.ReplyRanges()
		visited := map[string]bool{}
		for more := true; more; {
			q.Limit *= 4
			threads, err := store.List(ctx, q)
			if err != nil {
				yield(checkpoint.Thread{}, err)
				return
			}
			for _, t := range threads {
				if !visited[t.ID] && !yield(t, nil) {
					return
				}
				visited[t.ID] = true
			}
			more = len(threads) == q.Limit
		}
	}
}

// decisionsOf returns the newest few of a thread's decisions that come after start.
func decisionsOf(ctx context.Context, t *graph.StoredThread, start *record, most int) ([]record, error) {
	replies, err := t.Replies(ctx)
	if errors.Is(err, checkpoint.ErrNotFound) { // It has been deleted, or has had no input.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	replies = slices.DeleteFunc(replies, func(r graph.Reply) bool {
		undecided := r.Expired && r.Question != hitl.ApprovalQuestion // such as a timer
		return undecided || start != nil && newestFirst(*start, record{Reply: r}) >= 0
	})
	slices.SortFunc(replies, func(a, b graph.Reply) int { return newestFirst(record{Reply: a}, record{Reply: b}) })
	return recordsOf(ctx, t, replies[:min(len(replies), most)])
}

func getBudget(r *request) (budget.Usage, error) {
	t, run, err := r.run()
	if err != nil {
		return budget.Usage{}, err
	}
	return budget.Stored(r.Context(), t, run)
}
