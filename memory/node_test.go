package memory_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/state"
)

var (
	seen = state.Value[string]("seen")
	goOn = hitl.NewQuestion[string, bool]("go on")
)

func oneNode(body func(context.Context) (string, error), opts ...graph.Option) (*graph.Graph, error) {
	return graph.New(seen).
		AddNode("node", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			text, err := body(ctx)
			return state.Update{seen.Write(text)}, err
		}).
		AddEdge(graph.Start, "node").
		AddEdge("node", graph.End).
		Compile(opts...)
}

// acrossAPause runs a node that asks once, calls meanwhile, and resumes it.
func acrossAPause(t *testing.T, body func(context.Context) (string, error), meanwhile func()) string {
	t.Helper()
	g, err := oneNode(body, graph.WithCheckpointer(checkpoint.NewMemory()))
	check(t, err)
	_, err = g.Thread("t").Invoke(t.Context(), state.Update{seen.Write("")})
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		t.Fatalf("the node did not pause: %v", err)
	}
	meanwhile()
	final, err := g.Thread("t").Resume(t.Context(), goOn.Answer(paused.Interrupts[0].ID, true))
	check(t, err)
	return seen.Get(final)
}

func increment(n int, _ bool) (int, error) { return n + 1, nil }

func contents(t *testing.T, c memory.Collection[int]) string {
	t.Helper()
	items, err := c.List(t.Context())
	check(t, err)
	values := map[string]int{}
	for _, item := range items {
		values[item.Key] = item.Value
	}
	return fmt.Sprint(values)
}

func TestAResumeRepeatsNoWrite(t *testing.T) {
	store := memory.New()
	counts := memory.Of[int](store, "n")
	acrossAPause(t, func(ctx context.Context) (string, error) {
		check(t, store.Clear(ctx, "n"))
		var group errgroup.Group
		group.Go(func() error { return counts.Put(ctx, "put", 1) })
		group.Go(func() error { return counts.Delete(ctx, "deleted") })
		for range 5 {
			group.Go(func() error {
				_, err := counts.Update(ctx, "updated", increment)
				return err
			})
		}
		check(t, group.Wait())
		_, err := goOn.Ask(ctx, "?")
		return "", err
	}, func() {
		check(t, counts.Put(t.Context(), "put", 2))
		check(t, counts.Put(t.Context(), "deleted", 3))
	})
	got := contents(t, counts)
	if got != "map[deleted:3 put:2 updated:5]" {
		t.Errorf("the memory holds %s", got)
	}
}

// If the second attempt saw the first one's default, it would skip that put, and
// its next would be taken for done.
func TestAResumeTakesTheSamePath(t *testing.T) {
	counts := memory.Of[int](memory.New())
	got := acrossAPause(t, func(ctx context.Context) (string, error) {
		_, err := counts.Get(ctx, "n")
		if errors.Is(err, memory.ErrNotFound) {
			check(t, counts.Put(ctx, "n", 1))
		}
		before, err := counts.List(ctx)
		check(t, err)
		_, err = goOn.Ask(ctx, "?")
		if err != nil {
			return "", err
		}
		after, err := counts.List(ctx)
		check(t, err)
		return fmt.Sprint(len(before), len(after)), counts.Put(ctx, "n", 2)
	}, func() { check(t, counts.Put(t.Context(), "other", 7)) })
	if got != "1 2" || contents(t, counts) != "map[n:2 other:7]" {
		t.Errorf("the node counted %s items, and the memory holds %s", got, contents(t, counts))
	}
}

func TestAnUpdateIsMadeOnceWhereverTheProcessDies(t *testing.T) {
	store := memory.New()
	build := func() (*graph.Graph, error) {
		return oneNode(func(ctx context.Context) (string, error) {
			run, err := graph.Once(ctx, "run", func(context.Context) (string, error) { return rand.Text(), nil })
			if err != nil {
				return "", err
			}
			n, err := memory.Of[int](store, run).Update(ctx, "n", increment)
			return fmt.Sprint(n), err
		})
	}
	check(t, graphtest.Crash(t.Context(), build, state.Update{seen.Write("")}))
}
