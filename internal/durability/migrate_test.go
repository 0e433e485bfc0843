package durability

import (
	"context"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func asking(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	_, err := rate.Ask(ctx, 0)
	return nil, err
}

// holding is a graph with one more channel, which pauses at a question.
func holding(t *testing.T, store checkpoint.Store, c state.AnyChannel, options ...graph.Option) *graph.Thread {
	return compile(t, chain(graph.New(rounds, c).AddNode("ask", asking), "ask"), store, options...).Thread("t")
}

func TestChangedFields(t *testing.T) {
	type (
		before  struct{ Name string }
		wider   struct{ Name, Town string }
		renamed struct{ Title string }
	)
	store, old := checkpoint.NewMemory(), state.Value[[]before]("people")
	_, err := holding(t, store, old).Invoke(t.Context(), state.Update{old.Write([]before{{"a"}})})
	wantPause(t, err)
	_, err = holding(t, store, state.Value[[]renamed]("people")).Resume(t.Context())
	wantError(t, err, graph.ErrGraphChanged, `"people"`)

	current := state.Value[[]wider]("people")
	must(t, holding(t, store, current).Edit(t.Context(), state.Update{current.Write([]wider{{"a", ""}, {"b", "x"}})}))
	_, err = holding(t, store, old).Resume(t.Context()) // going back would lose the town
	wantError(t, err, graph.ErrGraphChanged, `"people"`)
	out, err := finish(t.Context(), always(holding(t, store, current)), 0)
	must(t, err)
	same(t, "people", []wider{{"a", ""}, {"b", "x"}}, current.Get(out))
}

func TestMigrationAppliesOnceAndToThePast(t *testing.T) {
	store, euros, cents := checkpoint.NewMemory(), state.Value[float64]("price"), state.Value[int]("price")
	_, err := holding(t, store, euros).Invoke(t.Context(), state.Update{euros.Write(2)})
	wantPause(t, err)
	next := func() *graph.Thread {
		return holding(t, store, cents, graph.WithMigratedChannel("price", cents, func(e float64) (int, error) { return int(e * 100), nil }))
	}
	_, err = finish(t.Context(), next, 0)
	must(t, err)
	got, err := holding(t, store, cents).State(t.Context()) // it needs the migration no more
	must(t, err)
	past, err := next().StateAt(t.Context(), 1)
	must(t, err)
	must(t, next().Fork(t.Context(), 1))
	forked, err := finish(t.Context(), next, 0)
	must(t, err)
	same(t, "now, then and on a fork", []int{200, 200, 200}, []int{cents.Get(got.Values), cents.Get(past), cents.Get(forked)})
}

// Old and new values could not be told apart, so the conversion would never run.
func TestMigrationThatKeepsNameAndTypeIsRefused(t *testing.T) {
	price := state.Value[int]("price")
	_, err := chain(graph.New(price).AddNode("ask", asking), "ask").
		Compile(graph.WithMigratedChannel("price", price, func(euros int) (int, error) { return 100 * euros, nil }))
	wantError(t, err, graph.ErrInvalid, `"price"`)
}

func TestDroppedTaskTakesItsQuestionWithIt(t *testing.T) {
	store := checkpoint.NewMemory()
	_, err := compile(t, chain(chain(graph.New().AddNode("gone", asking).AddNode("kept", asking), "gone"), "kept"), store).Thread("t").Invoke(t.Context(), nil)
	asked := wantPause(t, err)
	thread := compile(t, chain(graph.New().AddNode("kept", asking), "kept"), store, graph.WithRenamedNode("gone", graph.End)).Thread("t")
	_, err = thread.Resume(t.Context())
	same(t, "questions", asked[1:], wantPause(t, err))
}

func TestChangedSubgraphNode(t *testing.T) {
	inner := compile(t, chain(graph.New(trail).AddNode("first", writes(trail.Write([]string{"first"}))).AddNode("ask", asking), "first", "ask"), nil)
	store := checkpoint.NewMemory()
	as := func(name string, options ...graph.Option) *graph.Thread {
		return compile(t, chain(graph.New(trail).AddSubgraph(name, inner), name), store, options...).Thread("t")
	}
	_, err := as("work").Invoke(t.Context(), nil)
	answer := answerTo(wantPause(t, err)[0])
	_, err = compile(t, oneNode(writes()), store).Thread("t").Resume(t.Context())
	wantError(t, err, graph.ErrGraphChanged, `"work"`, "subgraph")
	_, err = as("task").Resume(t.Context())
	wantError(t, err, graph.ErrGraphChanged, `"work"`)
	out, err := as("task", graph.WithRenamedNode("work", "task")).Resume(t.Context(), answer)
	must(t, err)
	same(t, "trail", []string{"first"}, trail.Get(out))
}

func TestOuterMigrationCoversASharedChannelInASubgraph(t *testing.T) {
	store, old, current := checkpoint.NewMemory(), state.Value[int]("n"), state.Value[[]int]("n")
	build := func(c state.AnyChannel, w state.Write, options ...graph.Option) *graph.Thread {
		inner := compile(t, chain(graph.New(c).AddNode("set", writes(w)).AddNode("ask", asking), "set", "ask"), nil)
		return compile(t, chain(graph.New(c).AddSubgraph("inner", inner), "inner"), store, options...).Thread("t")
	}
	_, err := build(old, old.Write(4)).Invoke(t.Context(), nil)
	wantPause(t, err)
	out, err := finish(t.Context(), always(build(current, current.Write(nil),
		graph.WithMigratedChannel("n", current, func(n int) ([]int, error) { return []int{n}, nil }))), 0)
	must(t, err)
	same(t, "n", []int{4}, current.Get(out))
}

func TestAbandoningARunThatNoLongerFits(t *testing.T) {
	store := checkpoint.NewMemory()
	_, err := holding(t, store, trail).Invoke(t.Context(), state.Update{trail.Write([]string{"old"})})
	wantPause(t, err)
	out, err := compile(t, oneNode(writes(trail.Write([]string{"new"}))), store, graph.WithAbandon()).Thread("t").Invoke(t.Context(), nil)
	must(t, err)
	same(t, "trail", []string{"old", "new"}, trail.Get(out))
}

func TestOnceRecordOfAnotherTypeIsRefused(t *testing.T) {
	type (
		before struct{ Ticket string }
		after  struct{ Booking string }
	)
	store := checkpoint.NewMemory()
	_, err := compile(t, oneNode(onceThenAsk(before{"a"})), store).Thread("t").Invoke(t.Context(), nil)
	answer := answerTo(wantPause(t, err)[0])
	_, err = compile(t, oneNode(onceThenAsk(after{"a"})), store).Thread("t").Resume(t.Context(), answer)
	wantError(t, err, graph.ErrGraphChanged, `"book"`)
}

func onceThenAsk[T any](value T) graph.NodeFunc {
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if _, err := graph.Once(ctx, "book", func(context.Context) (T, error) { return value, nil }); err != nil {
			return nil, err
		}
		return asking(ctx, s)
	}
}
