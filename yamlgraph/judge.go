package yamlgraph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A judgeNode asks for a verdict, and routes itself by it.
type judgeNode struct {
	boundNode
	judge agent.Judge
	edges []Edge
	// limit is how often it may run, and limitField the field of the file that says so.
	limit      int
	limitField string
}

func addJudge(b *graph.Builder, base boundNode) {
	n := &judgeNode{boundNode: base, edges: base.out[base.ID], limit: base.w.Defaults.MaxIterations, limitField: "max_iterations"}
	if n.MaxLoops < n.limit {
		n.limit, n.limitField = n.MaxLoops, "max_loops"
	}
	n.judge = agent.Judge{
		Model:     n.host.Model,
		System:    systemPrompt(n.w, n.Node, judgeDuty(n.edges)),
		Routes:    n.Routes,
		MaxTokens: n.MaxTokens,
		PassMark:  n.w.Defaults.PassThreshold,
	}
	targets := targetsOf(n.edges)
	if n.mayBeCutShort() && !slices.Contains(targets, Finalize) {
		targets = append(targets, Finalize)
	}
	options := append(n.w.channels.declare(n.Node), graph.Targets(targets...))
	b.AddNode(nodeName(n.ID), requireInput(n.run), options...)
}

// mayBeCutShort reports whether a limit can end the run here, whatever the edges say.
func (n *judgeNode) mayBeCutShort() bool { return n.limit != Unlimited }

func (n *judgeNode) run(ctx context.Context, s state.Snapshot) (state.Update, error) {
	outputs := n.outputs(s)
	in, err := n.input(s, outputs)
	if err != nil {
		return nil, err
	}
	visit := visits(outputs, n.ID) + 1
	if visit > n.limit {
		graph.Emit(ctx, Event{Name: EventNodeSkip, Reason: n.limitField})
		graph.Emit(ctx, Event{Name: EventLoopLimit, Reason: n.limitField})
		return state.Update{limitChannel.Write(true), graph.Goto(Finalize)}, nil
	}
	announceVisit(ctx, visit)
	// Stored runs have their replies recorded under this key.
	verdict, err := n.judge.Run(ctx, "judge", briefing(n.Node, in)+n.subject(in.Outputs))
	if err != nil {
		return nil, err
	}
	graph.Emit(ctx, Event{
		Name: EventJudgeResult, Visit: visit,
		Score: &verdict.Score, Route: verdict.Route, Reason: verdict.Reason, Suggestions: verdict.Suggestions,
	})

	var update state.Update
	taken := chosenEdges(n.edges, verdict)
	if field := n.limitOn(taken, visit, outputs); field != "" {
		graph.Emit(ctx, Event{Name: EventLoopLimit, Visit: visit, Route: verdict.Route, Reason: field})
		update = append(update, limitChannel.Write(true))
		taken = forcedExit(n.edges)
	}
	for _, route := range routesTo(targetsOf(taken)) {
		update = append(update, route)
	}
	delivered, err := n.deliver(ctx, Output{Node: n.ID, Visit: visit, Verdict: &verdict})
	if err != nil {
		return nil, err
	}
	return append(update, delivered...), nil
}

// limitOn names the field whose limit keeps the judge from taking edges, if one does.
func (n *judgeNode) limitOn(edges []Edge, visit int, outputs []Output) string {
	for _, e := range edges {
		if e.OnCycle && visit == n.limit {
			return n.limitField
		}
		to, ok := n.nodes[e.To]
		if ok && to.Kind != KindJudge && visits(outputs, to.ID) >= to.MaxLoops {
			return "max_loops"
		}
	}
	return ""
}

// subject tells the judge what to assess.
func (n *judgeNode) subject(outputs []Output) string {
	authors := n.authors(outputs)
	if len(authors) == 0 {
		return "\nThere is no output yet, so assess the task itself.\n"
	}
	return fmt.Sprintf("\nThe work to assess is the output of %s.\n", strings.Join(authors, " and "))
}

// authors returns the nodes that lead to the judge and have new work, or else the
// node with the latest work, or else the one with the latest text of any kind.
func (n *judgeNode) authors(outputs []Output) []string {
	var authors []string
	sinceLastVerdict := outputs[outputIndex(outputs, n.ID)+1:]
	for _, o := range sinceLastVerdict {
		if n.isWork(o) && slices.Contains(n.sources[n.ID], o.Node) {
			authors = append(authors, o.Node)
		}
	}
	if len(authors) > 0 {
		return authors
	}
	if o, ok := latest(outputs, n.isWork); ok {
		return []string{o.Node}
	}
	if o, ok := latest(outputs, func(o Output) bool { return o.Text != "" }); ok {
		return []string{o.Node}
	}
	return nil
}

// isWork tells work from remarks on it: a verdict, or the text of a func that saves
// no artifact, such as a linter's.
func (n *judgeNode) isWork(o Output) bool {
	author := n.nodes[o.Node]
	return author.Kind == KindLLM || author.Kind == KindFunc && author.Artifact != ""
}

// chosenEdges returns the first edge that holds, and those with its condition.
// Validation has given every route an edge, so there is one.
func chosenEdges(edges []Edge, v agent.Verdict) []Edge {
	first := slices.IndexFunc(edges, func(e Edge) bool { return e.When.Holds(v.Route, v.Score) })
	return slices.DeleteFunc(slices.Clone(edges), func(e Edge) bool { return e.When != edges[first].When })
}

// forcedExit returns the edges of a judge's finalize route, or else one to the end.
func forcedExit(edges []Edge) []Edge {
	exit := slices.DeleteFunc(slices.Clone(edges), func(e Edge) bool { return e.When.Type != WhenRoute || e.When.Route != Finalize })
	if len(exit) == 0 {
		return []Edge{{To: Finalize}}
	}
	return exit
}
