package runner

import (
	"context"
	"errors"
	"strings"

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
	return r.graphs.toRun(ctx, "", t)
}

// mayWork fails if [WithFilter] leaves a thread out, or if it needs [WithGraphFunc] and that
// has no graph for it. It takes no lease, so that the thread's own runner is not kept waiting.
func mayWork(ctx context.Context, r *Runner, id, graph string) error {
	if r.takes != nil && !strings.HasPrefix(id, scheduleThread) && !r.takes(id) {
		return errFiltered
	}
	if r.graphs.byName[graph] != nil {
		return nil
	}
	info, _, err := r.read(ctx, id)
	if err == nil {
		_, err = r.GraphOf(ctx, info)
	}
	return err
}
