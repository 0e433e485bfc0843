package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/superstep/superstep/graph"
)

// A trail is the way that a run took to a checkpoint, on that checkpoint's branch.
type trail struct {
	Checkpoint int64          `json:"checkpoint"`
	Ran        map[string]int `json:"ran"` // the steps in which each of the graph's own nodes ran
	// Settled counts the supersteps that are stored, and Open the one that is under way.
	Settled *marks `json:"settled"`
	Open    *marks `json:"open"`
	// Since, if set, is the ancestor after which Ran and Settled begin. A page that
	// follows a long run thus reads each step once.
	Since int64 `json:"since,omitzero"`
}

// marks count tasks by their nodes, and the edges that they took, in subgraphs too.
type marks struct {
	Nodes []*nodeMark `json:"nodes"`
	Edges []*edgeMark `json:"edges"`

	nodes   map[string]*nodeMark
	edges   map[string]*edgeMark
	leaving map[string]map[string][]graph.Edge // by path, and then by node
}

type nodeMark struct {
	Path  []string       `json:"path,omitzero"`
	Node  string         `json:"node"`
	Tasks map[string]int `json:"tasks"` // by their status
	// Sends counts the tasks that a Send started.
	Sends int `json:"sends,omitzero"`
	// Error and Attempts are those of the newest task in which an attempt failed.
	Error    string `json:"error,omitzero"`
	Attempts int    `json:"attempts,omitzero"`
}

type edgeMark struct {
	Path  []string       `json:"path,omitzero"`
	From  string         `json:"from"`
	To    string         `json:"to"` // or the edge's Beyond
	Kind  graph.EdgeKind `json:"kind"`
	Taken int            `json:"taken"` // by how many tasks
	Sends int            `json:"sends,omitzero"`
}

func newMarks(topology *graph.Topology) *marks {
	m := &marks{Nodes: []*nodeMark{}, Edges: []*edgeMark{},
		nodes: map[string]*nodeMark{}, edges: map[string]*edgeMark{}, leaving: map[string]map[string][]graph.Edge{}}
	if topology != nil {
		m.index(nil, topology)
	}
	return m
}

func keyOf(path []string, names ...string) string { return fmt.Sprintf("%q%q", path, names) }

func (m *marks) index(path []string, topology *graph.Topology) {
	byNode := map[string][]graph.Edge{}
	for _, e := range topology.Edges {
		byNode[e.From] = append(byNode[e.From], e)
	}
	m.leaving[keyOf(path)] = byNode
	for _, n := range topology.Nodes {
		if n.Subgraph != nil {
			m.index(append(slices.Clip(path), n.Name), n.Subgraph)
		}
	}
}

// walker returns one that counts into m. A called graph has a picture of its own.
func (m *marks) walker(root *graph.StoredThread) *walker {
	return &walker{
		thread: root,
		enter:  func(_ place, inner graph.Inner) bool { return !inner.Called },
		input: func(at place, c graph.Checkpoint) {
			m.count(task{Path: at.path, Status: "finished", TaskLog: graph.TaskLog{Node: graph.Start, Routes: c.Routes}})
		},
		task: m.count,
	}
}

func (m *marks) count(t task) bool {
	key := keyOf(t.Path, t.Node)
	n := m.nodes[key]
	if n == nil {
		n = &nodeMark{Path: t.Path, Node: t.Node, Tasks: map[string]int{}}
		m.nodes[key] = n
		m.Nodes = append(m.Nodes, n)
	}
	n.Tasks[t.Status]++
	if t.Send > 0 {
		n.Sends++
	}
	if n.Error == "" && t.Error != "" {
		n.Error, n.Attempts = t.Error, t.Attempts
	}
	if !t.Rerouted && slices.Contains([]string{"finished", "given", "caught"}, t.Status) {
		m.leave(t)
	}
	return true
}

// leave marks the edges by which a task left its node.
func (m *marks) leave(t task) {
	sends := map[*edgeMark]int{}
	caught := t.Status == "caught"
	routes := t.Routes
	for _, e := range m.leaving[keyOf(t.Path)][t.Node] {
		if e.Kind == graph.ConditionalEdge || caught != (e.Kind == graph.ErrorEdge) {
			continue
		}
		sends[m.edge(t, cmp.Or(e.Beyond, e.To), e.Kind)] = 0
		if e.Beyond != "" && len(routes) > 0 { // It is among the first of the routes too.
			routes = routes[1:]
		}
	}
	for _, route := range routes {
		kind := graph.ConditionalEdge
		if caught {
			kind = graph.ErrorEdge
		}
		sends[m.edge(t, route.To, kind)] += route.Sends
	}
	for e, n := range sends {
		e.Taken++
		e.Sends += n
	}
}

func (m *marks) edge(t task, to string, kind graph.EdgeKind) *edgeMark {
	key := keyOf(t.Path, t.Node, to, string(kind))
	if m.edges[key] == nil {
		m.edges[key] = &edgeMark{Path: t.Path, From: t.Node, To: to, Kind: kind}
		m.Edges = append(m.Edges, m.edges[key])
	}
	return m.edges[key]
}

func (c *catalog) getTrail(r *request) (trail, error) {
	v, err := r.viewpoint()
	if err != nil {
		return trail{}, err
	}
	since, err := r.number("since")
	if err != nil {
		return trail{}, err
	}
	topology, _ := c.topologyOf(r.Context(), v.summary) // Without it, only chosen routes are marked.
	tr := trail{Checkpoint: v.checkpoint, Ran: map[string]int{}, Settled: newMarks(topology), Open: newMarks(topology)}
	if v.latest() {
		if err := tr.Open.walker(v.root).open(r.Context(), v.place, v.summary); err != nil {
			return tr, err
		}
	}
	w := tr.Settled.walker(v.root)
	counted := map[string]int64{} // the checkpoint in which each node was last counted
	w.task = func(t task) bool {
		if len(t.Path) == 0 && t.Status != "dropped" && counted[t.Node] != t.Checkpoint {
			counted[t.Node] = t.Checkpoint
			tr.Ran[t.Node]++
		}
		return tr.Settled.count(t)
	}
	met, err := w.settled(r.Context(), v.place, v.checkpoint, since)
	if met {
		tr.Since = since
	}
	return tr, err
}
