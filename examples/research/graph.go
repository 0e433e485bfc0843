package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	question = state.Value[string]("question")
	terms    = state.Value[[]string]("terms")
	findings = state.Reduced("findings", reducer.Upsert(passage.place))
	notes    = state.Reduced("notes", reducer.Append[string]())
	draft    = state.Value[[]passage]("draft")
	verdict  = state.Value[coverage]("verdict")
	round    = state.Reduced("round", reducer.Sum[int]())
)

const (
	goodScore = 90
	maxRounds = 3
)

// limits allow the first three searches, two for revisions, and a few that a
// kill cut off, since every attempt is charged.
var limits = budget.WithCaps(budget.Amounts{budget.Calls: 10})

func newGraph(lib library) *graph.Builder {
	b := graph.New(question, terms, findings, notes, draft, verdict, round).
		AddNode("plan", plan).
		AddEdge(graph.Start, "plan")
	for _, kind := range []string{docs, code, tests} {
		b.AddNode(kind, func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			return search(ctx, lib, kind, query{Terms: terms.Get(s)})
		}).AddEdge("plan", kind).AddEdge(kind, "draft") // draft waits for all three
	}
	return b.
		AddNode("draft", compose).
		AddNode("judge", judge).
		AddNode("revise", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			return search(ctx, lib, docs, query{Terms: terms.Get(s), Needed: verdict.Get(s).Gaps})
		}).
		AddNode("report", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return nil, os.WriteFile(lib.report, []byte(render(s, lib.dir)), 0o644)
		}).
		AddEdge("draft", "judge").
		AddConditionalEdges("judge", func(s state.Snapshot) string {
			if verdict.Get(s).Score >= goodScore || round.Get(s) >= maxRounds {
				return "report"
			}
			return "revise"
		}, "report", "revise").
		AddEdge("revise", "draft").
		AddEdge("report", graph.End)
}

func plan(ctx context.Context, s state.Snapshot) (state.Update, error) {
	found := termsOf(question.Get(s))
	graph.Emit(ctx, "looking for "+strings.Join(found, ", "))
	return state.Update{terms.Write(found)}, nil
}

// search goes through a gate, which asks where the policy says to, counts the
// call against the budget, and answers a repeated search from the earlier one.
func search(ctx context.Context, lib library, kind string, q query) (state.Update, error) {
	gate := hitl.Gate[results]{
		Policy:     hitl.ByName(map[string]hitl.Permission{"search." + docs: hitl.Allow, "search." + code: hitl.Allow}),
		Repeatable: func(hitl.Call) bool { return true },
		Dedupe:     hitl.SameArgs,
		Do: func(ctx context.Context, call hitl.Call) (results, error) {
			var approved query
			if err := json.Unmarshal(call.Args, &approved); err != nil {
				return results{}, err
			}
			graph.Emit(ctx, "searching the "+kind)
			return lib.search(ctx, kind, approved)
		},
	}
	call, err := hitl.NewCall("search."+kind, q)
	if err != nil {
		return nil, err
	}
	ended, err := gate.Run(ctx, "search", call)
	if err != nil {
		return nil, err
	}
	switch r := ended[0]; {
	case r.Status != hitl.Done:
		graph.Emit(ctx, "not searched: "+r.Error)
		return state.Update{notes.Write([]string{fmt.Sprintf("A search of the %s did not run: %s.", kind, r.Error)})}, nil
	case r.DuplicateOf != "":
		graph.Emit(ctx, "that search has been made already")
		return nil, nil
	default:
		graph.Emit(ctx, fmt.Sprintf("%d passages from %d files", len(r.Value.Passages), r.Value.Files))
		return state.Update{findings.Write(r.Value.Passages)}, nil
	}
}

func compose(ctx context.Context, s state.Snapshot) (state.Update, error) {
	chosen := choose(findings.Get(s), draft.Get(s), terms.Get(s))
	graph.Emit(ctx, fmt.Sprintf("chose %d of %d passages", len(chosen), len(findings.Get(s))))
	return state.Update{draft.Write(chosen), round.Write(1)}, nil
}

func judge(ctx context.Context, s state.Snapshot) (state.Update, error) {
	c := assess(draft.Get(s), terms.Get(s))
	text := fmt.Sprintf("the draft covers %d%%", c.Score)
	if len(c.Gaps) > 0 {
		text += ", and lacks " + describe(c.Gaps)
	}
	graph.Emit(ctx, text)
	return state.Update{verdict.Write(c)}, nil
}
