package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// A subject is a graph of a thread, with its code.
type subject struct {
	*graph.Thread
	graph *graph.Graph
}

// subjectOf finds the code of the graph that a summary is about. A called graph is
// known only if the server has one of its name.
func (h *Handler) subjectOf(ctx context.Context, s graph.Summary) (subject, error) {
	g, err := h.graphOf(ctx, s.Thread)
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
			called = h.runner.Graph(level.Graph)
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

func (h *Handler) topologyOf(ctx context.Context, s graph.Summary) (*graph.Topology, error) {
	found, err := h.subjectOf(ctx, s)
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

func (h *Handler) getGraph(r *request) (graphView, error) {
	_, s, err := r.summary()
	if err != nil {
		return graphView{}, err
	}
	v := graphView{Resumable: h.canResume(r.Context(), s.Thread) == nil}
	found, err := h.subjectOf(r.Context(), s)
	if err != nil {
		v.Problem = err.Error()
		return v, nil
	}
	v.Topology = new(found.graph.Topology())
	if h.resume == nil && len(s.Inside) == 0 && h.runner.Graph(cmp.Or(s.Graph, runner.Unnamed)) != nil {
		v.Inputs = found.graph.InputSchema()
	}
	return v, nil
}

// A startable is a graph on which the page can start a run.
type startable struct {
	Name   string          `json:"name"`
	Inputs json.RawMessage `json:"inputs"` // a JSON Schema
}

type graphList struct {
	Graphs []startable `json:"graphs"`
}

func (h *Handler) getGraphs(*request) (graphList, error) {
	list := graphList{Graphs: []startable{}}
	if h.resume != nil {
		return list, nil
	}
	for _, g := range h.runner.Graphs() {
		list.Graphs = append(list.Graphs, startable{g.Name(), g.InputSchema()})
	}
	slices.SortFunc(list.Graphs, func(a, b startable) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}
