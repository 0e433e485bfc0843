package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/thread"
)

// Reasons for which a request is refused. Each leaves the thread unchanged.
var (
	// ErrBusy refuses a request whose policy is [Reject]. It is [checkpoint.ErrBusy].
	ErrBusy         = checkpoint.ErrBusy
	ErrQueueFull    = graph.NewError("queue_full", "the thread's queue is full")
	ErrUnknownGraph = graph.NewError("unknown_graph", "unknown graph")
	// ErrShutdown ends a wait or a stream whose runner has shut down.
	ErrShutdown = graph.NewError("shutdown", "the runner has shut down")
)

// A Runner hosts the runs of some graphs. It is safe for concurrent use.
type Runner struct {
	config
	store  checkpoint.Store
	graphs catalog

	cache   thread.Cache
	feeds   feeds
	workers *workers
	radio   *radio

	stopEngine func() // ends the engine's workers in this process, if it has any

	// alive ends once every run has, and the services with it.
	alive    context.Context
	end      context.CancelFunc
	services sync.WaitGroup
}

// Start starts a runner for the graphs, whose threads it keeps in store. If there are
// several, each needs a name of its own: see [graph.WithName]. Call [Runner.Shutdown]
// before closing the store.
func Start(store checkpoint.Store, graphs []*graph.Graph, options ...Option) (*Runner, error) {
	r := &Runner{store: store, config: config{
		concurrency: DefaultConcurrency, graphLimits: map[string]int{}, queueLimit: DefaultQueueLimit,
		crashLimit: DefaultCrashLimit, lease: thread.DefaultLease,
	}}
	for _, option := range options {
		if option != nil {
			option(&r.config)
		}
	}
	r.log = cmp.Or(r.log, slog.Default())
	r.graphs = catalog{store: store, byName: map[string]*graph.Graph{}, find: r.find}
	if err := errors.Join(r.graphs.add(graphs), r.check(&r.graphs)); err != nil {
		return nil, fmt.Errorf("runner: %w", err)
	}
	r.alive, r.end = context.WithCancel(context.Background())
	r.workers, r.radio = newWorkers(r), newRadio(r)
	r.services.Go(r.radio.listen)
	r.services.Go(r.radio.transmit)
	r.services.Go(func() { watchFeeds(r) })
	r.stopEngine = func() {}
	if err := r.startWorkers(); err != nil {
		return nil, errors.Join(fmt.Errorf("runner: starting its workers: %w", err), r.Shutdown(context.Background()))
	}
	if r.retention > 0 {
		r.services.Go(func() { retain(r) })
	}
	return r, nil
}

func (r *Runner) startWorkers() error {
	switch {
	case r.idle:
	case r.engine == nil:
		r.services.Go((&poll{workers: r.workers}).run)
	default:
		stop, err := r.engine.Serve(r)
		if err != nil {
			return err
		}
		r.stopEngine = sync.OnceFunc(stop)
		r.services.Go((&relay{r: r}).remind)
	}
	return nil
}

// Shutdown drains the runner. No more tasks start, and those that are running finish
// and are stored. If ctx ends first they are cancelled, and Shutdown returns its error
// once they have returned. Either way another process goes on with the runs.
func (r *Runner) Shutdown(ctx context.Context) error {
	var stopping sync.WaitGroup
	stopping.Go(r.stopEngine)
	err := r.workers.drain(ctx)
	stopping.Wait()
	r.end()
	r.services.Wait()
	return err
}

// Store returns the runner's store, which lists and counts threads.
func (r *Runner) Store() checkpoint.Store { return r.store }

// Graphs returns the runner's graphs, in the order given, each with the runner's store.
func (r *Runner) Graphs() []*graph.Graph {
	graphs := make([]*graph.Graph, len(r.graphs.names))
	for i, name := range r.graphs.names {
		graphs[i] = r.graphs.byName[name]
	}
	return graphs
}

// Graph returns the graph of that name, or nil.
func (r *Runner) Graph(name string) *graph.Graph { return r.graphs.byName[name] }

// Thread returns a thread with its graph, to read its state and history, or to edit or
// fork it. After such a change, submit a [Request] with Resume set.
func (r *Runner) Thread(ctx context.Context, id string) (*graph.Thread, error) {
	info, _, err := r.read(ctx, id)
	if err != nil {
		return nil, err
	}
	g, err := r.GraphOf(ctx, info)
	if err != nil {
		return nil, about(id, err)
	}
	return g.Thread(id), nil
}

type runnerKey struct{}

// From returns the runner that is running the node of ctx, or nil if none is. With it a
// node can submit to other threads, or signal them.
func From(ctx context.Context) *Runner {
	r, _ := ctx.Value(runnerKey{}).(*Runner)
	return r
}

// about names the thread in err.
func about(id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("thread %.512q: %w", id, err)
}
