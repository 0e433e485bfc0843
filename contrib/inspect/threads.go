package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

func getUser(r *request) (User, error) { return r.user, nil }

// A page is part of a list of threads. Next, if set, is the next page's "after".
type page[T any] struct {
	Threads []T    `json:"threads"`
	Next    string `json:"next,omitzero"`
}

// crashed stands for the threads that are running, but that no one holds.
const crashed checkpoint.Status = "crashed"

var (
	// unfinished are the statuses in which a question can be pending: its siblings
	// may still be running, or may have failed or been stopped.
	unfinished = []checkpoint.Status{checkpoint.Paused, checkpoint.Running, checkpoint.Failed, checkpoint.Stopped}
	statuses   = slices.Concat(unfinished, []checkpoint.Status{"", checkpoint.New, checkpoint.Done, crashed})
	orders     = map[string]checkpoint.Order{"": checkpoint.ByID, "id": checkpoint.ByID, "updated": checkpoint.ByUpdated, "created": checkpoint.ByCreated}
)

// A threadRow is a thread as the list shows it.
type threadRow struct {
	checkpoint.Thread
	Sleeping bool `json:"sleeping,omitzero"`
}

// sleeping reports whether a thread is paused only for timers and signals.
func sleeping(s graph.Summary) bool {
	needsPerson := func(in graph.Interrupt) bool { return in.Wait == graph.ForAnswer }
	onlyWaits := len(s.Interrupts) > 0 && !slices.ContainsFunc(s.Interrupts, needsPerson)
	return s.Status == checkpoint.Paused && onlyWaits && len(s.Breakpoints) == 0
}

// rowsOf reads the threads that are paused, since the store does not know what they wait for.
func rowsOf(ctx context.Context, store checkpoint.Store, threads []checkpoint.Thread) ([]threadRow, error) {
	rows := make([]threadRow, len(threads))
	for i, t := range threads {
		rows[i].Thread = t
		if t.Status != checkpoint.Paused {
			continue
		}
		s, err := graph.Stored(store, t.ID).Summary(ctx)
		if errors.Is(err, checkpoint.ErrNotFound) || errors.Is(err, checkpoint.ErrFormat) {
			continue // One that is deleted or damaged must not hide the others.
		}
		if err != nil {
			return nil, err
		}
		rows[i].Sleeping = sleeping(s)
	}
	return rows, nil
}

type threadPage struct {
	page[threadRow]
	// Counts are of all that pass the other filters. Those that crashed are also running.
	Counts map[checkpoint.Status]int `json:"counts"`
}

// filters adds to a query what only the list of threads takes.
func (r *request) filters() (checkpoint.Query, error) {
	q, err := r.query()
	if err != nil {
		return q, err
	}
	params := r.URL.Query()
	q.Status = checkpoint.Status(params.Get("status"))
	if !slices.Contains(statuses, q.Status) {
		return q, fmt.Errorf("%w: status must be running, paused, crashed, stopped, failed, done or new, not %.40q", errRequest, q.Status)
	}
	order, known := orders[params.Get("order")]
	if !known || order != checkpoint.ByID && q.After != "" {
		return q, fmt.Errorf("%w: order must be id, updated or created, and the last two take offset in place of after", errRequest)
	}
	offset, err := r.number("offset")
	if err != nil {
		return q, err
	}
	q.Order, q.Offset = order, int(offset)
	name, err := r.text("graph")
	if err != nil {
		return q, err
	}
	if name != "" {
		q.Graphs = []string{name}
	}
	label, err := r.text("label")
	if label != "" {
		key, value, _ := strings.Cut(label, "=")
		q.Labels = map[string]string{key: value}
	}
	return q, err
}

func getThreads(r *request) (threadPage, error) {
	var p threadPage
	q, err := r.filters()
	if err != nil {
		return p, err
	}
	all := q
	all.Status, all.After, all.Offset, all.Limit = "", "", 0, 0
	counts, err := r.store.Count(r.Context(), all)
	if err != nil {
		return p, err
	}
	// The store does not index leases, but few threads run at once.
	all.Status = checkpoint.Running
	found, err := r.store.List(r.Context(), all)
	if err != nil {
		return p, err
	}
	found = slices.DeleteFunc(found, func(t checkpoint.Thread) bool { return t.Leased })
	p.Counts = map[checkpoint.Status]int{crashed: len(found)}
	maps.Copy(p.Counts, counts)

	limit := q.Limit
	if q.Status == crashed {
		found = slices.DeleteFunc(found, func(t checkpoint.Thread) bool { return t.ID <= q.After })
		found = found[min(q.Offset, len(found)):]
	} else {
		q.Limit++
		found, err = r.store.List(r.Context(), q)
	}
	if err != nil {
		return p, err
	}
	if len(found) > limit {
		found, p.Next = found[:limit], found[limit-1].ID
	}
	p.Threads, err = rowsOf(r.Context(), r.store, found)
	return p, err
}

// A threadView is a thread as the page shows it.
type threadView struct {
	graph.Summary
	Interrupts []question        `json:"interrupts,omitzero"` // the first maxQuestions that need a person
	Waiting    int               `json:"waiting"`             // how many of those there are
	Waits      []graph.Interrupt `json:"waits,omitzero"`      // the first maxQuestions timers and signals
	// Cancelled means that its run was cancelled, which withdraws its questions until a resume.
	Cancelled bool `json:"cancelled,omitzero"`
	// Stalled means that it has work to do, and that nothing is about to do it.
	Stalled  bool   `json:"stalled,omitzero"`
	Sleeping bool   `json:"sleeping,omitzero"`
	Problem  string `json:"problem,omitzero"` // why it cannot be read
}

// A threadViewer says how threads stand, from the store and from their runs.
type threadViewer struct{ runner *runner.Runner }

// overdue is how long after a thread is due a runner has surely had its chance.
const overdue = 10 * time.Second

func (tv *threadViewer) viewOf(ctx context.Context, s graph.Summary) (threadView, error) {
	v := threadView{Summary: s}
	if s.Status == checkpoint.Stopped {
		runs, err := tv.runner.Runs(ctx, s.ID, 0, defaultPage)
		if err != nil {
			return v, err
		}
		last := slices.IndexFunc(runs, func(run runner.Run) bool { return !run.Started.IsZero() })
		v.Cancelled = last >= 0 && runs[last].Status == runner.Cancelled && (runs[last].Checkpoint == s.Checkpoint || len(s.Inside) > 0)
	}
	if v.Cancelled {
		v.Summary.Interrupts, v.Breakpoints = nil, nil
		return v, nil
	}
	for _, in := range s.Interrupts {
		if in.Wait != graph.ForAnswer {
			v.Waits = append(v.Waits, in)
			continue
		}
		v.Waiting++
		if v.Waiting <= maxQuestions {
			v.Interrupts = append(v.Interrupts, questionOf(in))
		}
	}
	v.Waits = v.Waits[:min(len(v.Waits), maxQuestions)]
	v.Stalled = stalled(s)
	v.Sleeping = sleeping(s)
	return v, nil
}

func stalled(s graph.Summary) bool {
	switch {
	case s.Leased:
		return false
	case !s.Due.IsZero():
		return time.Since(s.Due) > overdue
	}
	// A stop that has a code was asked for. One with none follows an answer, an edit or a fork.
	return s.Status == checkpoint.Running || s.Status == checkpoint.Stopped && s.Code == ""
}

func (tv *threadViewer) getThread(r *request) (threadView, error) {
	_, s, err := r.summary()
	if err != nil {
		return threadView{}, err
	}
	return tv.viewOf(r.Context(), s)
}
