package memory_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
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
	expect.NoError(t, err)
	_, err = g.Thread("t").Invoke(t.Context(), state.Update{seen.Write("")})
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		t.Fatalf("the node did not pause: %v", err)
	}
	meanwhile()
	final, err := g.Thread("t").Resume(t.Context(), goOn.Answer(paused.Interrupts[0].ID, true))
	expect.NoError(t, err)
	return seen.Get(final)
}

func increment(n int, _ bool) (int, error) { return n + 1, nil }

func contents(t *testing.T, c memory.Collection[int]) string {
	t.Helper()
	items, err := c.List(t.Context())
	expect.NoError(t, err)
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
		expect.NoError(t, store.Clear(ctx, "n"))
		var group errgroup.Group
		group.Go(func() error { return counts.Put(ctx, "put", 1) })
		group.Go(func() error { return counts.Delete(ctx, "deleted") })
		for range 5 {
			group.Go(func() error {
				_, err := counts.Update(ctx, "updated", increment)
				return err
			})
		}
		expect.NoError(t, group.Wait())
		_, err := goOn.Ask(ctx, "?")
		return "", err
	}, func() {
		expect.NoError(t, counts.Put(t.Context(), "put", 2))
		expect.NoError(t, counts.Put(t.Context(), "deleted", 3))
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
			expect.NoError(t, counts.Put(ctx, "n", 1))
		}
		before, err := counts.List(ctx)
		expect.NoError(t, err)
		_, err = goOn.Ask(ctx, "?")
		if err != nil {
			return "", err
		}
		after, err := counts.List(ctx)
		expect.NoError(t, err)
		return fmt.Sprint(len(before), len(after)), counts.Put(ctx, "n", 2)
	}, func() { expect.NoError(t, counts.Put(t.Context(), "other", 7)) })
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
	expect.NoError(t, graphtest.Crash(t.Context(), build, state.Update{seen.Write("")}))
}

// The node stores its default in another way. On the resume, the update would succeed.
func TestARefusedUpdateStaysRefusedOnAResume(t *testing.T) {
	counts := memory.Of[int](memory.New())
	errNew := errors.New("it is new")
	acrossAPause(t, func(ctx context.Context) (string, error) {
		_, err := counts.Update(ctx, "n", func(n int, found bool) (int, error) {
			if !found {
				return 0, errNew
			}
			return n + 1, nil
		})
		if errors.Is(err, errNew) {
			err = counts.Put(ctx, "n", 1)
		}
		expect.NoError(t, err)
		_, err = goOn.Ask(ctx, "?")
		return "", err
	}, func() {})
	expect.Equal(t, contents(t, counts), "map[n:1]")
}

// A flakyEmbedder fails so many times.
type flakyEmbedder struct{ failures int }

func (e *flakyEmbedder) Embed(_ context.Context, texts []string) ([][]float32, error) {
	e.failures--
	if e.failures >= 0 {
		return nil, errors.New("it is down")
	}
	return slices.Repeat([][]float32{{1}}, len(texts)), nil
}

func TestAWriteThatFailsAtFirstIsMadeOnce(t *testing.T) {
	type write func(context.Context) error
	persist := func(ctx context.Context, add write) error {
		if add(ctx) == nil {
			return nil
		}
		return add(ctx)
	}
	attempts := 0
	for name, body := range map[string]func(context.Context, write) error{
		"by the node's own loop": persist,
		"by a Retry":             func(ctx context.Context, add write) error { return add(ctx) },
		"by a Retry, after another write": func(ctx context.Context, add write) error {
			return errors.Join(add(ctx), memory.Of[int](memory.New()).Put(ctx, "k", 1))
		},
		"by a Retry, under another error": func(ctx context.Context, add write) error {
			if add(ctx) != nil {
				return errors.New("not saved")
			}
			return nil
		},
		"by a loop, before a failure of another kind": func(ctx context.Context, add write) error {
			expect.NoError(t, persist(ctx, add))
			attempts++
			if attempts == 1 {
				return errors.New("the model is busy")
			}
			return nil
		},
		"by trying a Once again": func(ctx context.Context, add write) error {
			return persist(ctx, func(ctx context.Context) error {
				_, err := graph.Once(ctx, "add", func(ctx context.Context) (bool, error) { return true, add(ctx) })
				return err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			notes := memory.Of[string](memory.New(memory.WithEmbedder("m", &flakyEmbedder{failures: 1})))
			add := func(ctx context.Context) error {
				_, err := notes.Update(ctx, "k", func(text string, _ bool) (string, error) { return text + "x", nil })
				return err
			}
			node := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
				err := body(ctx, add)
				if err == nil {
					_, err = goOn.Ask(ctx, "?")
				}
				return nil, err
			}
			store := checkpoint.NewMemory()
			thread := func() *graph.Thread {
				g, err := graph.New(seen).AddNode("node", node, graph.Retry(graph.RetryPolicy{Attempts: 2, Delay: 1})).
					AddEdge(graph.Start, "node").AddEdge("node", graph.End).Compile(graph.WithCheckpointer(store))
				expect.NoError(t, err)
				return g.Thread("t")
			}
			_, err := thread().Invoke(t.Context(), nil)
			paused := expect.ErrorAs[*graph.Paused](t, err)
			_, err = thread().Resume(t.Context(), goOn.Answer(paused.Interrupts[0].ID, true))
			expect.NoError(t, err)
			item, err := notes.Get(t.Context(), "k")
			expect.NoError(t, err)
			expect.Equal(t, item.Value, "x")
		})
	}
}
