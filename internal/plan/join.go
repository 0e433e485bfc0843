package plan

import (
	"slices"

	"github.com/superstep/superstep/internal/topo"
)

// joins are the strict joins at which some source has arrived.
type joins struct {
	graph   *topo.Graph
	filling []filling
	place   []int32 // by join: its index in filling, plus one
}

type filling struct {
	join    int32
	missing int
	arrived []bool // by slot
}

func (j *joins) arrive(a topo.Arrival) {
	if j.place == nil {
		j.place = make([]int32, len(j.graph.Joins))
	}
	if j.place[a.Join] == 0 {
		size := len(j.graph.Joins[a.Join].From)
		j.filling = append(j.filling, filling{join: a.Join, missing: size, arrived: make([]bool, size)})
		j.place[a.Join] = int32(len(j.filling))
	}
	fill := &j.filling[j.place[a.Join]-1]
	if !fill.arrived[a.Slot] {
		fill.arrived[a.Slot] = true
		fill.missing--
	}
}

// restart begins a new round for each full join whose target has just run.
func (j *joins) restart(done []Finished) {
	kept := j.filling[:0]
	for _, fill := range j.filling {
		j.place[fill.join] = 0
		to := j.graph.Joins[fill.join].To
		if fill.missing > 0 || to != topo.End && !triggered(done, to) {
			kept = append(kept, fill)
			j.place[fill.join] = int32(len(kept))
		}
	}
	j.filling = kept
}

// triggered reports whether node ran other than by a Send. Sends come last.
func triggered(done []Finished, node int32) bool {
	for i := 0; i < len(done) && !done[i].Send; i++ {
		if done[i].Node == node {
			return true
		}
	}
	return false
}

func (j *joins) reset() {
	for _, fill := range j.filling {
		j.place[fill.join] = 0
	}
	j.filling = nil
}

// A Join is a strict join that is under way.
type Join struct {
	ID               int32 // its index among the graph's joins
	Arrived, Missing []int32
}

// Joins returns the joins that still wait for a source, or for their target to run.
func (f *Frontier) Joins() (open []Join) {
	for _, fill := range f.joins.filling {
		declared := &f.graph.Joins[fill.join]
		if fill.missing == 0 && declared.To == topo.End {
			continue
		}
		j := Join{ID: fill.join}
		for slot, from := range declared.From {
			if fill.arrived[slot] {
				j.Arrived = append(j.Arrived, from)
			} else {
				j.Missing = append(j.Missing, from)
			}
		}
		open = append(open, j)
	}
	return open
}

// Arrive puts back the arrivals at a join. It changes nothing, and reports false,
// if one of them is not among the join's sources.
func (f *Frontier) Arrive(join int32, arrived []int32) bool {
	arrivals := make([]topo.Arrival, len(arrived))
	for i, from := range arrived {
		slot, ok := slices.BinarySearch(f.graph.Joins[join].From, from)
		if !ok {
			return false
		}
		arrivals[i] = topo.Arrival{Join: join, Slot: int32(slot)}
	}
	for _, a := range arrivals {
		f.joins.arrive(a)
	}
	return true
}
