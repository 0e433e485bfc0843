package graph

import (
	"slices"

	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/internal/topo"
	"github.com/superstep/superstep/state"
)

// A Topology is a graph's shape as data, for drawing it or checking it.
type Topology struct {
	Name     string         `json:"name,omitzero"`
	Channels []string       `json:"channels,omitzero"`
	Nodes    []TopologyNode `json:"nodes"` // in merge order, without Start and End
	Edges    []Edge         `json:"edges"`
	Settings []any          `json:"-"` // from [WithSetting]

	Inputs      []string `json:"inputs,omitzero"`  // nil if not declared
	Outputs     []string `json:"outputs,omitzero"` // nil if not declared
	PauseBefore []string `json:"pause_before,omitempty"`
	PauseAfter  []string `json:"pause_after,omitempty"`
	StepLimit   int      `json:"step_limit,omitzero"` // the one that applies, given or not

	// Amended tells a check that With is making it, and not Compile.
	Amended bool `json:"-"`
}

// A TopologyNode is one node of a [Topology].
type TopologyNode struct {
	Name        string    `json:"name"`
	Subgraph    *Topology `json:"subgraph,omitzero"`
	Deferred    bool      `json:"deferred,omitzero"`
	EachArrival bool      `json:"each_arrival,omitzero"`
	Reads       []string  `json:"reads,omitzero"`  // nil if not declared
	Writes      []string  `json:"writes,omitzero"` // nil if not declared
	Settings    []any     `json:"-"`               // from [Setting]
}

// An Edge is a way from one node to another.
type Edge struct {
	From string   `json:"from"`
	To   string   `json:"to"`
	Kind EdgeKind `json:"kind"`
	Join int      `json:"join,omitzero"` // from 1; the edges of one strict join share it
	// Beyond is [Exit], or a name made by [InParent], if the edge leads there. To is then End.
	Beyond string `json:"beyond,omitzero"`
}

// An EdgeKind says when an edge fires.
type EdgeKind string

const (
	PlainEdge       EdgeKind = "plain"
	ConditionalEdge EdgeKind = "conditional" // a router or the node itself may choose it
	JoinEdge        EdgeKind = "join"
	ErrorEdge       EdgeKind = "error"
)

// Topology returns the graph's shape.
func (g *Graph) Topology() Topology { return g.topology(0) }

// topology takes the highest step limit that is given around g.
func (g *Graph) topology(outerLimit int) Topology {
	p := g.prog
	t := Topology{Name: g.name, Settings: slices.Clone(g.settings), Nodes: make([]TopologyNode, 0, len(p.nodes))}
	t.Inputs, t.Outputs = channelNames(p.inputs.declared), channelNames(p.outputs.declared)
	t.PauseBefore, t.PauseAfter = slices.Clone(g.pauseBefore), slices.Clone(g.pauseAfter)
	t.StepLimit = p.stepLimit(&g.limits, outerLimit)
	for _, d := range p.Layout.Defs {
		t.Channels = append(t.Channels, d.Name)
	}
	for i := range p.nodes {
		n := &p.nodes[i]
		t.Edges = appendEdges(t.Edges, p.Topo, n)
		if n.index == topo.Start {
			continue
		}
		described := TopologyNode{Name: n.name, Deferred: n.deferred, EachArrival: n.eachArrival,
			Reads: channelNames(n.reads), Writes: channelNames(n.writes), Settings: slices.Clone(n.settings)}
		if n.sub != nil {
			described.Subgraph = new(n.sub.topology(max(outerLimit, g.stepLimit)))
		}
		t.Nodes = append(t.Nodes, described)
	}
	for i, j := range p.Topo.Joins {
		for _, from := range j.From {
			t.Edges = append(t.Edges, Edge{From: p.Topo.Name(from), To: p.Topo.Name(j.To), Kind: JoinEdge, Join: i + 1})
		}
	}
	return t
}

func appendEdges(edges []Edge, shape *topo.Graph, n *node) []Edge {
	add := func(kind EdgeKind, targets ...int32) {
		for _, to := range slices.Compact(slices.Sorted(slices.Values(targets))) {
			e := Edge{From: n.name, To: shape.Name(to), Kind: kind}
			if to < topo.End {
				e.To, e.Beyond = End, e.To
			}
			edges = append(edges, e)
		}
	}
	add(PlainEdge, shape.Nodes[n.index].Edges...)
	add(PlainEdge, n.outward...)
	chosen := slices.Clone(n.gotos.indexes)
	for _, r := range n.routers {
		chosen = append(chosen, r.indexes...)
	}
	add(ConditionalEdge, chosen...)
	if shape.Nodes[n.index].Catches {
		add(ErrorEdge, n.onError)
	}
	return edges
}

func channelNames(channels []state.AnyChannel) []string {
	if channels == nil {
		return nil
	}
	names := []string{}
	for _, c := range channels {
		if d := channel.DefOf(c); d != nil {
			names = append(names, d.Name)
		}
	}
	return names
}
