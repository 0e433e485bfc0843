package yamlgraph

import "strings"

// A validator runs the second and third stages on a workflow whose fields are all
// well formed. On the way it fills in what follows from the edges: Workflow.Entry,
// Node.Group, Edge.OnCycle and Group.Source. Nothing changes the workflow after that.
type validator struct {
	*collector
	w *Workflow
	// The decoded nodes, edges and groups, index for index with the workflow's.
	nodes, edges, groups []*value

	ids     []string
	index   map[string]int // of each node, by id
	merges  map[string]string
	in, out [][]int // each node's edges
}

func newValidator(c *collector, w *Workflow) *validator {
	v := &validator{
		collector: c, w: w,
		nodes: w.root.get("nodes").all(), edges: w.root.get("edges").all(), groups: w.root.get("parallel_groups").all(),
		index: make(map[string]int, len(w.Nodes)), merges: make(map[string]string, len(w.State)),
		in: make([][]int, len(w.Nodes)), out: make([][]int, len(w.Nodes)),
	}
	for i, n := range w.Nodes {
		v.ids = append(v.ids, n.ID)
		v.index[n.ID] = i
	}
	for _, key := range w.State {
		v.merges[key.Name] = key.Merge
	}
	for i, e := range w.Edges {
		if from, ok := v.index[e.From]; ok {
			v.out[from] = append(v.out[from], i)
		}
		if to, ok := v.index[e.To]; ok {
			v.in[to] = append(v.in[to], i)
		}
	}
	return v
}

func (v *validator) nodeAt(i int) position { return v.nodes[i].get("id").valueAt }

func (v *validator) edgeAt(i int, field string) position { return v.edges[i].get(field).valueAt }

// lookUp returns the node that name refers to, or reports that there is none.
func (v *validator) lookUp(name *value, role string) *Node {
	if i, ok := v.index[name.text]; ok {
		return &v.w.Nodes[i]
	}
	if name.text == Finalize {
		v.errorf(CodeUnknownNode, name.valueAt, name.text, "finalize ends the run, so it cannot be %s", role).
			fix("name a node here; finalize may only be the `to` of an edge")
		return nil
	}
	guess := v.guess(name.text, v.ids)
	if guess == "" {
		guess = v.guess(name.text, []string{Finalize})
	}
	if guess == "" && strings.EqualFold(strings.Trim(name.text, "_"), "end") {
		guess = "to end the run, write to: finalize. Otherwise, "
	}
	v.errorf(CodeUnknownNode, name.valueAt, name.text, "%s is %s, but no node has that id", quoted(name.text), role).
		fix("%sadd it to nodes", guess)
	return nil
}
