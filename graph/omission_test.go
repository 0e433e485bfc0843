package graph_test

import (
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// Only the subgraphs in these tests have the channel stray, unless one says otherwise.
var (
	writesStray = does(returns(stray.Write(7)), graph.Writes(stray))
	readsStray  = does(returns(), graph.Reads(stray), graph.Writes())
)

func TestCompileFindsAChannelLostBetweenSubgraphs(t *testing.T) {
	writer := compile(t, sketch("^ a b $", parts{"a": writesStray}, stray))
	reader := compile(t, sketch("^ a $", parts{"a": readsStray}, stray))
	around := compile(t, sketch("^ s $", parts{"s": nests(writer)}, stray))
	for _, first := range []*graph.Graph{writer, around} {
		both := parts{"w": nests(first), "r": nests(reader)}
		_, err := sketch("^ w a r $", both).Compile()
		wantError(t, err, state.ErrUnknownChannel, `subgraph "r" reads channel "stray"`, `"w"`)
		compile(t, sketch("^ w a r $", both, stray))
	}
}

func TestAGraphWithPortsLosesNoOutputAtAnyDepth(t *testing.T) {
	writer := compile(t, sketch("^ a b $", parts{"a": marked(graph.Writes(path)), "b": writesStray}, stray))
	_, err := sketch("^ s $", parts{"s": nests(writer)}).Outputs(path).Compile()
	wantError(t, err, state.ErrUnknownChannel, `subgraph "s"`, `"stray" would be dropped`)

	undeclared := compile(t, sketch("^ a $", parts{"a": does(returns(stray.Write(7)))}, stray))
	middle := sketch("^ inner $", parts{"inner": nests(undeclared)})
	outer := func() *graph.Builder {
		return sketch("^ middle $", parts{"middle": nests(compile(t, middle))}, stray).Inputs(count)
	}
	_, err = outer().Compile()
	wantError(t, err, state.ErrUnknownChannel, `"middle"`, `"inner"`, `"stray" would be dropped`)
	middle.Outputs(path)
	compile(t, outer())
}

func TestAPrivateChannelIsNoOmission(t *testing.T) {
	sub := func(shape string, nodes parts) *graph.Graph { return compile(t, sketch(shape, nodes, stray)) }
	writer, reader := sub("^ a $", parts{"a": writesStray}), sub("^ a $", parts{"a": readsStray})
	scratch := sub("^ a b $", parts{"a": writesStray, "b": readsStray})
	for name, b := range map[string]*graph.Builder{
		"an output that nobody wants":   sketch("^ w $", parts{"w": nests(writer)}),
		"the same output twice":         sketch("^ w v $", parts{"w": nests(writer), "v": nests(writer)}),
		"the reader comes first":        sketch("^ r w $", parts{"w": nests(writer), "r": nests(reader)}),
		"each has its own scratch":      sketch("^ w r $", parts{"w": nests(scratch), "r": nests(scratch)}).Outputs(path),
		"the writer's own scratch":      sketch("^ w r $", parts{"w": nests(scratch), "r": nests(reader)}),
		"the reader may write it":       sketch("^ w r $", parts{"w": nests(writer), "r": nests(sub("^ a b $", parts{"b": readsStray}))}),
		"a Send may supply it":          sketch("^ w, r $", parts{"w": nests(writer), "r": nests(reader)}).AddFanOut("w", sends("r", 1), "r"),
		"a later node may read it":      sketch("^ w $", parts{"w": nests(sub("^ a b $", parts{"a": writesStray}))}).Outputs(path),
		"another branch may read it":    sketch("^ w $", parts{"w": nests(sub("^ a $, ^ b c $", parts{"a": writesStray, "b": readsStray, "c": readsStray}))}).Outputs(path),
		"a graph between them hides it": sketch("^ m $", parts{"m": nests(compile(t, sketch("^ w $", parts{"w": nests(writer)})))}, stray),
	} {
		_, err := b.Compile()
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
