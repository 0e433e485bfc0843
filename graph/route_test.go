package graph_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func TestRoutesCanBeComparedAndPrinted(t *testing.T) {
	routes := sends("w", 2)(state.NewSnapshot())
	equal(t, routes, []graph.Route{graph.Send("w", item.Write(0)), graph.Send("w", item.Write(1))})
	equal(t, []bool{cmp.Equal(routes[0], routes[1]), cmp.Equal(graph.Goto("w"), graph.Send("w"))}, []bool{false, false})
	equal(t, routes[0].Node(), "w")

	update := state.Update{count.Write(1), graph.Goto("a"), routes[1]}
	equal(t, update.String(), `[count=1 Goto("a") Send("w", [item=1])]`)
	data, err := json.Marshal(update)
	check(t, err)
	equal(t, string(data), `[{"channel":"count","value":1},{"goto":"a"},{"send":"w","writes":[{"channel":"item","value":1}]}]`)
	equal(t, state.NewSnapshot(update...), state.NewSnapshot(count.Write(1)))
}

func TestRouterWithManyTargets(t *testing.T) {
	var chains string
	var targets []string
	for i := range 20 {
		chains, targets = chains+fmt.Sprint(i, " $,"), append(targets, fmt.Sprint(i))
	}
	g := compile(t, sketch(chains, nil).AddConditionalEdges(graph.Start, func(s state.Snapshot) string { return fmt.Sprint(item.Get(s)) }, targets...))
	ran(g.Invoke(t.Context(), state.Update{item.Write(13)})).done(t, "13")
	ran(g.Invoke(t.Context(), state.Update{item.Write(20)})).failed(t, graph.ErrUnknownNode, `"20"`, "and 10 more")
}

func TestJoinToEndOutlastsAPause(t *testing.T) {
	b := sketch("^ a, ^ x", parts{"b": {}, "x": does(asks("q"))}).AddJoin([]string{"a", "b"}, graph.End).
		AddConditionalEdges("x", until(1, "b"), "b", graph.End)
	for start, want := range []error{nil, graph.ErrIncompleteJoin} {
		open := reopener(t, b, graph.WithPauseBefore("b"))
		p := ran(open().Invoke(t.Context(), state.Update{count.Write(start)})).paused(t, "q")
		check(t, open().Answer(t.Context(), reply(p, 0, "x")))
		_, _ = open().Resume(t.Context())
		ran(open().Resume(t.Context())).failed(t, want)
	}
}

func TestSendToAPrivateChannelOutlastsAPause(t *testing.T) {
	topic := state.Value[string]("topic")
	sub := compile(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return asks(topic.Get(s))(ctx, s)
	})}, topic))
	open := reopener(t, sketch("^ ask $, ^ send, sub $", parts{
		"ask": does(asks("first")), "sub": nests(sub), "send": does(returns(graph.Send("sub", topic.Write("tea"))), graph.Targets("sub")),
	}))
	p := ran(open().Invoke(t.Context(), nil)).paused(t, "first")
	p = ran(open().Resume(t.Context(), reply(p, 0, "1"))).paused(t, "tea")
	ran(open().Resume(t.Context(), reply(p, 0, "2"))).done(t, "first=1 tea=2")
}
