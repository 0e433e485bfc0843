package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

// WithGraphFunc has find supply the graph of each thread whose graph [Start] was not given,
// for a host that builds graphs on demand. Start then needs no graphs. find is called
// often, so it should be quick. A thread for which it fails is left to other runners.
func WithGraphFunc(find func(context.Context, checkpoint.Thread) (*graph.Graph, error)) Option {
	return func(c *config) { c.find = find }
}

// WithFilter has the runner's own workers take only the threads for which takes reports true.
// The rest are left to other runners, and takes is asked again every few seconds while they are due.
func WithFilter(takes func(thread string) bool) Option {
	return func(c *config) { c.takes = takes }
}

var errFiltered = errors.New("the runner's filter leaves the thread to others")

// GraphOf returns the graph with which the runner would run a thread.
func (r *Runner) GraphOf(ctx context.Context, t checkpoint.Thread) (*graph.Graph, error) {
	return r.graphToRun(ctx, "", t)
}

// graphToRun is graphFor, with the graphs of [WithGraphFunc] too.
func (r *Runner) graphToRun(ctx context.Context, wanted string, info checkpoint.Thread) (*graph.Graph, error) {
	if r.find == nil || r.graphs[info.Graph] != nil || wanted != "" && wanted != info.Graph {
		return r.graphFor(wanted, info)
	}
	g, err := r.find(ctx, info)
	if err == nil && g == nil {
		err = errors.New("none was found")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %v", ErrUnknownGraph, err) //nolint:errorlint // The cause is not to be taken for the store's.
	}
	g = g.With(graph.WithCheckpointer(r.store))
	return g, g.Err()
}

// mayHave reports whether a thread of that graph may be one for this runner.
func (r *Runner) mayHave(graph string) bool { return r.graphs[graph] != nil || r.find != nil }

// hostedGraphs returns the Graphs of a query for threads of those graphs, and of any that
// [WithGraphFunc] may supply.
func (r *Runner) hostedGraphs(names []string) []string {
	if r.find != nil {
		return nil
	}
	return names
}

// mayWork fails if [WithFilter] leaves a thread out, or if it needs [WithGraphFunc] and that
// has no graph for it. It takes no lease, so that the thread's own runner is not kept waiting.
func (r *Runner) mayWork(ctx context.Context, id, graph string) error {
	if r.takes != nil && !r.takes(id) {
		return errFiltered
	}
	if r.graphs[graph] != nil {
		return nil
	}
	info, _, err := r.read(ctx, id)
	if err == nil {
		_, err = r.GraphOf(ctx, info)
	}
	return err
}

// nameFor returns the graph's name under which workers are to look for a thread.
func (r *Runner) nameFor(info checkpoint.Thread) string {
	if info.Graph != "" || r.find != nil {
		return info.Graph
	}
	return r.names[0]
}
