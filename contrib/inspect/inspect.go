// Package inspect is a web page for a store's threads: their graphs, live, their
// conversations, history and state, and an inbox of all that waits for a person.
//
// [ForRunner] makes a handler that a host mounts under any path, and [New] makes one
// that has a runner of its own. [Serve] and [ServeRunner] are the same page for one person
// on their own machine. The page and its JSON API are described in docs/inspector.md.
package inspect

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// A User is who made a request, and what they may do.
type User struct {
	// Name goes into the audit record with each answer. A user with no name is refused.
	Name string `json:"name"`
	// Prefix confines the user to the threads whose IDs start with it. It must end in
	// a separator, as in "acme/". A user whose Prefix ends in a letter or digit is refused.
	Prefix string `json:"prefix,omitzero"`
	// ReadOnly users can look, but change nothing.
	ReadOnly bool `json:"read_only,omitzero"`
}

// A Handler serves the page and its API. It is safe for concurrent use.
type Handler struct {
	guard     *guard
	endpoints map[string]endpoint
	store     checkpoint.Store
	log       *slog.Logger

	// These are nil if the runner is the host's.
	own  *runner.Runner
	lent *lentValues

	// open ends when Close begins.
	open  context.Context
	close context.CancelFunc
}

// grace is how long running nodes have to finish on Close. Cancelling at once would
// leave the outcome of their calls unknown.
const grace = 5 * time.Second

// ForRunner returns a handler for the threads and graphs of r, which runs whatever is
// started, answered or resumed on the page. It works under any path that ends in a
// slash, with or without [http.StripPrefix].
//
// authorize is called for every request, and an error refuses it. The error's
// text is not sent to the client.
func ForRunner(r *runner.Runner, authorize func(*http.Request) (User, error), options ...Option) (*Handler, error) {
	if r == nil {
		return nil, invalid("it needs a runner")
	}
	c, err := configure(authorize, options)
	if err != nil {
		return nil, err
	}
	if c.find != nil || c.resume != nil {
		return nil, invalid("the runner has the graphs and runs them, so WithGraphs, WithGraphFunc and WithResume are only for New")
	}
	c.find = r.GraphOf
	return newHandler(r, c, nil), nil
}

// New is [ForRunner] for a program that has no runner. It starts one for the threads in
// store, so call [Handler.Close] before closing store. That runner takes only the threads
// that the page sets going, and their nodes see the request's context values.
//
// Without [WithGraphs] or [WithGraphFunc], threads can be read, answered and
// forked, but not drawn, edited or run.
func New(store checkpoint.Store, authorize func(*http.Request) (User, error), options ...Option) (*Handler, error) {
	if store == nil {
		return nil, invalid("it needs the store that holds the threads")
	}
	c, err := configure(authorize, options)
	if err != nil {
		return nil, err
	}
	lent := &lentValues{store: store, standing: c.values}
	settings := []runner.Option{runner.WithLogger(c.log), runner.WithContext(lent.contextFor), runner.WithFilter(lent.covers)}
	if c.find == nil || c.resume != nil {
		settings = append(settings, runner.WithoutWorkers())
	}
	if c.find == nil {
		c.find = noGraphs
	}
	hasUnnamed := slices.ContainsFunc(c.graphs, func(g *graph.Graph) bool { return g.Name() == "" })
	if len(c.graphs) == 0 || hasUnnamed {
		settings = append(settings, runner.WithGraphFunc(c.find))
	}
	r, err := runner.Start(store, c.graphs, settings...)
	if err != nil {
		return nil, fmt.Errorf("inspect: %w", err)
	}
	h := newHandler(r, c, lent)
	h.own, h.lent = r, lent
	return h, nil
}

// newHandler puts the parts together. lent is nil if r is the host's.
func newHandler(r *runner.Runner, c *config, lent *lentValues) *Handler {
	h := &Handler{guard: &guard{authorize: c.authorize, hosts: c.hosts, log: c.log}, store: r.Store(), log: c.log}
	h.open, h.close = context.WithCancel(context.Background())
	graphs := &catalog{runner: r, find: c.find, runsElsewhere: c.resume != nil}
	threads := &threadViewer{runner: r}
	runs := &runViewer{runner: r, open: h.open}
	drive := &driver{runner: r, graphs: graphs, threads: threads, elsewhere: c.resume, lent: lent}
	start := &launcher{driver: drive, starters: c.starters}
	edit := &editor{graphs: graphs}
	h.endpoints = map[string]endpoint{
		// These need only the store.
		"user":       get(getUser),
		"threads":    get(getThreads),
		"history":    get(getHistory),
		"checkpoint": get(getCheckpoint),
		"tasks":      get(getTasks),
		"audit":      get(getAudit),
		"decisions":  get(getDecisions),
		"budget":     get(getBudget),
		"turns":      get(getTurns),
		"prompt":     get(getPrompt),

		"thread":    get(threads.getThread),
		"inbox":     get(threads.getInbox),
		"questions": get(threads.getQuestions),

		"graph":        get(graphs.getGraph),
		"trail":        get(graphs.getTrail),
		"conversation": get(graphs.getConversation),

		"runs":      get(runs.getRuns),
		"live":      get(runs.getLive),
		"schedules": get(runs.getSchedules),

		"graphs": get(start.getGraphs),
		"start":  post(start.postStart),

		"answer": post(drive.postAnswer),
		"resume": post(drive.postResume),
		"cancel": post(drive.postCancel),

		"edit":   post(edit.postEdit),
		"fork":   post(edit.postFork),
		"resend": post(edit.postResend),
		"skip":   post(edit.postSkip),
	}
	return h
}

// Close ends the page's live streams. After it the handler still reads threads, but
// changes none.
//
// If [New] made the handler, Close also shuts its runner down, and waits for that. Running
// nodes get five seconds to finish, and are then cancelled. Either way their runs can
// be resumed.
func (h *Handler) Close() {
	h.close()
	if h.own == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = h.own.Shutdown(ctx) // Its only error says that nodes were cancelled.
	h.lent.byThread.Clear()
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("inspect: %w: %s", graph.ErrInvalid, fmt.Sprintf(format, args...))
}
