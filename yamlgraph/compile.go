package yamlgraph

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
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
	if i := slices.IndexFunc(w.Nodes, func(n Node) bool { return n.Kind != KindFunc }); i >= 0 && host.Model == nil {
		return nil, fmt.Errorf("%w: node %q needs a model; set Host.Model", graph.ErrInvalid, w.Nodes[i].ID)
	}
	c := &compiler{w: w, host: host, tools: host.tools(), nodes: map[string]Node{}, out: map[string][]Edge{}, sources: map[string][]string{}}
	for _, n := range w.Nodes {
		c.nodes[n.ID] = n
	}
	for _, e := range w.Edges {
		c.out[e.From] = append(c.out[e.From], e)
		c.sources[e.To] = append(c.sources[e.To], e.From)
	}
	b := graph.New(w.channels()...).AddEdge(graph.Start, nodeName(w.Entry))
	for _, n := range w.Nodes {
		c.add(b, n)
	}
	b.AddNode(Finalize, unlessRejected(c.finalize), graph.Deferred()).AddEdge(Finalize, graph.End)
	return b.Compile(append(w.options(), options...)...)
}

type compiler struct {
	w       *Workflow
	host    Host
	tools   []*agent.Tool
	nodes   map[string]Node
	out     map[string][]Edge
	sources map[string][]string
}

func (w *Workflow) options() []graph.Option {
	var before, after []string
	for _, n := range w.Nodes {
		if n.InterruptBefore {
			before = append(before, nodeName(n.ID))
		}
		if n.InterruptAfter {
			after = append(after, nodeName(n.ID))
		}
	}
	return []graph.Option{
		graph.WithName(w.ID),
		graph.WithPauseBefore(before...),
		graph.WithPauseAfter(after...),
		graph.WithRunMiddleware(reportRejection),
		budget.WithCaps(w.Caps()),
		// Every loop passes a judge, whose own limit is the one that the author chose.
		graph.WithStepLimit(math.MaxInt32),
	}
}

// Caps returns the run-wide limits, in the units of package budget.
func (w *Workflow) Caps() budget.Amounts {
	caps := budget.Amounts{}
	if limit := w.Defaults.MaxTotalToolCalls; limit != Unlimited {
		caps[budget.Calls] = int64(limit)
	}
	if limit := w.Defaults.MaxWebSearchCalls; limit != Unlimited {
		caps[budget.CallsTo(webSearch)] = int64(limit)
	}
	return caps
}

func (c *compiler) add(b *graph.Builder, n Node) {
	name, targets := nodeName(n.ID), targetsOf(c.out[n.ID])
	if n.Kind == KindJudge {
		if limit, _ := c.w.verdictLimit(n); limit != Unlimited && !slices.Contains(targets, Finalize) {
			targets = append(targets, Finalize)
		}
		b.AddNode(name, unlessRejected(c.judge(n)), graph.Targets(targets...))
		return
	}
	var options []graph.NodeOption
	if len(n.ToolBudgets) > 0 {
		caps := budget.Amounts{}
		for tool, limit := range n.ToolBudgets {
			caps[budget.CallsTo(tool)] = int64(limit)
		}
		options = append(options, budget.Caps(caps))
	}
	do := c.funcWork(n)
	if n.Kind == KindLLM {
		do = c.llmWork(n)
	}
	b.AddNode(name, unlessRejected(c.visit(n, do)), options...)
	if hasSideEffect(n.ForceTool) {
		b.AddFanOut(name, func(s state.Snapshot) []graph.Route {
			if rejectedChannel.Get(s) != "" {
				return nil
			}
			return routesTo(targets)
		}, targets...)
		return
	}
	for _, to := range targets {
		b.AddEdge(name, to)
	}
}

// nodeName is a node's name in the graph. The format allows two ids that the
// engine reserves, and they get a dot, which no id has.
func nodeName(id string) string {
	if id == graph.Start || id == graph.End {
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

// work is what one visit of an llm or func node made.
type work struct {
	text     string
	update   state.Update
	files    map[string]string // that its tools have saved
	rejected bool
}

type worker func(context.Context, state.Snapshot, FuncInput) (work, error)

// visit is the body of an llm or func node.
func (c *compiler) visit(n Node, do worker) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if err := announceGroup(ctx, n); err != nil {
			return nil, err
		}
		visit := visits(s, n.ID) + 1
		if visit > n.MaxLoops {
			graph.Emit(ctx, Event{Name: EventNodeSkip, Reason: "max_loops"})
			return nil, nil
		}
		announceVisit(ctx, visit)
		in, err := c.w.inputOf(n, s)
		if err != nil {
			return nil, err
		}
		done, err := do(ctx, s, in)
		if err != nil {
			return nil, err
		}
		if done.rejected {
			return reject(ctx, n.ID)
		}
		update := done.update
		if len(done.files) > 0 {
			update = append(update, filesChannel.Write(done.files))
		}
		return c.deliver(ctx, n, update, Output{Node: n.ID, Visit: visit, Text: done.text})
	}
}

// deliver adds a node's output to its update, and saves its artifact.
func (c *compiler) deliver(ctx context.Context, n Node, update state.Update, output Output) (state.Update, error) {
	update = append(update, outputsChannel.Write([]Output{output}))
	if n.Artifact == "" {
		return update, nil
	}
	return c.writeArtifact(ctx, update, n.Artifact, output)
}
