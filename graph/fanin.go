package graph

import (
	"math"
	"slices"
)

// A hold is a node that has been triggered but must wait: a fan-in with a branch
// still on its way, or a deferred node.
type hold struct {
	node     *node
	fired    []bool // by place in node.sources
	unfired  int
	released bool

	// reach maps each node that could block this one to the place of an unfired
	// edge that it has a path to. Edges only ever fire, so a node that is absent
	// stays harmless, and the map is rebuilt only when an entry is out of date.
	reach map[int32]int
}

func (f *frontier) isHeld(n *node) bool { return len(f.held) > 0 && f.holding[n.index] > 0 }

func (f *frontier) hold(n *node) *hold {
	if f.holding == nil {
		f.holding, f.pending = make([]int32, len(f.prog.nodes)), make([]bool, len(f.prog.nodes))
	}
	if !f.isHeld(n) {
		f.held = append(f.held, hold{node: n, fired: make([]bool, len(n.sources)), unfired: len(n.sources)})
		f.holding[n.index] = int32(len(f.held))
	}
	return &f.held[f.holding[n.index]-1]
}

func (h *hold) fire(from int32) {
	i, ok := slices.BinarySearchFunc(h.node.sources, from, func(s source, from int32) int { return int(s.from - from) })
	if ok && !h.fired[i] {
		h.fired[i] = true
		h.unfired--
	}
}

// firedFrom returns the nodes whose edges have fired.
func (h *hold) firedFrom() (from []int32) {
	for i, s := range h.node.sources {
		if h.fired[i] {
			from = append(from, s.from)
		}
	}
	return from
}

// release schedules the held nodes that need wait no longer.
func (f *frontier) release(sending bool) {
	pending := f.markPending()
	freed := false
	for i := range f.held {
		h := &f.held[i]
		h.released = !h.node.deferred && !f.blocked(h, pending, false)
		freed = freed || h.released
	}
	if !freed && !sending && len(f.tasks) == 0 {
		f.breakTie(pending)
	}
	for _, i := range pending {
		f.pending[i] = false
	}
	kept, before := f.held[:0], len(f.tasks)
	for _, h := range f.held {
		if f.holding[h.node.index] = 0; h.released {
			f.schedule(h.node).more().fired = h.firedFrom()
		} else {
			kept = append(kept, h)
			f.holding[h.node.index] = int32(len(kept))
		}
	}
	if f.held = kept; len(f.tasks) > before {
		slices.SortFunc(f.tasks, func(a, b task) int { return int(a.node.index - b.node.index) })
	}
}

// markPending marks and lists the nodes that are scheduled, sent to or held.
func (f *frontier) markPending() (pending []int32) {
	mark := func(i int32) {
		if !f.pending[i] {
			f.pending[i], pending = true, append(pending, i)
		}
	}
	for i := range f.tasks {
		mark(f.tasks[i].node.index)
	}
	for i := range f.ran {
		for _, h := range f.ran[i].hops {
			if h.send {
				mark(h.to)
			}
		}
	}
	for i := range f.held {
		mark(f.held[i].node.index)
	}
	return pending
}

// breakTie is for when every pending node is held. The fan-in held longest goes,
// unless it waits for a deferred node; failing that, the deferred nodes all go.
func (f *frontier) breakTie(pending []int32) {
	for i := range f.held {
		if h := &f.held[i]; !h.node.deferred && !f.blocked(h, pending, true) {
			h.released = true
			return
		}
	}
	for i := range f.held {
		f.held[i].released = f.held[i].node.deferred
	}
}

// blocked reports whether a pending node may yet fire one of h's edges.
func (f *frontier) blocked(h *hold, pending []int32, onlyDeferred bool) bool {
	if h.unfired == 0 || !h.node.waits || len(pending) == 1 {
		return false
	}
	outdated := h.reach == nil
	blocks := func(i int32) bool {
		edge, ok := h.reach[i]
		if !ok || !f.pending[i] || onlyDeferred && !f.prog.nodes[i].deferred {
			return false
		}
		outdated = outdated || h.fired[edge]
		return !h.fired[edge]
	}
	if len(h.reach) < len(pending) {
		for i := range h.reach {
			if blocks(i) {
				return true
			}
		}
	} else if slices.ContainsFunc(pending, blocks) {
		return true
	}
	if outdated {
		h.reach = f.prog.shape().reach(h, pending)
		return f.blocked(h, pending, onlyDeferred)
	}
	return false
}

// reach searches backwards from h's unfired edges, once along paths that avoid
// everything downstream of its node, and once along plain edges.
func (s *shape) reach(h *hold, pending []int32) map[int32]int {
	floor := int32(math.MaxInt32) // no task will ever be ranked lower
	for _, i := range pending {
		floor = min(floor, s.rank[i])
	}
	search := func(allowed func(source) bool) map[int32]int {
		found := map[int32]int{}
		var queue []int32
		visit := func(e source, edge int) {
			if _, seen := found[e.from]; !seen && e.from != h.node.index && s.rank[e.from] >= floor && allowed(e) {
				found[e.from], queue = edge, append(queue, e.from)
			}
		}
		// One edge at a time, latest first: a node is then most often labelled
		// with the last of its edges to fire.
		for edge, e := range slices.Backward(h.node.sources) {
			if !h.fired[edge] {
				visit(e, edge)
			}
			for ; len(queue) > 0; queue = queue[1:] {
				for _, e := range s.nodes[queue[0]].sources {
					visit(e, edge)
				}
			}
		}
		return found
	}
	downstream := s.downstreamOf(h.node)
	found := search(func(e source) bool { return !downstream[e.from] })
	if len(downstream) > 1 {
		for i, edge := range search(func(e source) bool { return e.plain }) {
			found[i] = edge
		}
	}
	return found
}
