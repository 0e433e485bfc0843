// Package toy has the small nodes and graphs with which hosts of runs are tested.
// Each node adds a word to the [Trail], so the trail tells what ran.
package toy

import (
	"context"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

var (
	// Trail has the words of the input and the nodes, in order.
	Trail = state.Reduced("trail", reducer.Append[string]())
	// Text is a channel with no reducer, which no node here touches.
	Text = state.Value[string]("text")
	// Confirm is the question of [Ask] and [AskWithin].
	Confirm = hitl.NewQuestion[string, string]("confirm")
)

// Says returns the update that adds words to the trail.
func Says(words ...string) state.Update { return state.Update{Trail.Write(words)} }

// Mark is a node that adds its own name.
func Mark(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	task, _ := graph.Current(ctx)
	return Says(task.Node), nil
}

// Ask is a node that adds the answer to its question.
func Ask(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	answer, err := Confirm.Ask(ctx, "go on?")
	return Says(answer), err
}

// AskWithin returns a node whose question has a deadline. It adds "answered" or "expired".
func AskWithin(d time.Duration) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		reply, err := graph.Ask(ctx, graph.Question{Name: Confirm.Name(), Prompt: []byte(`"go on?"`), Timeout: d})
		if reply.Expired {
			return Says("expired"), err
		}
		return Says("answered"), err
	}
}

// A Latch holds its node until Open is closed, or sent to. The other two channels get
// a value each time that the node is entered or cancelled.
type Latch struct{ Entered, Cancelled, Open chan struct{} }

// NewLatch returns a latch that is shut.
func NewLatch() Latch {
	return Latch{make(chan struct{}, 100), make(chan struct{}, 100), make(chan struct{})}
}

// Node waits for the latch, and then does as [Mark].
func (l Latch) Node(ctx context.Context, s state.Snapshot) (state.Update, error) {
	l.Entered <- struct{}{}
	select {
	case <-l.Open:
		return Mark(ctx, s)
	case <-ctx.Done():
		l.Cancelled <- struct{}{}
		return nil, ctx.Err()
	}
}

// Chain runs nodes called a, b, c and so on, one after another.
func Chain(name string, nodes ...graph.NodeFunc) *graph.Graph {
	b, last := graph.New(Trail, Text), graph.Start
	for i, node := range nodes {
		next := string(rune('a' + i))
		b.AddNode(next, node).AddEdge(last, next)
		last = next
	}
	return Compile(b.AddEdge(last, graph.End), graph.WithName(name))
}

// Compile panics if the graph has a fault. It needs no test, so a worker process can use it.
func Compile(b *graph.Builder, options ...graph.Option) *graph.Graph {
	g, err := b.Compile(options...)
	if err != nil {
		panic(err)
	}
	return g
}
