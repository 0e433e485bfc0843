// Package inspect is a web page for a store's threads: their graphs, live, their
// conversations, history and state, and an inbox of all that waits for a person.
//
// [ForRunner] makes a handler that a host mounts under any path, and [New] makes one
// that has a runner of its own. [Serve] is the same page for one person on their own
// machine. The page and its JSON API are described in docs/inspector.md.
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
	// Prefix confines the user to the threads whose IDs start with it. End it with
	// a separator: "acme" also admits "acme-corp/1".
	Prefix string `json:"prefix,omitzero"`
	// ReadOnly users can look, but change nothing.
	ReadOnly bool `json:"read_only,omitzero"`
}

// A Handler serves the page and its API. It is safe for concurrent use.
type Handler struct {
	runner    *runner.Runner
	store     checkpoint.Store
	authorize func(*http.Request) (User, error)
	graphs    []*graph.Graph // from WithGraphs
	resolve   func(context.Context, checkpoint.Thread) (*graph.Graph, error)
	resume    func(context.Context, string, ...graph.Answer) error // nil if the runner runs threads
	hosts     []string
	log       *slog.Logger
	origins   http.CrossOriginProtection

	// lent is nil unless the runner is the handler's own.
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
	h, err := newHandler(r.Store(), authorize, options)
	if err != nil {
		return nil, err
	}
	if h.resolve != nil || h.resume != nil {
		return nil, invalid("the runner has the graphs and runs them, so WithGraphs, WithGraphFunc and WithResume are only for New")
	}
	h.runner, h.resolve = r, r.GraphOf
	return h, nil
}

// New is [ForRunner] for a program that has no runner. It starts one for the threads in
// store, so call [Handler.Close] before closing store.
//
// Without [WithGraphs] or [WithGraphFunc], threads can be read, answered and
// forked, but not drawn, edited or run.
func New(store checkpoint.Store, authorize func(*http.Request) (User, error), options ...Option) (*Handler, error) {
	if store == nil {
		return nil, invalid("it needs the store that holds the threads")
	}
	h, err := newHandler(store, authorize, options)
	if err != nil {
		return nil, err
	}
	h.lent = &lentValues{}
	settings := []runner.Option{runner.WithLogger(h.log), runner.WithContext(h.lent.contextFor)}
	if h.resolve == nil || h.resume != nil {
		settings = append(settings, runner.WithoutWorkers())
	}
	if h.resolve == nil {
		h.resolve = noGraphs
	}
	named := slices.DeleteFunc(slices.Clone(h.graphs), func(g *graph.Graph) bool { return g.Name() == "" })
	if len(named) == 0 || len(named) < len(h.graphs) {
		settings = append(settings, runner.WithGraphFunc(h.resolve))
	}
	h.runner, err = runner.Start(store, h.graphs, settings...)
	if err != nil {
		return nil, fmt.Errorf("inspect: %w", err)
	}
	return h, nil
}

func newHandler(store checkpoint.Store, authorize func(*http.Request) (User, error), options []Option) (*Handler, error) {
	if authorize == nil {
		return nil, invalid("it needs a func that authorises each request; for one person on this machine, use inspect.Serve")
	}
	h := &Handler{store: store, authorize: authorize, log: slog.Default()}
	for _, option := range options {
		if option == nil {
			return nil, invalid("an option is nil")
		}
		if err := option(h); err != nil {
			return nil, err
		}
	}
	h.open, h.close = context.WithCancel(context.Background())
	return h, nil
}

// Close ends the page's live streams. After it the handler still reads threads, but
// changes none.
//
// If [New] made the handler, Close also shuts its runner down, and waits for that. Running
// nodes get five seconds to finish, and are then cancelled. Either way their runs go on
// when a runner next starts.
func (h *Handler) Close() {
	h.close()
	if h.lent == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = h.runner.Shutdown(ctx) // Its only error says that nodes were cancelled.
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("inspect: %w: %s", graph.ErrInvalid, fmt.Sprintf(format, args...))
}
