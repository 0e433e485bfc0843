package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func editState(c *call) error {
	var req struct {
		Values values `json:"values"`
		AsNode string `json:"as_node"`
		origin
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	t, err := c.needThread()
	if err != nil {
		return err
	}
	if t.assistant == nil {
		return refuse(http.StatusConflict, "the thread has no graph yet; run it, or create it with a graph_id")
	}
	if err := c.allow(Action{Right: EditState, Graph: t.Graph}); err != nil {
		return err
	}
	from, err := t.forkPoint(c.ctx, req.origin)
	if err != nil {
		return err
	}
	filter := sieveFor(c, t, from)
	filter.editing = true
	update, err := filter.update(req.Values)
	if err != nil {
		return err
	}
	if err := checkEdit(c, t, req.AsNode, from); err != nil {
		return err
	}
	if err := applyEdit(c, t, req.AsNode, from, update); err != nil {
		return err
	}
	summary, err := t.open().Summary(c.ctx)
	if err != nil {
		return err
	}
	made, _ := json.Marshal(showCheckpoint(t.ID, summary.Checkpoint)) // it is three strings
	return c.reply(values{"checkpoint": made, "configurable": made})
}

// checkEdit refuses an edit before any part of it is made.
func checkEdit(c *call, t *thread, asNode string, from int64) error {
	known := slices.ContainsFunc(t.assistant.topology.Nodes, func(n graph.TopologyNode) bool { return n.Name == asNode })
	if !known && asNode != "" && asNode != graph.Start {
		return invalid("the graph has no node %.100q", asNode)
	}
	busy, err := c.runner.Busy(c.ctx, t.ID)
	if err != nil {
		return err
	}
	if busy {
		return checkpoint.ErrBusy
	}
	// Standing in for a node skips whatever it would have asked, as an approval does.
	if known {
		return c.allow(Action{Right: Approve, Graph: t.Graph})
	}
	return allowReplay(c, t, from)
}

func applyEdit(c *call, t *thread, asNode string, from int64, update state.Update) error {
	handle, by := t.open(), graph.By(c.user.ID)
	if from != 0 {
		if err := handle.Fork(c.ctx, from, by); err != nil {
			return err
		}
	}
	var err error
	switch asNode {
	case graph.Start:
		return handle.With(graph.WithAbandon()).Accept(c.ctx, update)
	case "":
		err = handle.Edit(c.ctx, update, by)
	default:
		err = handle.Update(c.ctx, asNode, update, by)
	}
	if !errors.Is(err, checkpoint.ErrNotFound) || t.hasInput() {
		return err
	}
	// A thread's first write has to be an input.
	if asNode == "" {
		return handle.Accept(c.ctx, update)
	}
	if !slices.Contains(t.assistant.topology.Edges, graph.Edge{From: graph.Start, To: asNode, Kind: graph.PlainEdge}) {
		return refuse(http.StatusConflict, "the thread has not run yet, so as_node must be its first node, or be left out")
	}
	if err := handle.Accept(c.ctx, nil); err != nil {
		return err
	}
	return handle.Update(c.ctx, asNode, update, by)
}
