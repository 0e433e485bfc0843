package plan

import (
	"slices"

	"github.com/superstep/superstep/internal/topo"
)

// holds are the nodes that have been triggered but must wait: fan-ins with a
// branch still on its way, and deferred nodes.
type holds struct {
	graph   *topo.Graph
	held    []hold  // longest held first
	place   []int32 // by node: its index in held, plus one
	pending nodeSet // a buffer, which is empty between calls of release
}

type hold struct {
	fanIn
	released bool
}

func (h *holds) has(node int32) bool { return len(h.held) > 0 && h.place[node] > 0 }

func (h *holds) add(node int32) *hold {
	if h.place == nil {
		h.place = make([]int32, len(h.graph.Nodes))
		h.pending = newNodeSet(h.graph)
	}
	if !h.has(node) {
		h.held = append(h.held, hold{fanIn: newFanIn(h.graph, node)})
		h.place[node] = int32(len(h.held))
	}
	return &h.held[h.place[node]-1]
}

func (h *holds) fire(node, from int32) { h.add(node).fire(from) }

func (h *holds) ready(held *hold) Ready {
	r := Ready{Node: held.node}
	for i, s := range h.graph.Nodes[held.node].Sources {
		if held.fired[i] {
			r.Fired = append(r.Fired, s.From)
		}
	}
	return r
}

// release adds to ready the held nodes that need wait no longer.
func (h *holds) release(ready []Ready, sent []int32) []Ready {
	for _, r := range ready {
		h.pending.add(r.Node)
	}
	for _, node := range sent {
		h.pending.add(node)
	}
	for i := range h.held {
		h.pending.add(h.held[i].node)
	}
	defer h.pending.clear()

	stuck := len(ready)+len(sent) == 0
	for i := range h.held {
		held := &h.held[i]
		held.released = !h.graph.Nodes[held.node].Deferred && !held.blockedBy(&h.pending)
		stuck = stuck && !held.released
	}
	if stuck {
		h.breakTie()
	}

	kept, before := h.held[:0], len(ready)
	for _, held := range h.held {
		h.place[held.node] = 0
		if held.released {
			ready = append(ready, h.ready(&held))
		} else {
			kept = append(kept, held)
			h.place[held.node] = int32(len(kept))
		}
	}
	h.held = kept
	if len(ready) > before {
		slices.SortFunc(ready, func(a, b Ready) int { return int(a.Node - b.Node) })
	}
	return ready
}

// breakTie is for when every pending node is held. The fan-in held longest goes,
// unless it waits for a deferred node; failing that, the deferred nodes all go.
func (h *holds) breakTie() {
	h.pending.clear()
	for i := range h.held {
		if node := h.held[i].node; h.graph.Nodes[node].Deferred {
			h.pending.add(node)
		}
	}
	for i := range h.held {
		held := &h.held[i]
		if !h.pending.has[held.node] && !held.blockedBy(&h.pending) {
			held.released = true
			return
		}
	}
	for i := range h.held {
		h.held[i].released = h.pending.has[h.held[i].node]
	}
}

func (h *holds) reset() {
	for i := range h.held {
		h.place[h.held[i].node] = 0
	}
	h.held = nil
}
