// Package samples builds the graphs that the protocol's acceptance suite expects, as
// testdata/protocol/GRAPHS.md describes them.
package samples

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// Graphs compiles all of them.
func Graphs() ([]*graph.Graph, error) {
	inner, err := innerOfNested().Compile()
	if err != nil {
		return nil, err
	}
	builders := map[string]*graph.Builder{
		"counter": counter(), "chat": chat(), "slow": slow(), "question": question(),
		"approval": approval(), "nested": nested(inner), "failing": failing(),
	}
	var graphs []*graph.Graph
	for name, b := range builders {
		g, err := b.Compile(graph.WithName(name))
		if err != nil {
			return nil, err
		}
		graphs = append(graphs, g)
	}
	return graphs, nil
}

var (
	count    = state.Value[int]("count")
	log      = state.Reduced("log", reducer.Append[string]())
	millis   = state.Value[int]("ms")
	both     = state.Value[bool]("both")
	name     = state.Value[string]("name")
	city     = state.Value[string]("city")
	greeting = state.Value[string]("greeting")
	text     = state.Value[string]("text")
	ask      = state.Value[bool]("ask")
	fail     = state.Value[bool]("fail")
)

type prompt struct {
	Question string `json:"question"`
}

var asking = hitl.NewQuestion[prompt, string]("question")

// open begins a graph whose channels clients may all write and see.
func open(channels ...state.AnyChannel) *graph.Builder {
	return graph.New(channels...).Inputs(channels...).Outputs(channels...)
}

// line joins nodes, in order, from Start to End.
func line(b *graph.Builder, nodes ...string) *graph.Builder {
	from := graph.Start
	for _, node := range nodes {
		b.AddEdge(from, node)
		from = node
	}
	return b.AddEdge(from, graph.End)
}

func note(node string) state.Write { return log.Write([]string{node}) }

func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func counter() *graph.Builder {
	b := open(count, log)
	b.AddNode("inc", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		graph.Emit(ctx, map[string]int{"saw": count.Get(s)})
		return state.Update{count.Write(count.Get(s) + 1), note("inc")}, nil
	})
	b.AddNode("double", func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{count.Write(count.Get(s) * 2), note("double")}, nil
	})
	return line(b, "inc", "double")
}

func slow() *graph.Builder {
	b := open(millis, log)
	nodes := []string{"one", "two", "three"}
	for _, node := range nodes {
		b.AddNode(node, func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			graph.Emit(ctx, map[string]string{"started": node})
			return state.Update{note(node)}, wait(ctx, time.Duration(millis.Get(s))*time.Millisecond)
		})
	}
	return line(b, nodes...)
}

func question() *graph.Builder {
	b := open(both, name, city, greeting)
	for _, answer := range []state.Channel[string]{name, city} {
		node := "ask_" + answer.Name()
		b.AddNode(node, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			given, err := asking.Ask(ctx, prompt{answer.Name() + "?"})
			return state.Update{answer.Write(given)}, err
		})
		b.AddEdge(node, "greet")
	}
	b.AddNode("greet", func(_ context.Context, s state.Snapshot) (state.Update, error) {
		hello := "Hello, " + name.Get(s)
		if city.Get(s) != "" {
			hello += " of " + city.Get(s)
		}
		return state.Update{greeting.Write(hello)}, nil
	})
	b.AddFanOut(graph.Start, func(s state.Snapshot) []graph.Route {
		if both.Get(s) {
			return []graph.Route{graph.Goto("ask_name"), graph.Goto("ask_city")}
		}
		return []graph.Route{graph.Goto("ask_name")}
	}, "ask_name", "ask_city")
	return b.AddEdge("greet", graph.End)
}

func innerOfNested() *graph.Builder {
	b := graph.New(text, ask)
	b.AddNode("upper", func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{text.Write(strings.ToUpper(text.Get(s)))}, nil
	})
	b.AddNode("mark", func(ctx context.Context, s state.Snapshot) (_ state.Update, err error) {
		mark := "!"
		if ask.Get(s) {
			mark, err = asking.Ask(ctx, prompt{"mark?"})
		}
		return state.Update{text.Write(text.Get(s) + mark)}, err
	})
	return line(b, "upper", "mark")
}

func nested(inner *graph.Graph) *graph.Builder {
	b := open(text, ask).AddSubgraph("inner", inner)
	b.AddNode("wrap", func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return state.Update{text.Write("[" + text.Get(s) + "]")}, nil
	})
	return line(b, "inner", "wrap")
}

func failing() *graph.Builder {
	b := open(fail, log)
	b.AddNode("first", func(context.Context, state.Snapshot) (state.Update, error) {
		return state.Update{note("first")}, nil
	})
	b.AddNode("boom", func(_ context.Context, s state.Snapshot) (state.Update, error) {
		if fail.Get(s) {
			return nil, errors.New("kaboom")
		}
		return state.Update{note("boom")}, nil
	})
	return line(b, "first", "boom")
}
