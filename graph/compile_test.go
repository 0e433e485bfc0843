package graph_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func onlyFault(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	wantError(t, err, kind, texts...)
	if e, ok := errors.AsType[*graph.CompileError](err); !ok || len(e.Faults) != 1 {
		t.Fatalf("want a CompileError with one fault, got %v", err)
	}
}

func TestCompileReportsEachFaultOnce(t *testing.T) {
	one := func(p part, more ...state.AnyChannel) *graph.Builder { return sketch("^ a $", parts{"a": p}, more...) }
	twin := state.Value[string]("count")
	holdsTwin := compile(t, graph.New(twin).AddNode("x", returns()).AddEdge(graph.Start, "x").AddEdge("x", graph.End))
	hidesTwin := compile(t, graph.New().AddSubgraph("x", holdsTwin).AddEdge(graph.Start, "x").AddEdge("x", graph.End))
	writer := marked(graph.Writes(count))
	for name, c := range map[string]struct {
		b    *graph.Builder
		kind error
		text string
	}{
		"edge to a typo":     {sketch("^ a, review $", nil).AddEdge("a", "reviev"), graph.ErrUnknownNode, `an edge from "a" leads to "reviev"; did you mean "review"?`},
		"edge from a typo":   {sketch("^ review, z $", nil).AddEdge("Review", "z"), graph.ErrUnknownNode, `leaves "Review"; did you mean "review"?`},
		"edge to END":        {sketch("^ a", nil).AddEdge("a", "END"), graph.ErrUnknownNode, "did you mean graph.End?"},
		"edge from START":    {sketch("a $", nil).AddEdge("START", "a"), graph.ErrUnknownNode, "did you mean graph.Start?"},
		"router target":      {one(part{}).AddConditionalEdges("a", always("a"), "elsewhere"), graph.ErrUnknownNode, `a router from "a" leads to "elsewhere"`},
		"join source":        {sketch("^ left, z $", nil).AddJoin([]string{"lefft"}, "z"), graph.ErrUnknownNode, `did you mean "left"?`},
		"own target":         {one(marked(graph.Targets("elsewhere"))), graph.ErrUnknownNode, `Targets from "a"`},
		"error target":       {one(marked(graph.OnError("elsewhere", nil))), graph.ErrUnknownNode, `OnError from "a"`},
		"duplicate node":     {one(part{}).AddNode("a", returns()), graph.ErrDuplicate, `node "a"`},
		"node named End":     {one(part{}).AddNode(graph.End, returns()), graph.ErrDuplicate, graph.End},
		"node named Start":   {one(part{}).AddNode(graph.Start, returns()), graph.ErrDuplicate, graph.Start},
		"duplicate channel":  {one(part{}, twin), graph.ErrDuplicate, `two channels are named "count"`},
		"twin in a subgraph": {one(nests(holdsTwin)), graph.ErrDuplicate, `subgraph "a" has another channel named "count"`},
		"twin two down":      {one(nests(hidesTwin)), graph.ErrDuplicate, `"count"`},
		"unreachable":        {sketch("^ a $, b $", nil), graph.ErrUnreachable, `to "b"; add an edge`},
		"empty":              {graph.New(), graph.ErrNoExit, "nothing leaves Start"},
		"dead end":           {sketch("^ a b", nil), graph.ErrNoExit, `nothing leaves node "b"`},
		"closed cycle":       {sketch("^ a b", nil).AddConditionalEdges("b", always("a"), "a"), graph.ErrNoExit, `the cycle of "a", "b"`},
		"plain cycle":        {sketch("^ a b a, b $", nil), graph.ErrNoExit, `the cycle of "a", "b"`},
		"plain self-loop":    {sketch("^ a a $", nil), graph.ErrNoExit, `the cycle of "a"`},
		"edge from End":      {sketch("^ a $ a", nil), graph.ErrInvalid, "leaves End"},
		"edge to Start":      {sketch("^ a ^, a $", nil), graph.ErrInvalid, "leads to Start"},
		"nil body":           {sketch("^ $", nil).AddNode("a", nil).AddEdge(graph.Start, "a").AddEdge("a", graph.End), graph.ErrInvalid, `node "a" has no func`},
		"zero subgraph":      {one(nests(&graph.Graph{})), graph.ErrInvalid, `node "a" has no func`},
		"faulty subgraph":    {one(nests(compile(t, one(part{})).With(graph.WithStepLimit(0)))), graph.ErrInvalid, `subgraph "a"`},
		"nil router":         {one(part{}).AddFanOut("a", nil, graph.End), graph.ErrInvalid, `the router of "a"`},
		"no targets":         {one(part{}).AddConditionalEdges("a", always("a")), graph.ErrInvalid, `the router of "a"`},
		"empty join":         {one(part{}).AddJoin(nil, "a"), graph.ErrInvalid, "no sources"},
		"name is not text":   {sketch("^ \xff $", nil), graph.ErrInvalid, `"\xff"`},
		"unnamed channel":    {one(part{}, state.Value[int]("")), graph.ErrInvalid, "channel name"},
		"zero channel":       {one(part{}, state.Channel[int]{}), graph.ErrInvalid, "channel 5"},
		"nil channel":        {one(part{}, nil), graph.ErrInvalid, "channel 5"},
		"nil reducer":        {one(part{}, state.Reduced("r", reducer.Func[int](nil))), graph.ErrInvalid, `reducer of channel "r"`},
		"nil key func":       {one(part{}, state.Reduced("r", reducer.Upsert[int, int](nil))), graph.ErrInvalid, `reducer of channel "r"`},
		"negative timeout":   {one(marked(graph.Timeout(-1))), graph.ErrInvalid, `node "a" has a negative`},
		"unknown read":       {one(marked(graph.Reads(stray))), state.ErrUnknownChannel, `the Reads of node "a"`},
		"subgraph's Reads":   {one(nests(compile(t, one(part{})), graph.Reads(count))), graph.ErrInvalid, "has Reads"},
		"sure conflict":      {sketch("^ a $, ^ b $", parts{"a": writer, "b": writer}), graph.ErrConflict, `nodes "a", "b" write channel "count"`},
		"cousins' conflict":  {sketch("^ x a $, ^ y b $", parts{"a": writer, "b": writer}), graph.ErrConflict, `"a", "b"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := c.b.Compile()
			onlyFault(t, err, c.kind, c.text)
		})
	}
}

func TestCompileReportsAllFaultsTogether(t *testing.T) {
	_, err := sketch("^ a b, lost $", nil).AddNode("a", returns()).AddEdge("a", "nowhere").Compile(graph.WithStepLimit(0))
	equal(t, err.Error(), `graph has 5 faults:
  - duplicate name: the name of node "a" is already taken; give it another
  - unknown node: an edge from "a" leads to "nowhere"; the graph has no such node
  - no way to End: nothing leaves node "b"; add an edge from it, perhaps to graph.End
  - unreachable node: nothing leads from Start to "lost"; add an edge to it, or if a node goes there by Goto or Send, name it in that node's graph.Targets
  - invalid use: the step limit is 0; it must be at least 1`)
}

func TestCompileAcceptsWritersThatNeedNotMeet(t *testing.T) {
	writer := does(increment, graph.Writes(count))
	both, adder := parts{"a": writer, "b": writer}, does(returns(total.Write(1)), graph.Writes(total))
	for _, b := range []*graph.Builder{
		sketch("^ a b $", both),
		sketch("^ a $, ^ x b $", both),
		sketch("^ a b $, ^ b", both),
		sketch("a $, b $", both).AddConditionalEdges(graph.Start, always("a"), "a", "b"),
		sketch("^ a $, ^ b $", parts{"a": writer, "b": does(increment, graph.Writes(count), graph.Deferred())}),
		sketch("^ a $, ^ b $", parts{"a": adder, "b": adder}),
	} {
		check(t, ran(compile(t, b).Invoke(t.Context(), nil)).err)
	}
}

func TestFaultyOptions(t *testing.T) {
	for name, c := range map[string]struct {
		option graph.Option
		kind   error
		text   string
	}{
		"step limit":     {graph.WithStepLimit(-1), graph.ErrInvalid, "at least 1"},
		"concurrency":    {graph.WithConcurrency(-1), graph.ErrInvalid, "negative"},
		"lease":          {graph.WithLease(time.Microsecond), graph.ErrInvalid, "10ms"},
		"middleware":     {graph.WithMiddleware(nil), graph.ErrInvalid, "nil"},
		"run middleware": {graph.WithRunMiddleware(nil), graph.ErrInvalid, "nil"},
		"observer":       {graph.WithObserver(nil), graph.ErrInvalid, "nil"},
		"check":          {graph.WithCheck(nil), graph.ErrInvalid, "nil"},
		"trace":          {graph.WithTrace(nil), graph.ErrInvalid, "nil"},
		"pause before":   {graph.WithPauseBefore("reviev"), graph.ErrUnknownNode, `did you mean "review"?`},
		"pause after":    {graph.WithPauseAfter("nowhere"), graph.ErrUnknownNode, `"nowhere"`},
	} {
		t.Run(name, func(t *testing.T) {
			b := sketch("^ review $", nil)
			_, err := b.Compile(c.option)
			onlyFault(t, err, c.kind, c.text)
			g := compile(t, b)
			onlyFault(t, ran(g.With(c.option).Invoke(t.Context(), nil)).err, c.kind, c.text)
			ran(g.Invoke(t.Context(), nil)).done(t, "review")
		})
	}
}

func TestUnstorableTypeIsAFaultOnlyWithAStore(t *testing.T) {
	type secret struct{ key string }
	live := state.Value[secret]("live")
	inner := sketch("^ a $", parts{"a": does(returns(live.Write(secret{"k"})))}, live)
	for _, b := range []*graph.Builder{inner, sketch("^ sub $", parts{"sub": nests(compile(t, inner))})} {
		check(t, ran(compile(t, b).Invoke(t.Context(), nil)).err)
		_, err := b.Compile(graph.WithCheckpointer(checkpoint.NewMemory()))
		onlyFault(t, err, graph.ErrUnstorable, `channel "live"`, "key is unexported")
	}
}

func TestCheckSeesShapeAndSettings(t *testing.T) {
	var seen graph.Topology
	sub := compile(t, sketch("^ x $", nil), graph.WithSetting("inner"))
	_, err := sketch("^ a sub $", parts{"a": marked(graph.Setting(1), graph.Reads()), "sub": nests(sub)}).
		Compile(graph.WithCheck(func(top graph.Topology) error { seen = top; return errBoom }), graph.WithSetting("outer"))
	onlyFault(t, err, errBoom)
	equal(t, [][]any{seen.Settings, seen.Nodes[0].Settings, seen.Nodes[1].Subgraph.Settings}, [][]any{{"outer"}, {1}, {"inner"}})
	equal(t, [][]string{seen.Nodes[0].Reads, seen.Nodes[0].Writes}, [][]string{{}, nil})
}

// A check runs beside the other faults, so it is shown graphs that are broken.
func TestCheckOnABrokenGraph(t *testing.T) {
	b := sketch("^ a $", parts{"a": marked(graph.OnError("nowhere", nil))}).AddJoin([]string{"a"}, "missing")
	_, err := b.Compile(graph.WithCheck(func(top graph.Topology) error {
		for _, e := range top.Edges {
			if e.To == graph.Start {
				t.Errorf("the topology has the edge %v, which nobody added", e)
			}
		}
		return nil
	}))
	wantError(t, err, graph.ErrUnknownNode, "nowhere", "missing")
}

func TestCompiledGraphIsApartFromItsBuilder(t *testing.T) {
	b := sketch("^ a $", nil)
	first := compile(t, b)
	second := compile(t, b.AddNode("b", says("b")).AddEdge("a", "b").AddEdge("b", graph.End))
	ran(first.Invoke(t.Context(), nil)).done(t, "a")
	ran(second.Invoke(t.Context(), nil)).done(t, "a b")
}

func TestDeclaredReadsAndWritesAreEnforced(t *testing.T) {
	run := func(options ...graph.NodeOption) outcome {
		return ran(compile(t, sketch("^ a $", parts{"a": does(increment, options...)})).Invoke(t.Context(), nil))
	}
	equal(t, count.Get(run(graph.Reads(count), graph.Writes(count)).done(t, "")), 1)
	run(graph.Reads()).failed(t, state.ErrUnknownChannel, `node "a"`, `"count"`, "graph.Reads")
	run(graph.Writes(total)).failed(t, state.ErrUnknownChannel, `node "a"`, `"count"`, "graph.Writes")

	shows := func(_ context.Context, s state.Snapshot) (state.Update, error) { return mark(s.String()), nil }
	ran(compile(t, sketch("^ a $", parts{"a": does(shows, graph.Reads(item))})).Invoke(t.Context(), nil)).done(t, "{item=0}")
}

func TestVeryLongChain(t *testing.T) {
	var chain strings.Builder
	for i := range 20_000 {
		fmt.Fprint(&chain, " n", i)
	}
	out, err := compile(t, sketch("^"+chain.String()+" z $, ^ z", nil)).Invoke(t.Context(), nil)
	check(t, err)
	equal(t, len(path.Get(out)), 20_001)
}
