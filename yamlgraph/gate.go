package yamlgraph

import (
	"context"
	"fmt"
	"slices"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A gate that a person rejects writes its id to rejectedChannel, and routes to
// graph.Exit. The thread is then done like any other, and the state alone says why.

// addGateEdges follows a gate's edges, unless it was rejected.
func addGateEdges(b *graph.Builder, name string, targets []string) {
	route := func(s state.Snapshot) []graph.Route {
		if rejectedChannel.View(s) != "" {
			return []graph.Route{graph.Goto(graph.Exit)}
		}
		return routesTo(targets)
	}
	b.AddFanOut(name, route, append(slices.Clip(targets), graph.Exit)...)
}

// A rejection is the error of a run that a person ended at a gate.
type rejection struct{ gate string }

func (r rejection) Error() string {
	return fmt.Sprintf("the run ended at the gate %q, and has no result: %v", r.gate, agent.ErrRejected)
}

func (rejection) Unwrap() error { return agent.ErrRejected }

// reportRejection is the run middleware that keeps a rejected run, which has no result,
// from passing for a success.
func reportRejection(ctx context.Context, next func(context.Context) error) error {
	gate, err := format1Rejection(ctx)
	if err != nil {
		return err
	}
	if gate == "" {
		if err := next(ctx); err != nil {
			return err
		}
		gate = rejectedChannel.View(graph.Values(ctx))
	}
	if gate == "" {
		return nil
	}
	return graph.Permanent(rejection{gate}) // a node that called the workflow must not retry it
}
