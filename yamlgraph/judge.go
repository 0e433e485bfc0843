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

// verdictLimit returns how often a judge may run, and the field that says so.
func (w *Workflow) verdictLimit(n Node) (limit int, field string) {
	if n.MaxLoops < w.Defaults.MaxIterations {
		return n.MaxLoops, "max_loops"
	}
	return w.Defaults.MaxIterations, "max_iterations"
}

// judge is the body of a judge node, which routes itself.
func (c *compiler) judge(n Node) graph.NodeFunc {
	j := agent.Judge{Model: c.host.Model, System: c.w.systemPrompt(n, c.judgeDuty(n)), Routes: n.Routes, PassMark: c.w.Defaults.PassThreshold}
	limit, field := c.w.verdictLimit(n)
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		visit := visits(s, n.ID) + 1
		if visit > limit {
			graph.Emit(ctx, Event{Name: EventNodeSkip, Reason: field})
			graph.Emit(ctx, Event{Name: EventLoopLimit, Reason: field})
			return state.Update{limitChannel.Write(true), graph.Goto(Finalize)}, nil
		}
		announceVisit(ctx, visit)
		in, err := c.w.inputOf(n, s)
		if err != nil {
			return nil, err
		}
		verdict, err := j.Run(ctx, "judge", briefing(n, in)+c.subject(n, in.Outputs))
		if err != nil {
			return nil, err
		}
		graph.Emit(ctx, Event{
			Name: EventJudgeResult, Visit: visit,
			Score: &verdict.Score, Route: verdict.Route, Reason: verdict.Reason, Suggestions: verdict.Suggestions,
		})
		var update state.Update
		edges := chosenEdges(c.out[n.ID], verdict)
		if reached := c.limitOn(n, edges, visit, s); reached != "" {
			graph.Emit(ctx, Event{Name: EventLoopLimit, Visit: visit, Route: verdict.Route, Reason: reached})
			update, edges = append(update, limitChannel.Write(true)), forcedExit(c.out[n.ID])
		}
		for _, route := range routesTo(targetsOf(edges)) {
			update = append(update, route)
		}
		return c.deliver(ctx, n, update, Output{Node: n.ID, Visit: visit, Verdict: &verdict})
	}
}

// chosenEdges returns the first edge that holds, and those with its condition.
// Validation has given every route an edge, so there is one.
func chosenEdges(edges []Edge, v agent.Verdict) []Edge {
	first := slices.IndexFunc(edges, func(e Edge) bool { return e.When.Holds(v.Route, v.Score) })
	return slices.DeleteFunc(slices.Clone(edges), func(e Edge) bool { return e.When != edges[first].When })
}

// limitOn names the limit that keeps a judge from taking edges, if one does.
func (c *compiler) limitOn(n Node, edges []Edge, visit int, s state.Snapshot) string {
	limit, field := c.w.verdictLimit(n)
	for _, e := range edges {
		if e.OnCycle && visit == limit {
			return field
		}
		if to, ok := c.nodes[e.To]; ok && to.Kind != KindJudge && visits(s, to.ID) >= to.MaxLoops {
			return "max_loops"
		}
	}
	return ""
}

// forcedExit returns the edges of a judge's finalize route, or else one to the end.
func forcedExit(edges []Edge) []Edge {
	exit := slices.DeleteFunc(slices.Clone(edges), func(e Edge) bool { return e.When.Type != WhenRoute || e.When.Route != Finalize })
	if len(exit) == 0 {
		return []Edge{{To: Finalize}}
	}
	return exit
}

func (c *compiler) judgeDuty(n Node) string {
	var b strings.Builder
	for _, e := range c.out[n.ID] {
		switch {
		case e.When.Type != WhenRoute:
		case e.To == Finalize:
			fmt.Fprintf(&b, "The route %q ends the run with the work as it is.\n", e.When.Route)
		default:
			fmt.Fprintf(&b, "The route %q hands the work to the node %q.\n", e.When.Route, e.To)
		}
	}
	return strings.TrimSpace(b.String())
}

// subject tells a judge what to assess: the new work of the nodes that lead to
// it, or else the latest work of any node.
func (c *compiler) subject(n Node, outputs []Output) string {
	var names []string
	for _, o := range outputs[indexOf(outputs, n.ID)+1:] {
		if c.isWork(o) && slices.Contains(c.sources[n.ID], o.Node) {
			names = append(names, o.Node)
		}
	}
	for _, fits := range []func(Output) bool{c.isWork, func(o Output) bool { return o.Text != "" }} {
		for _, o := range slices.Backward(outputs) {
			if names == nil && fits(o) {
				names = []string{o.Node}
			}
		}
	}
	if names == nil {
		return "\nThere is no output yet, so assess the task itself.\n"
	}
	return fmt.Sprintf("\nThe work to assess is the output of %s.\n", strings.Join(names, " and "))
}

// isWork tells work from remarks on it: a verdict, or the text of a func that saves
// no artifact, such as a linter's.
func (c *compiler) isWork(o Output) bool {
	n := c.nodes[o.Node]
	return n.Kind == KindLLM || n.Kind == KindFunc && n.Artifact != ""
}
