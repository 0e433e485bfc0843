package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/yamlgraph"
)

// A Status says how a run stands.
type Status string

// A run that was stopped, or whose process died, counts as paused: resume goes on from there.
const (
	Running   Status = "running"
	Paused    Status = "paused"
	Completed Status = "completed"
	Rejected  Status = "rejected"
	Failed    Status = "failed"
)

// Ended reports whether a run with this status has nothing left to resume.
func (s Status) Ended() bool { return s == Completed || s == Rejected }

// A Run is a run as it is stored.
type Run struct {
	yamlgraph.Run
	ID       string
	Workflow string
	// Served marks a thread of "superstep serve". The rest is then of its latest message.
	Served  bool
	Status  Status
	Summary graph.Summary
	// Open are the calls that wait for a person, by number.
	Open []hitl.Request
	// ResultPath is the result file of a completed run.
	ResultPath string
	Thread     *graph.StoredThread
}

// Get reads a run.
func (h *Home) Get(ctx context.Context, id string) (*Run, error) {
	r, err := h.read(ctx, id)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return nil, fmt.Errorf("run %q was %w; \"superstep runs list\" shows the runs, given the same --dir or --postgres", id, checkpoint.ErrNotFound)
	}
	if err != nil {
		return nil, fmt.Errorf("run %q: %w", id, err)
	}
	return r, nil
}

func (h *Home) read(ctx context.Context, id string) (*Run, error) {
	thread := graph.Stored(h.Store, id)
	summary, err := thread.Summary(ctx)
	if err != nil {
		return nil, err
	}
	r := &Run{ID: id, Status: statusOf(summary.Thread), Summary: summary, Thread: thread}
	r.Workflow, r.Served = workflowOf(summary.Graph)
	if r.Served {
		err = r.readChat(ctx)
	} else {
		r.Run, err = yamlgraph.StoredRun(ctx, thread)
	}
	if err != nil {
		return nil, err
	}
	if r.Status != Running && r.RejectedAt != "" {
		// Format 1 could leave a rejected run with work that will never be done.
		r.Status = Rejected
		r.Summary.Next = nil
		r.Summary.Breakpoints = nil
		return r, nil
	}
	if r.Status == Completed {
		r.ResultPath = filepath.Join(h.Folder(id), artifactsDir, filepath.FromSlash(r.Result))
	}
	r.Open = hitl.Requests(summary.Interrupts)
	slices.SortFunc(r.Open, func(a, b hitl.Request) int { return cmp.Compare(a.Number, b.Number) })
	return r, nil
}

// readChat reads the workflow that a chat's node has called.
func (r *Run) readChat(ctx context.Context) error {
	called := r.Thread.In(chatNode)
	summary, err := called.Summary(ctx)
	if err != nil {
		return err
	}
	r.Summary.Next = summary.Next
	r.Run, err = yamlgraph.StoredRun(ctx, called)
	return err
}

func statusOf(t checkpoint.Thread) Status {
	switch {
	case t.Status == checkpoint.Done:
		return Completed
	case t.Status == checkpoint.Failed:
		return Failed
	case t.Status == checkpoint.Running && t.Leased:
		return Running
	}
	return Paused
}

// A Filter picks runs. Its zero value picks all.
type Filter struct {
	Prefix  string // of the ID
	Status  Status
	Project string
	Before  time.Time // the last change was no later
}

// LabelProject is the label with a run's project.
const LabelProject = "project"

// Admits reports whether f picks r.
func (f Filter) Admits(r *Run) bool {
	return f.mayAdmit(r.Summary.Thread) && (f.Status == "" || f.Status == r.Status) && (f.Project == "" || f.Project == r.Origin.Labels[LabelProject])
}

// mayAdmit rules out what it can without reading the run. Only its state tells
// whether a run was rejected.
func (f Filter) mayAdmit(t checkpoint.Thread) bool {
	return strings.HasPrefix(t.ID, f.Prefix) && (f.Before.IsZero() || !t.Updated.After(f.Before)) &&
		(f.Status == "" || f.Status == Rejected || f.Status == statusOf(t))
}

// Find visits the runs that f picks, the last changed first, and goes on after one
// that cannot be read. It passes over the threads of other programs that share the store.
func (h *Home) Find(ctx context.Context, f Filter) iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		threads, err := h.Store.List(ctx, checkpoint.Query{})
		if err != nil {
			yield(nil, err)
			return
		}
		threads = slices.DeleteFunc(threads, func(t checkpoint.Thread) bool { return !f.mayAdmit(t) })
		slices.SortStableFunc(threads, func(a, b checkpoint.Thread) int { return b.Updated.Compare(a.Updated) })
		for _, t := range threads {
			r, err := h.Get(ctx, t.ID)
			foreign := errors.Is(err, yamlgraph.ErrNoWorkflow)
			deleted := errors.Is(err, checkpoint.ErrNotFound)
			if foreign || deleted || err == nil && !f.Admits(r) {
				continue
			}
			if !yield(r, err) || ctx.Err() != nil {
				return
			}
		}
	}
}
