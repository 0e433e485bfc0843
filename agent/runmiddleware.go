package agent

import (
	"context"
	"slices"

	"github.com/superstep/superstep/graph"
)

// A RunMiddleware wraps each attempt at the loop of the agent or judge with that name,
// for tracing or logging. It must call next once, and return its error, which may be a pause.
type RunMiddleware func(ctx context.Context, name string, next func(context.Context) error) error

// WithRunMiddleware adds a middleware to every agent and judge in the graph and in
// its subgraphs. The first one added is the outermost.
func WithRunMiddleware(m RunMiddleware) graph.Option { return graph.WithSetting(m) }

// takeTurnsWrapped is takeTurns inside the run's middleware. Writing a summary is a
// part of the loop that asked for it.
func (l *loop) takeTurnsWrapped(ctx context.Context) error {
	var chain []RunMiddleware
	for _, m := range graph.Settings[RunMiddleware](ctx) {
		if m != nil && !l.summarizing {
			chain = append(chain, m)
		}
	}
	run := l.takeTurns
	for _, m := range slices.Backward(chain) {
		next := run
		run = func(ctx context.Context) error { return m(ctx, l.Name, next) }
	}
	return run(ctx)
}
