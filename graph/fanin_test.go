package graph_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// A maze is a graph as plain data, with the fan-in rule written out the slow way.
// Node 0 is Start.
type maze struct {
	size  int
	edges []mazeEdge
	each  []bool // by node: it runs on each arrival
	seed  uint64
}

type mazeEdge struct {
	from, to int
	plain    bool
}

// fires reports whether e fires when its node runs in that step, and how.
func (m *maze) fires(e mazeEdge, step int) (fires, send bool) {
	roll := rand.New(rand.NewPCG(m.seed, uint64(digest(e, step)))).IntN(12)
	return e.plain || roll < 6, !e.plain && roll == 0
}

// reach returns what from reaches along allowed edges, itself included.
func (m *maze) reach(from int, allowed func(mazeEdge) bool) map[int]bool {
	found := map[int]bool{from: true}
	for range m.size {
		for _, e := range m.edges {
			if found[e.from] && allowed(e) {
				found[e.to] = true
			}
		}
	}
	return found
}

// downstream is the node and what it reaches without passing one of its dominators.
func (m *maze) downstream(n int) map[int]bool {
	dominates := make([]bool, m.size)
	for d := range m.size {
		dominates[d] = d != n && !m.reach(0, func(e mazeEdge) bool { return e.from != d })[n]
	}
	return m.reach(n, func(e mazeEdge) bool { return !dominates[e.to] })
}

// blocks reports whether other has a path to one of n's edges that has not fired,
// which either avoids everything downstream of n or has only plain edges.
func (m *maze) blocks(other, n int, fired map[int]bool) bool {
	down := m.downstream(n)
	avoiding := m.reach(other, func(e mazeEdge) bool { return !down[e.to] })
	plain := m.reach(other, func(e mazeEdge) bool { return e.plain })
	return slices.ContainsFunc(m.edges, func(e mazeEdge) bool {
		return e.to == n && !fired[e.from] && (!down[other] && avoiding[e.from] || e.plain && plain[e.from])
	})
}

// steps returns the tasks of each superstep.
func (m *maze) steps(limit int) (all [][]string) {
	var held []int // longest first
	fired := map[int]map[int]bool{}
	for running := []int{0}; len(all) < limit; {
		var sent, arrived, next []int
		for _, from := range running {
			for _, e := range m.edges {
				if fires, send := m.fires(e, len(all)); e.from != from || !fires {
					continue
				} else if send {
					sent = append(sent, e.to)
					continue
				}
				if fired[e.to] == nil {
					fired[e.to], arrived = map[int]bool{}, append(arrived, e.to)
				}
				fired[e.to][from] = true
			}
		}
		held = append(held, slices.Sorted(slices.Values(arrived))...)
		for _, n := range held {
			if m.each[n] || !slices.ContainsFunc(slices.Concat(held, sent), func(other int) bool { return other != n && m.blocks(other, n, fired[n]) }) {
				next = append(next, n)
			}
		}
		if len(next)+len(sent) == 0 {
			if len(held) == 0 {
				break
			}
			next = []int{held[0]}
		}
		held = slices.DeleteFunc(held, func(n int) bool { return slices.Contains(next, n) })
		for _, n := range next {
			delete(fired, n)
		}
		running = append(slices.Sorted(slices.Values(next)), sent...)
		var names []string
		for _, n := range running {
			names = append(names, mazeName(n))
		}
		all = append(all, names)
	}
	return all
}

func mazeName(n int) string {
	if n == 0 {
		return graph.Start
	}
	return fmt.Sprint(n)
}

func randomMaze(seed uint64) *maze {
	r := rand.New(rand.NewPCG(seed, 3))
	m := &maze{size: 4 + r.IntN(7), seed: seed, each: []bool{false}}
	add := func(from, to int) {
		if !slices.ContainsFunc(m.edges, func(e mazeEdge) bool { return e.from == from && e.to == to }) {
			m.edges = append(m.edges, mazeEdge{from, to, from < to && r.IntN(3) > 0}) // no cycle is all plain
		}
	}
	for n := 1; n < m.size; n++ {
		add(r.IntN(n), n)
		m.each = append(m.each, r.IntN(12) == 0)
	}
	for range m.size/2 + r.IntN(m.size) {
		add(r.IntN(m.size), 1+r.IntN(m.size-1))
	}
	return m
}

func (m *maze) builder() *graph.Builder {
	step := state.Reduced("step", reducer.Max[int]())
	b := graph.New(step)
	for n := range m.size {
		targets := []string{graph.End}
		for _, e := range m.edges {
			if e.from == n && e.plain {
				b.AddEdge(mazeName(n), mazeName(e.to))
			} else if e.from == n {
				targets = append(targets, mazeName(e.to))
			}
		}
		b.AddFanOut(mazeName(n), func(s state.Snapshot) (routes []graph.Route) {
			for _, e := range m.edges {
				if fires, send := m.fires(e, step.Get(s)); e.from == n && send {
					routes = append(routes, graph.Send(mazeName(e.to)))
				} else if e.from == n && fires && !e.plain {
					routes = append(routes, graph.Goto(mazeName(e.to)))
				}
			}
			return routes
		}, targets...)
		var option graph.NodeOption
		if m.each[n] {
			option = graph.EachArrival()
		}
		if n > 0 {
			b.AddNode(mazeName(n), func(_ context.Context, s state.Snapshot) (state.Update, error) {
				return state.Update{step.Write(step.Get(s) + 1)}, nil
			}, option)
		}
	}
	return b
}

func TestFanInFollowsItsRuleOnCyclicGraphs(t *testing.T) {
	const limit = 14
	for seed := range uint64(600) {
		m := randomMaze(seed)
		var got [][]string
		watch := graph.WithObserver(func(_ context.Context, e graph.Event) {
			if e.Kind == graph.StepStart {
				got = append(got, e.Nodes)
			}
		})
		_, err := compile(t, m.builder(), watch, graph.WithStepLimit(limit)).Invoke(t.Context(), nil)
		if seed%5 == 0 { // again, but restored from the store before each step
			got = nil
			open := reopener(t, m.builder(), watch, graph.WithStepLimit(1))
			for _, err = open().Invoke(t.Context(), nil); errors.Is(err, graph.ErrStepLimit) && len(got) < limit; {
				_, err = open().Resume(t.Context())
			}
		}
		if want := m.steps(limit); fmt.Sprint(got) != fmt.Sprint(want) || err != nil && !errors.Is(err, graph.ErrStepLimit) {
			t.Fatalf("seed %d: %+v\n got %v, %v\nwant %v", seed, *m, got, err, want)
		}
	}
}

func TestFanInWaitsForADeferredBranch(t *testing.T) {
	g := compile(t, sketch("^ a j $, ^ late j, ^ x y $", parts{"late": marked(graph.Deferred())}))
	ran(g.Invoke(t.Context(), nil)).done(t, "a x y late j")
}

func TestFanInWaitsForAnErrorRoute(t *testing.T) {
	g := compile(t, sketch("^ a j $, ^ b c $", parts{"c": does(fails, graph.OnError("j", nil))}))
	ran(g.Invoke(t.Context(), nil)).done(t, "a b j")
}

func TestDeferredNodesAreReleasedTogether(t *testing.T) {
	late := marked(graph.Deferred())
	ran(compile(t, sketch("^ a b $, ^ x y $, ^ y", parts{"x": late, "y": late})).Invoke(t.Context(), nil)).done(t, "a b x y y")
}
