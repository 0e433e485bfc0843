package runnertest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/toy"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// Nearly every check uses these, so they go by short names.
var (
	trail, confirm       = toy.Trail, toy.Confirm
	says, chain          = toy.Says, toy.Chain
	mark, ask, askWithin = toy.Mark, toy.Ask, toy.AskWithin
)

var (
	webhook = runner.NewSignal[string]("webhook")

	errBroken = errors.New("the node is broken")
)

// abreast runs nodes called a, b, c and so on, in one step.
func abreast(nodes ...graph.NodeFunc) *graph.Graph {
	b := graph.New(trail)
	for i, node := range nodes {
		name := string(rune('a' + i))
		b.AddNode(name, node).AddEdge(graph.Start, name).AddEdge(name, graph.End)
	}
	return compile(b, "g")
}

func compile(b *graph.Builder, name string) *graph.Graph { return toy.Compile(b, graph.WithName(name)) }

func sleep(d time.Duration) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		return says("woke"), runner.Sleep(ctx, "nap", d)
	}
}

// listen adds the webhook's value to the trail.
func listen(timeout time.Duration) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		value, err := webhook.Wait(ctx, timeout)
		if errors.Is(err, graph.ErrExpired) {
			return says("no webhook"), nil
		}
		return says(value), err
	}
}

func fail(context.Context, state.Snapshot) (state.Update, error) { return nil, errBroken }

// on runs node if the trail ends in word, and mark if not. So each input chooses
// what its run does.
func on(word string, node graph.NodeFunc) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		words := trail.View(s)
		if len(words) > 0 && words[len(words)-1] == word {
			return node(ctx, s)
		}
		return mark(ctx, s)
	}
}

// A latch is a [toy.Latch].
type latch struct {
	entered, cancelled, open chan struct{}
	node                     graph.NodeFunc
}

func newLatch() latch {
	l := toy.NewLatch()
	return latch{l.Entered, l.Cancelled, l.Open, l.Node}
}

func count(words []string, word string) int {
	others := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return w == word })
	return len(words) - len(others)
}

// pause waits briefly, and reports whether the signal has come.
func pause(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-time.After(20 * time.Millisecond):
		return false
	}
}
