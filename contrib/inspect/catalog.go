package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// A catalog finds the code of threads' graphs, for all that the store alone cannot tell.
type catalog struct {
	runner        *runner.Runner
	find          func(context.Context, checkpoint.Thread) (*graph.Graph, error)
	runsElsewhere bool // see [WithResume]
}

// graphOf returns the thread's graph, bound to the handler's store so that what
// is changed is what the page showed.
func (c *catalog) graphOf(ctx context.Context, t checkpoint.Thread) (*graph.Graph, error) {
	g, err := c.find(ctx, t)
	if g == nil {
		return nil, noGraph(err)
	}
	return g.With(graph.WithCheckpointer(c.runner.Store()), graph.WithBusyWait(patience)), nil
}

// noGraph returns an errNoGraph with the text of its cause, which must not choose the HTTP status.
func noGraph(cause error) error {
	if cause == nil {
		return errNoGraph
	}
	return fmt.Errorf("%w: %s", errNoGraph, cause.Error())
}

// canResume says why the thread cannot be set going from here, if it cannot.
func (c *catalog) canResume(ctx context.Context, t checkpoint.Thread) error {
	if c.runsElsewhere {
		return nil
	}
	g, err := c.find(ctx, t)
	if g == nil || err != nil {
		return noGraph(err)
	}
	return nil
}

// A subject is a graph of a thread, with its code.
type subject struct {
	*graph.Thread
	graph *graph.Graph
}

// subjectOf finds the code of the graph that a summary is about. A called graph is
// known only if the server has one of its name.
func (c *catalog) subjectOf(ctx context.Context, s graph.Summary) (subject, error) {
	g, err := c.graphOf(ctx, s.Thread)
	if err != nil {
		return subject{}, err
	}
	own := g.Thread(s.ID)
	var called *graph.Graph
	for _, level := range s.Inside {
		switch {
		case level.Called && level.Graph == "":
			g, called = nil, nil
		case level.Called:
			called = c.runner.Graph(level.Graph)
			g = called
		case g != nil:
			g = g.Subgraph(level.Node)
		}
	}
	if len(s.Inside) == 0 {
		return subject{own, g}, nil
	}
	last := s.Inside[len(s.Inside)-1]
	if g == nil {
		return subject{}, fmt.Errorf("%w: this server does not have the graph inside node %q; give it a name, and add it to the server's graphs", errNoGraph, last.Node)
	}
	return subject{own.InCall(called, last.ID), g}, nil
}

func (c *catalog) topologyOf(ctx context.Context, s graph.Summary) (*graph.Topology, error) {
	found, err := c.subjectOf(ctx, s)
	if err != nil {
		return nil, err
	}
	return new(found.graph.Topology()), nil
}

type graphView struct {
	Topology  *graph.Topology `json:"topology,omitzero"`
	Inputs    json.RawMessage `json:"inputs,omitzero"`  // a JSON Schema
	Problem   string          `json:"problem,omitzero"` // why there is no topology
	Resumable bool            `json:"resumable"`
}

func (c *catalog) getGraph(r *request) (graphView, error) {
	_, s, err := r.summary()
	if err != nil {
		return graphView{}, err
	}
	v := graphView{Resumable: c.canResume(r.Context(), s.Thread) == nil}
	found, err := c.subjectOf(r.Context(), s)
	if err != nil {
		v.Problem = err.Error()
		return v, nil
	}
	v.Topology = new(found.graph.Topology())
	if !c.runsElsewhere && len(s.Inside) == 0 && c.runner.Graph(cmp.Or(s.Graph, runner.Unnamed)) != nil {
		v.Inputs = found.graph.InputSchema()
	}
	return v, nil
}
