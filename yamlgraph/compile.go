package yamlgraph

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
)

// Compile makes an ordinary graph of the workflow, with a node for each of its
// nodes and one called [Finalize]. Start it with [Workflow.Input], and on a thread
// if it may pause. The options, such as the checkpointer, follow the file's own.
// A run that a person ends at a gate returns an error that is [agent.ErrRejected].
//
// If host lacks something, the error is the [*InvalidError] of [Workflow.CheckHost].
func (w *Workflow) Compile(host Host, options ...graph.Option) (*graph.Graph, error) {
	if err := w.CheckHost(host).Err(); err != nil {
		return nil, err
	}
	for _, n := range w.Nodes {
		if n.Kind != KindFunc && host.Model == nil {
			return nil, fmt.Errorf("%w: node %q needs a model; set Host.Model", graph.ErrInvalid, n.ID)
		}
	}
	p := newProgram(w, host)
	b := graph.New(w.channels.all...).AddEdge(graph.Start, nodeName(w.Entry))
	for _, n := range w.Nodes {
		if n.Kind == KindJudge {
			addJudge(b, boundNode{n, p})
		} else {
			addWorker(b, boundNode{n, p})
		}
	}
	addFinalize(b, p)
	return b.Compile(append(graphOptions(w), options...)...)
}

// A program is a workflow with its host, indexed for the nodes' bodies. They share
// it among all runs of the graph, so nothing changes it once it is made.
type program struct {
	w       *Workflow
	host    Host
	tools   []*agent.Tool // the host's, and the built-in one
	folder  folder
	paths   pathUses // by the artifacts that the file names
	nodes   map[string]Node
	out     map[string][]Edge   // from each node, in file order
	sources map[string][]string // the nodes with an edge to each
}

func newProgram(w *Workflow, host Host) *program {
	p := &program{
		w: w, host: host, tools: host.tools(), folder: folder{host.Artifacts}, paths: pathUses{},
		nodes: map[string]Node{}, out: map[string][]Edge{}, sources: map[string][]string{},
	}
	for _, n := range w.Nodes {
		p.nodes[n.ID] = n
	}
	for _, d := range declaredPaths(w) {
		_ = p.paths.add(d.file) // only a stored run can have a clash, which the folder copes with
	}
	for _, e := range w.Edges {
		p.out[e.From] = append(p.out[e.From], e)
		p.sources[e.To] = append(p.sources[e.To], e.From)
	}
	return p
}

// graphOptions returns the options that the file itself implies.
func graphOptions(w *Workflow) []graph.Option {
	var before, after []string
	var options []graph.Option
	for _, n := range w.Nodes {
		if n.ID == graph.Exit { // format 1 did not reserve it, and so stored it with no dot
			options = append(options, graph.WithRenamedNode(n.ID, nodeName(n.ID)))
		}
		if n.InterruptBefore {
			before = append(before, nodeName(n.ID))
		}
		if n.InterruptAfter {
			after = append(after, nodeName(n.ID))
		}
	}
	return append(options,
		graph.WithName(w.ID),
		graph.WithPauseBefore(before...),
		graph.WithPauseAfter(after...),
		graph.WithRunMiddleware(reportRejection),
		budget.WithCaps(w.Caps()),
		// Every loop passes a judge, whose own limit is the one that the author chose.
		graph.WithStepLimit(math.MaxInt32),
	)
}

// nodeName is a node's name in the graph. The format allows three ids that the
// engine reserves, and they get a dot, which no id has.
func nodeName(id string) string {
	if id == graph.Start || id == graph.End || id == graph.Exit {
		return id + "."
	}
	return id
}

// targetsOf returns where edges lead, each place once.
func targetsOf(edges []Edge) []string {
	targets := make([]string, len(edges))
	for i, e := range edges {
		targets[i] = nodeName(e.To)
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

func routesTo(targets []string) []graph.Route {
	routes := make([]graph.Route, len(targets))
	for i, to := range targets {
		routes[i] = graph.Goto(to)
	}
	return routes
}

// nodeID undoes [nodeName].
func nodeID(name string) string { return strings.TrimSuffix(name, ".") }
