package graph

import "slices"

// A hold is a node that has been triggered but must wait: a fan-in with a branch
// still on its way, or a deferred node.
type hold struct {
	node     *node
	fired    []bool // by place in node.sources
	unfired  int
	released bool

	// reach maps nodes that would block this one to the place of an edge that they
	// have a path to. It spares a search at each step until that edge has fired.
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
	f.floor = -1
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
func (f *frontier) markPending() []int32 {
	pending := f.marked[:0]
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
	f.marked = pending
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
	counts := func(i int32) bool { return f.pending[i] && (!onlyDeferred || f.prog.nodes[i].deferred) }
	blocks := func(i int32) bool {
		edge, ok := h.reach[i]
		return ok && !h.fired[edge] && counts(i)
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
	s := f.prog.shape()
	if f.floor < 0 {
		f.floor = s.rank[slices.MinFunc(pending, func(a, b int32) int { return int(s.rank[a] - s.rank[b]) })]
	}
	ahead := func(e source) bool { return s.rank[e.from] >= f.floor } // no pending node leads to the rest
	if h.search(f.prog, counts, func(e source) bool { return e.plain && ahead(e) }) {
		return true
	}
	downstream := s.downstreamOf(h.node)
	return h.search(f.prog, counts, func(e source) bool { return ahead(e) && !downstream[e.from] })
}

// search goes backwards from h's unfired edges, along edges that are allowed, until
// it finds a wanted node. It leaves all that it passed in h.reach.
func (h *hold) search(p *program, wanted func(int32) bool, allowed func(source) bool) bool {
	h.reach = map[int32]int{}
	var queue []int32
	for edge, last := range slices.Backward(h.node.sources) {
		if h.fired[edge] {
			continue
		}
		for edges := []source{last}; ; edges, queue = p.nodes[queue[0]].sources, queue[1:] {
			for _, e := range edges {
				if _, seen := h.reach[e.from]; !seen && e.from != h.node.index && allowed(e) {
					if h.reach[e.from], queue = edge, append(queue, e.from); wanted(e.from) {
						return true
					}
				}
			}
			if len(queue) == 0 {
				break
			}
		}
	}
	return false
}
