package inspect

import (
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

func (h *Handler) getUser(r *request) (User, error) { return r.user, nil }

// A page is part of a list of threads. Next, if set, is the next page's "after".
type page[T any] struct {
	Threads []T    `json:"threads"`
	Next    string `json:"next,omitzero"`
}

// unfinished are the statuses in which a question can be pending: its siblings
// may still be running, or may have failed or been stopped.
var unfinished = []checkpoint.Status{checkpoint.Paused, checkpoint.Running, checkpoint.Failed, checkpoint.Stopped}

func (h *Handler) getThreads(r *request) (page[checkpoint.Thread], error) {
	p := page[checkpoint.Thread]{Threads: []checkpoint.Thread{}}
	q, err := r.query()
	if err != nil {
		return p, err
	}
	q.Status = checkpoint.Status(r.URL.Query().Get("status"))
	if q.Status != "" && q.Status != checkpoint.Done && !slices.Contains(unfinished, q.Status) {
		return p, fmt.Errorf("%w: status must be running, paused, stopped, failed or done, not %.40q", errRequest, q.Status)
	}
	limit := q.Limit
	q.Limit++
	found, err := h.store.List(r.Context(), q)
	if len(found) > limit {
		found, p.Next = found[:limit], found[limit-1].ID
	}
	p.Threads = append(p.Threads, found...)
	return p, err
}

// A threadView is a thread as the page shows it.
type threadView struct {
	graph.Summary
	Interrupts []question `json:"interrupts,omitzero"` // the first maxQuestions of them
	Waiting    int        `json:"waiting"`             // how many there are
	Problem    string     `json:"problem,omitzero"`    // why it cannot be read
}

func viewOf(s graph.Summary) threadView {
	v := threadView{Summary: s, Waiting: len(s.Interrupts)}
	for _, in := range s.Interrupts[:min(len(s.Interrupts), maxQuestions)] {
		v.Interrupts = append(v.Interrupts, questionOf(in))
	}
	return v
}

func (h *Handler) getThread(r *request) (threadView, error) {
	_, s, err := r.summary()
	return viewOf(s), err
}

type graphView struct {
	Topology  *graph.Topology `json:"topology,omitzero"`
	Problem   string          `json:"problem,omitzero"` // why there is no topology
	Resumable bool            `json:"resumable"`
}

func (h *Handler) getGraph(r *request) (graphView, error) {
	_, s, err := r.summary()
	if err != nil {
		return graphView{}, err
	}
	g, err := h.graphOf(r.Context(), s.Thread)
	if err != nil {
		return graphView{Problem: err.Error(), Resumable: h.resume != nil}, nil
	}
	return graphView{Topology: new(g.Topology()), Resumable: true}, nil
}
