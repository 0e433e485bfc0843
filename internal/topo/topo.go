// Package topo is a graph's nodes and edges as indexes, and what follows from
// them alone: reachability, cycles and dominators. It knows nothing of values,
// time or stores.
package topo

import (
	"slices"
	"sync"
)

// The names of the two ends of every graph.
const (
	StartName = "__start__"
	EndName   = "__end__"
)

// ParentPrefix begins the name of a target that is a node of the graph around this one.
const ParentPrefix = "__parent__/"

// Start is the index of the first node. End, and every index below it, is a
// target that is not a node: see [Graph.Outward].
const (
	Start int32 = 0
	End   int32 = -1
)

// A Graph is built by one goroutine. After [Graph.Seal] it never changes, and is
// safe for concurrent use.
type Graph struct {
	Nodes []Node // Start, and then the rest in merge order
	Joins []Join

	index    map[string]int32
	outward  []string
	endJoins []int32
	order    func() *order
}

// A Node is one node's place among the others.
type Node struct {
	Name        string
	Deferred    bool
	EachArrival bool
	Catches     bool // it has an error route, so its plain edges may not fire

	Edges   []int32   // the targets of its plain edges
	Chosen  []int32   // the nodes that its routers, its own routes or its error route may lead to
	Next    []int32   // every node that it may trigger or send to
	Sources []Source  // every node that may trigger it, in order of index
	Arrives []Arrival // the joins that it is a source of
	Joined  []int32   // the joins that it is the target of
	Ends    bool      // it has a way straight out of the graph
	Waits   bool      // it is a fan-in, which waits for its other branches
}

// A Source is the far end of a way into a node.
type Source struct {
	From  int32
	Plain bool // the edge fires whenever From finishes
}

// A Join triggers To once all of From, which is sorted, have finished.
type Join struct {
	From []int32
	To   int32
}

// An Arrival is a node's place among the sources of a join.
type Arrival struct{ Join, Slot int32 }

// New returns a graph that has only Start, with room for size more nodes.
func New(size int) *Graph {
	g := &Graph{Nodes: make([]Node, 0, size+1), index: make(map[string]int32, size+1)}
	g.Add(Node{Name: StartName})
	return g
}

// Add adds a node whose name is new, and returns its index.
func (g *Graph) Add(n Node) int32 {
	index := int32(len(g.Nodes))
	g.index[n.Name] = index
	g.Nodes = append(g.Nodes, n)
	return index
}

// Outward returns the index of a target that lies outside the graph, adding it if
// need be. To this package, such a target is one more End.
func (g *Graph) Outward(name string) int32 {
	if !slices.Contains(g.outward, name) {
		g.outward = append(g.outward, name)
	}
	index, _ := g.Target(name)
	return index
}

// OutwardNames returns the targets that were given to [Graph.Outward].
func (g *Graph) OutwardNames() []string { return g.outward }

// Link records that from may lead to to.
func (g *Graph) Link(from, to int32, plain bool) {
	if to <= End {
		g.Nodes[from].Ends = true
		return
	}
	if !plain {
		g.Nodes[from].Chosen = append(g.Nodes[from].Chosen, to)
	}
	g.Nodes[from].Next = append(g.Nodes[from].Next, to)
	g.Nodes[to].Sources = append(g.Nodes[to].Sources, Source{from, plain})
}

// AddEdge adds a plain edge between two nodes that are linked already.
func (g *Graph) AddEdge(from, to int32) { g.Nodes[from].Edges = append(g.Nodes[from].Edges, to) }

// AddJoin adds a strict join between nodes that are linked already.
func (g *Graph) AddJoin(from []int32, to int32) {
	slices.Sort(from)
	from = slices.Compact(from)
	id := int32(len(g.Joins))
	g.Joins = append(g.Joins, Join{from, to})
	for slot, source := range from {
		g.Nodes[source].Arrives = append(g.Nodes[source].Arrives, Arrival{id, int32(slot)})
	}
	if to == End {
		g.endJoins = append(g.endJoins, id)
	} else {
		g.Nodes[to].Joined = append(g.Nodes[to].Joined, id)
	}
}

// Seal ends the building. It sorts each node's edges, and removes repeats.
func (g *Graph) Seal() {
	for i := range g.Nodes {
		n := &g.Nodes[i]
		slices.Sort(n.Edges)
		slices.Sort(n.Next)
		n.Edges = slices.Compact(n.Edges)
		n.Next = slices.Compact(n.Next)
		n.Sources = distinct(n.Sources)
		n.Waits = len(n.Sources) > 1 && !n.EachArrival
	}
	g.order = sync.OnceValue(g.findOrder)
}

// distinct keeps one source for each node, which is plain if any of them is.
func distinct(sources []Source) []Source {
	slices.SortFunc(sources, func(a, b Source) int { return int(a.From - b.From) })
	kept := sources[:0]
	for _, s := range sources {
		last := len(kept) - 1
		if last >= 0 && kept[last].From == s.From {
			kept[last].Plain = kept[last].Plain || s.Plain
		} else {
			kept = append(kept, s)
		}
	}
	return kept
}

// Index returns the index of the node of that name, which may be Start.
func (g *Graph) Index(name string) (int32, bool) {
	index, ok := g.index[name]
	return index, ok
}

// Target is [Graph.Index] for the end of a route: any node but Start, End, or an
// outward target.
func (g *Graph) Target(name string) (int32, bool) {
	if index, ok := g.index[name]; ok {
		return index, index != Start
	}
	at := slices.Index(g.outward, name)
	return End - 1 - int32(at), at >= 0 || name == EndName
}

// Name undoes [Graph.Index] and [Graph.Target].
func (g *Graph) Name(index int32) string {
	switch {
	case index == End:
		return EndName
	case index < End:
		return g.outward[End-1-index]
	}
	return g.Nodes[index].Name
}

// Names is [Graph.Name] for each index.
func (g *Graph) Names(indexes []int32) (names []string) {
	for _, index := range indexes {
		names = append(names, g.Name(index))
	}
	return names
}

// JoinsTo returns the joins whose target is a node or End.
func (g *Graph) JoinsTo(index int32) []int32 {
	if index == End {
		return g.endJoins
	}
	return g.Nodes[index].Joined
}

// Source returns the place of from among the node's sources.
func (n *Node) Source(from int32) (place int, ok bool) {
	return slices.BinarySearchFunc(n.Sources, from, func(s Source, from int32) int { return int(s.From - from) })
}
