package graph

import (
	"fmt"
	"slices"

	"github.com/superstep/superstep/state"
)

// A frontier is the work that lies ahead of a superstep boundary. Planning the
// next one is a pure function of it and of the finished tasks' routes.
type frontier struct {
	prog    *program
	tasks   []task // ordinary tasks in merge order, then Sends
	ran     []task // the tasks of the superstep before
	held    []hold // longest held first
	filling []filling

	// Buffers, kept from step to step.
	fired   []uint64 // see trigger
	holding []int32  // by node: its place in held, plus one
	filled  []int32  // by join: its place in filling, plus one
	pending []bool   // by node; all false between plans
	marked  []int32  // the nodes that are true in it
	floor   int32    // the lowest rank among them, or -1 until it is needed
}

// A hop is a route whose target has been checked.
type hop struct {
	to   int32
	send bool
	args state.Update
}

// A filling is a strict join at which some sources have arrived.
type filling struct {
	join    int32
	count   int
	arrived []bool
}

// trigger packs an edge that has fired, so that sorting groups edges by target.
func trigger(to, from int32) uint64 { return uint64(to)<<32 | uint64(from) }

// plan replaces the tasks, which have all finished, with the next superstep's.
func (f *frontier) plan() {
	done := f.tasks
	f.tasks, f.ran, f.fired = f.ran[:0], done, f.fired[:0]
	if len(f.filling) > 0 {
		f.emptyJoins(done)
	}
	sends := 0
	var last *node // a node's many Sends fire its edges once
	for i := range done {
		t := &done[i]
		if n := t.node; n != last && !t.caught {
			for _, to := range n.edges {
				f.fired = append(f.fired, trigger(to, n.index))
			}
			for _, a := range n.arrives {
				f.arrive(a)
			}
			last = n
		}
		for _, h := range t.hops {
			if h.send {
				sends++
			} else {
				f.fired = append(f.fired, trigger(h.to, t.node.index))
			}
		}
	}
	for _, fill := range f.filling {
		if j := &f.prog.joins[fill.join]; fill.count == len(j.from) && j.to != endIndex {
			for _, from := range j.from {
				f.fired = append(f.fired, trigger(j.to, from))
			}
		}
	}
	if f.triggerAll(sends > 0); len(f.held) > 0 {
		f.release(sends > 0)
	}
	if sends > 0 {
		f.addSends(sends)
	}
}

func (f *frontier) triggerAll(sending bool) {
	if len(f.fired) > 1 {
		slices.Sort(f.fired)
		f.fired = slices.Compact(f.fired)
	}
	for rest := f.fired; len(rest) > 0; {
		size := 1
		for size < len(rest) && rest[size]>>32 == rest[0]>>32 {
			size++
		}
		n := &f.prog.nodes[rest[0]>>32]
		alone := size == len(f.fired) && len(f.held) == 0 && !sending
		if !n.deferred && (!n.waits || alone || size == len(n.sources) && !f.isHeld(n)) {
			f.schedule(n)
		} else {
			h := f.hold(n)
			for _, edge := range rest[:size] {
				h.fire(int32(uint32(edge)))
			}
		}
		rest = rest[size:]
	}
}

// schedule adds a task, reusing the memory of an earlier one.
func (f *frontier) schedule(n *node) *task {
	if len(f.tasks) == cap(f.tasks) {
		f.tasks = slices.Grow(f.tasks, 1)
	}
	f.tasks = f.tasks[:len(f.tasks)+1]
	t := &f.tasks[len(f.tasks)-1]
	*t = task{node: n, hops: t.hops[:0]}
	return t
}

func (f *frontier) addSends(count int) {
	f.tasks = slices.Grow(f.tasks, count)
	place := int32(0)
	for i := range f.ran {
		for _, h := range f.ran[i].hops {
			if h.send {
				place++
				t := f.schedule(&f.prog.nodes[h.to])
				t.send, t.args = place, h.args
			}
		}
	}
}

func (f *frontier) arrive(a arrival) {
	if f.filled == nil {
		f.filled = make([]int32, len(f.prog.joins))
	}
	if f.filled[a.join] == 0 {
		f.filling = append(f.filling, filling{join: a.join, arrived: make([]bool, len(f.prog.joins[a.join].from))})
		f.filled[a.join] = int32(len(f.filling))
	}
	if fill := &f.filling[f.filled[a.join]-1]; !fill.arrived[a.slot] {
		fill.arrived[a.slot] = true
		fill.count++
	}
}

// emptyJoins begins a new round for each full join whose target has just run.
func (f *frontier) emptyJoins(done []task) {
	kept := f.filling[:0]
	for _, fill := range f.filling {
		f.filled[fill.join] = 0
		j := &f.prog.joins[fill.join]
		if fill.count < len(j.from) || j.to != endIndex && !hasOrdinary(done, j.to) {
			kept = append(kept, fill)
			f.filled[fill.join] = int32(len(kept))
		}
	}
	f.filling = kept
}

func hasOrdinary(tasks []task, index int32) bool {
	for i := 0; i < len(tasks) && tasks[i].send == 0; i++ {
		if tasks[i].node.index == index {
			return true
		}
	}
	return false
}

// sourcesOf names the sources of a join that have, or have not, arrived.
func (f *frontier) sourcesOf(fill filling, arrived bool) (names []string) {
	for slot, from := range f.prog.joins[fill.join].from {
		if fill.arrived[slot] == arrived {
			names = append(names, f.prog.name(from))
		}
	}
	return names
}

// incomplete returns the error for ending here, or nil.
func (f *frontier) incomplete() error {
	for _, fill := range f.filling {
		if j := &f.prog.joins[fill.join]; fill.count < len(j.from) {
			return fmt.Errorf("%w: %q still waits for %s, but nothing is left to run; if a source may be skipped, use plain edges instead of AddJoin; to get this thread past it, Update as that node",
				ErrIncompleteJoin, f.prog.name(j.to), quoted(f.sourcesOf(fill, false)))
		}
	}
	return nil
}

// reset forgets all that lies ahead.
func (f *frontier) reset() {
	for _, h := range f.held {
		f.holding[h.node.index] = 0
	}
	for _, fill := range f.filling {
		f.filled[fill.join] = 0
	}
	f.tasks, f.ran, f.held, f.filling = f.tasks[:0], f.ran[:0], nil, nil
}
