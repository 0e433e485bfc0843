package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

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
	graphs map[string]*graph.Graph
	names  []string // of the graphs, in the order given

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
	r := &Runner{store: store, graphs: map[string]*graph.Graph{}, config: config{
		concurrency: DefaultConcurrency, graphLimits: map[string]int{}, queueLimit: DefaultQueueLimit,
		crashLimit: DefaultCrashLimit, lease: thread.DefaultLease,
	}}
	for _, option := range options {
		if option != nil {
			option(&r.config)
		}
	}
	r.log = cmp.Or(r.log, slog.Default())
	if err := errors.Join(r.addGraphs(graphs), r.checkOptions()); err != nil {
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
		r.services.Go(func() { remindEngine(r) })
	}
	return nil
}

// Unnamed is what a runner calls its graph if that has no name.
const Unnamed = "graph"

func (r *Runner) addGraphs(graphs []*graph.Graph) error {
	if r.store == nil || len(graphs) == 0 && r.find == nil || slices.Contains(graphs, nil) {
		return fmt.Errorf("%w: it needs a store, and at least one graph", graph.ErrInvalid)
	}
	for _, g := range graphs {
		name := cmp.Or(g.Name(), Unnamed)
		if r.graphs[name] != nil {
			return fmt.Errorf("%w: two graphs are named %q; give each its own with graph.WithName", graph.ErrDuplicate, name)
		}
		g = g.With(graph.WithCheckpointer(r.store), graph.WithName(name))
		if err := g.Err(); err != nil {
			return fmt.Errorf("graph %q: %w", name, err)
		}
		r.graphs[name] = g
		r.names = append(r.names, name)
	}
	return nil
}

func (r *Runner) checkOptions() error {
	for _, name := range slices.Sorted(maps.Keys(r.graphLimits)) {
		if r.graphs[name] == nil {
			return fmt.Errorf("%w: WithGraphConcurrency names %q, but the graphs are %q", ErrUnknownGraph, name, r.names)
		}
	}
	limits := slices.AppendSeq([]int{r.concurrency, r.queueLimit, r.crashLimit}, maps.Values(r.graphLimits))
	if slices.Min(limits) < 1 || r.retention < 0 || r.lease < 10*time.Millisecond {
		return fmt.Errorf("%w: its limits must be at least 1, its lease at least 10ms, and its retention not negative", graph.ErrInvalid)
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
	graphs := make([]*graph.Graph, len(r.names))
	for i, name := range r.names {
		graphs[i] = r.graphs[name]
	}
	return graphs
}

// Graph returns the graph of that name, or nil.
func (r *Runner) Graph(name string) *graph.Graph { return r.graphs[name] }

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

// graphFor returns the graph that a thread belongs to, or is to belong to.
func (r *Runner) graphFor(wanted string, info checkpoint.Thread) (*graph.Graph, error) {
	name := cmp.Or(wanted, info.Graph)
	if name == "" && len(r.names) == 1 {
		name = r.names[0]
	}
	switch {
	case r.graphs[name] == nil:
		return nil, fmt.Errorf("%w: %q; this runner has %q", ErrUnknownGraph, name, r.names)
	case info.Graph != "" && info.Graph != name:
		return nil, fmt.Errorf("%w: it belongs to graph %q, not %q", graph.ErrInvalid, info.Graph, name)
	}
	return r.graphs[name], nil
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
