package inspect

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

const (
	maxQuestions = 100  // of one thread, at a time
	maxScan      = 1000 // threads that one request for the inbox looks into
)

// getInbox lists the threads that wait for a person. A page may be short, or
// empty, and still have a next one.
func (tv *threadViewer) getInbox(r *request) (page[threadView], error) {
	p := page[threadView]{Threads: []threadView{}}
	q, err := r.query()
	if err != nil {
		return p, err
	}
	for scanned := 0; scanned < maxScan; {
		candidates, more, err := listUnfinished(r.Context(), r.store, q)
		if err != nil {
			return p, err
		}
		for i, t := range candidates {
			v, err := tv.inboxEntry(r.Context(), t)
			if err != nil {
				return p, err
			}
			if v != nil {
				p.Threads = append(p.Threads, *v)
			}
			q.After = t.ID
			if len(p.Threads) == q.Limit && (more || i < len(candidates)-1) {
				p.Next = t.ID
				return p, nil
			}
		}
		scanned += len(candidates)
		if !more {
			return p, nil
		}
	}
	p.Next = q.After
	return p, nil
}

// inboxEntry returns nil if the thread needs no one.
func (tv *threadViewer) inboxEntry(ctx context.Context, t checkpoint.Thread) (*threadView, error) {
	s, err := graph.Stored(tv.runner.Store(), t.ID).Summary(ctx)
	switch {
	case errors.Is(err, checkpoint.ErrNotFound) && t.Status == checkpoint.New:
		s = graph.Summary{Thread: t}
	case errors.Is(err, checkpoint.ErrNotFound): // It holds schedules, or has been deleted since it was listed.
		return nil, nil
	case errors.Is(err, checkpoint.ErrFormat): // It must not hide the others.
		return &threadView{Summary: graph.Summary{Thread: t}, Problem: err.Error()}, nil
	case err != nil:
		return nil, err
	}
	s.Tasks, s.Next = nil, nil
	v, err := tv.viewOf(ctx, s)
	if err != nil || v.Waiting+len(v.Breakpoints) == 0 && !v.Stalled {
		return nil, err
	}
	return &v, nil
}

// listUnfinished returns the next few unfinished threads, in order of ID.
func listUnfinished(ctx context.Context, store checkpoint.Store, q checkpoint.Query) (found []checkpoint.Thread, more bool, err error) {
	const batch = 100
	q.Limit = batch + 1
	// A thread that goes from running to paused between two lists would be in
	// neither, so the paused ones are listed both first and last.
	var queries []checkpoint.Query
	for _, status := range append(slices.Clip(unfinished), checkpoint.Paused) {
		q.Status = status
		queries = append(queries, q)
	}
	// One that is new or done is unfinished too if a queued run is overdue.
	q.Status, q.DueBy = "", time.Now().Add(-overdue)
	for _, query := range append(queries, q) {
		some, err := store.List(ctx, query)
		if err != nil {
			return nil, false, err
		}
		found = append(found, some...)
	}
	slices.SortFunc(found, func(a, b checkpoint.Thread) int { return strings.Compare(a.ID, b.ID) })
	found = slices.CompactFunc(found, func(a, b checkpoint.Thread) bool { return a.ID == b.ID })
	return found[:min(len(found), batch)], len(found) > batch, nil
}
