package server

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// The statuses of a thread.
const (
	threadIdle        = "idle"
	threadBusy        = "busy"
	threadInterrupted = "interrupted"
	threadError       = "error"
)

// leaseWait is how long a change waits for a run that has just ended to let go.
const leaseWait = 2 * time.Second

// A thread is one that the call's user may reach.
type thread struct {
	checkpoint.Thread
	host      *Handler
	assistant *assistant // nil until it has a graph
	gaps      gaps
}

func checkThreadID(id string) error {
	dots := id == "." || id == ".." // no URL can name these
	if dots || len(id) > checkpoint.MaxThreadID || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return invalid("a thread's ID must be printable text of at most %d bytes", checkpoint.MaxThreadID)
	}
	return nil
}

// errNoThread is the answer both for a thread that is missing and for somebody else's.
var errNoThread = refuse(http.StatusNotFound, "there is no such thread")

func (h *Handler) threadOf(stored checkpoint.Thread) *thread {
	return &thread{stored, h, h.assistantOf(stored.Graph), gapsOf(stored)}
}

// hasInput reports whether there is any state to read.
func (t *thread) hasInput() bool {
	return t.assistant != nil && t.Status != checkpoint.New && t.Status != ""
}

func (t *thread) open() *graph.Thread {
	return t.assistant.graph.With(graph.WithCheckpointer(t.host.runner.Store()), graph.WithBusyWait(leaseWait)).Thread(t.ID)
}

// state returns zero for a thread that has had no input. Its Checkpoint is the latest
// that clients know of.
func (t *thread) state(ctx context.Context) (graph.State, error) {
	if !t.hasInput() {
		return graph.State{}, nil
	}
	current, err := t.open().State(ctx)
	current.Checkpoint = t.gaps.latestShown(current.Checkpoint)
	return current, err
}

// summary is state without the values.
func (t *thread) summary(ctx context.Context) (graph.Summary, error) {
	if !t.hasInput() {
		return graph.Summary{}, nil
	}
	summary, err := t.open().Summary(ctx)
	summary.Checkpoint = t.gaps.latestShown(summary.Checkpoint)
	return summary, err
}

// needsPerson tells a pause for a person from one for a timer or a signal.
func needsPerson(s graph.Summary) bool {
	asks := slices.ContainsFunc(s.Interrupts, func(in graph.Interrupt) bool { return in.Wait == graph.ForAnswer })
	return asks || len(s.Breakpoints) > 0
}

func statusOf(s graph.Summary, busy bool) string {
	switch {
	case s.Status == checkpoint.Paused && needsPerson(s) && !busy:
		return threadInterrupted
	case busy || s.Status == checkpoint.Paused:
		return threadBusy
	case s.Status == checkpoint.Failed:
		return threadError
	}
	return threadIdle
}

type shownThread struct {
	ID           string                      `json:"thread_id"`
	Created      time.Time                   `json:"created_at"`
	Updated      time.Time                   `json:"updated_at"`
	StateUpdated time.Time                   `json:"state_updated_at"`
	Metadata     metadata                    `json:"metadata"`
	Status       string                      `json:"status"`
	Values       values                      `json:"values"`
	Interrupts   map[string][]wire.Interrupt `json:"interrupts"`
}

func showBareThread(t *thread) shownThread {
	return shownThread{
		ID: t.ID, Created: t.Created.UTC(), Updated: t.Updated.UTC(), StateUpdated: t.Updated.UTC(), Metadata: metadataOf(t),
		Status: threadIdle, Values: values{}, Interrupts: map[string][]wire.Interrupt{},
	}
}

func (t *thread) show(ctx context.Context) (shownThread, error) {
	shown := showBareThread(t)
	// Busy is read first, so that a thread which shows as idle has its final values.
	busy, err := t.host.runner.Busy(ctx, t.ID)
	if err != nil {
		return shown, err
	}
	current, err := t.state(ctx)
	if err != nil {
		return shown, err
	}
	shown.Status = statusOf(current.Summary, busy)
	if current.Checkpoint == 0 {
		return shown, nil
	}
	for _, task := range t.showTasks(current.Summary) {
		if len(task.Interrupts) > 0 {
			shown.Interrupts[task.ID] = task.Interrupts
		}
	}
	shown.Values, err = t.assistant.showValues(nil, current.Values)
	return shown, err
}

// runs visits the runs that clients know of, newest first.
func (t *thread) runs(ctx context.Context) iter.Seq2[runner.Run, error] {
	const pageSize = 32
	return func(yield func(runner.Run, error) bool) {
		for before := int64(0); ; {
			runs, err := t.host.runner.Runs(ctx, t.ID, before, pageSize)
			if err != nil {
				yield(runner.Run{}, err)
				return
			}
			for _, run := range runs {
				if !t.gaps.hideRun(run.ID) && !yield(run, nil) {
					return
				}
				before = run.ID
			}
			if len(runs) < pageSize {
				return
			}
		}
	}
}

// unfinishedRuns returns the runs that are queued or under way, newest first.
func (t *thread) unfinishedRuns(ctx context.Context) ([]runner.Run, error) {
	runs, err := t.host.runner.Runs(ctx, t.ID, 0, maxUnfinished)
	return slices.DeleteFunc(runs, isOver), err
}

// checkGraph refuses an assistant other than the thread's, if it has one.
func (t *thread) checkGraph(a *assistant) error {
	if t.assistant != nil && t.assistant != a {
		return refuse(http.StatusConflict, "the thread belongs to the graph %q", t.assistant.name)
	}
	return nil
}
