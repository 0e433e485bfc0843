package runnertest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

var (
	trail   = state.Reduced("trail", reducer.Append[string]())
	confirm = hitl.NewQuestion[string, string]("confirm")
	webhook = runner.NewSignal[string]("webhook")

	errBroken = errors.New("the node is broken")
)

// chain runs nodes called a, b, c and so on, one after another.
func chain(name string, nodes ...graph.NodeFunc) *graph.Graph {
	b, last := graph.New(trail), graph.Start
	for i, node := range nodes {
		next := string(rune('a' + i))
		b.AddNode(next, node).AddEdge(last, next)
		last = next
	}
	return compile(b.AddEdge(last, graph.End), name)
}

// abreast runs nodes called a, b, c and so on, in one step.
func abreast(nodes ...graph.NodeFunc) *graph.Graph {
	b := graph.New(trail)
	for i, node := range nodes {
		name := string(rune('a' + i))
		b.AddNode(name, node).AddEdge(graph.Start, name).AddEdge(name, graph.End)
	}
	return compile(b, "g")
}

func compile(b *graph.Builder, name string) *graph.Graph {
	g, err := b.Compile(graph.WithName(name))
	if err != nil {
		panic(err)
	}
	return g
}

// mark adds its own name to the trail.
func mark(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	task, _ := graph.Current(ctx)
	return says(task.Node), nil
}

// ask adds its answer to the trail.
func ask(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	answer, err := confirm.Ask(ctx, "go on?")
	return says(answer), err
}

func askWithin(d time.Duration) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		reply, err := graph.Ask(ctx, graph.Question{Name: confirm.Name(), Prompt: []byte(`"go on?"`), Timeout: d})
		if reply.Expired {
			return says("expired"), err
		}
		return says("answered"), err
	}
}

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

// A latch is a node that waits until open is closed, or sent to.
type latch struct{ entered, cancelled, open chan struct{} }

func newLatch() latch {
	return latch{make(chan struct{}, 100), make(chan struct{}, 100), make(chan struct{})}
}

func (l latch) node(ctx context.Context, s state.Snapshot) (state.Update, error) {
	l.entered <- struct{}{}
	select {
	case <-l.open:
		return mark(ctx, s)
	case <-ctx.Done():
		l.cancelled <- struct{}{}
		return nil, ctx.Err()
	}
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
