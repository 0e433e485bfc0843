package durability

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// pausedInFormat1 returns a store whose thread waits in subgraph "sign" of subgraph
// "review", with one of two questions answered.
func pausedInFormat1(t *testing.T) (checkpoint.Store, fixture) {
	var fixtures []fixture
	data, err := os.ReadFile(filepath.Join("testdata", "v1", fixtureDump))
	must(t, err)
	must(t, json.Unmarshal(data, &fixtures))
	f := fixtures[slices.IndexFunc(fixtures, func(f fixture) bool { return f.ID == "half answered" })]
	return f.image().load(t, checkpoint.NewMemory()), f
}

func TestFormat1SubgraphCanBeRead(t *testing.T) {
	store, f := pausedInFormat1(t)
	sign := quiet().thread(t, store, f.ID).In("review", "sign")
	s, err := sign.State(t.Context())
	must(t, err)
	same(t, "interrupts", f.Reading.Interrupts[0].ID, s.Interrupts[0].ID)
	same(t, "next", []string{"stamp"}, s.Next)
	same(t, "what it has done", true, slices.Contains(trail.Get(s.Values), "#ink.0.0#"))
	_, err = sign.Values(t.Context(), 0)
	wantError(t, err, checkpoint.ErrNotFound, "resumed or edited")
	same(t, "the thread", f.image(), dump(t, store, f.ID))
}

func TestFormat1SubgraphCanBeChanged(t *testing.T) {
	for _, inside := range [][]string{nil, {"review"}, {"review", "sign"}} {
		store, f := pausedInFormat1(t)
		w := newWitness(t)
		w.inspect(f.image())
		thread := func() *graph.Thread { return job{say: w.say}.thread(t, store, f.ID) }
		must(t, thread().In(inside...).Edit(t.Context(), state.Update{total.Write(7)}))
		_, err := thread().Resume(t.Context())
		same(t, "interrupts", f.Reading.Interrupts[0].ID, wantPause(t, err)[0].ID)
		same(t, "the first step", []string{"ink"}, history(t, &thread().In("review", "sign").StoredThread)[1].Ran)
		out, err := finish(t.Context(), thread, 2)
		must(t, err)
		same(t, "the final state", cleanRun(t, 2).Apply(state.Update{total.Write(7)}), out)
	}
}

func TestFormat1SubgraphCanBeForkedOnceItHasBeenResumed(t *testing.T) {
	store, f := pausedInFormat1(t)
	thread := func() *graph.Thread { return quiet().thread(t, store, f.ID) }
	_, err := thread().Resume(t.Context())
	wantPause(t, err)
	must(t, thread().In("review", "sign").Fork(t.Context(), 1))
	_, err = thread().Prune(t.Context(), graph.Retention{Count: 1})
	must(t, err)
	out, err := finish(t.Context(), thread, 2)
	must(t, err)
	same(t, "the final state", cleanRun(t, 2), out)
}

// The run was given a cap of 3 calls through With, and has made one.
func TestCapOfAFormat1RunHoldsUntilItIsReplacedOrCleared(t *testing.T) {
	var f fixture
	data, err := os.ReadFile(filepath.Join("testdata", "capped-v1.json"))
	must(t, err)
	must(t, json.Unmarshal(data, &f))
	b := graph.New(round).AddEdge(graph.Start, "pay").
		AddNode("pay", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			_, err := budget.Spend(ctx, budget.Amounts{budget.Calls: 1})
			return state.Update{round.Write(round.Get(s) + 1)}, err
		}).
		AddConditionalEdges("pay", func(s state.Snapshot) string {
			if round.Get(s) < 50 {
				return "pay"
			}
			return graph.End
		}, "pay", graph.End)
	higher, cleared := budget.WithCaps(budget.Amounts{budget.Calls: 5}), budget.WithoutCaps(budget.Calls)
	type resume struct {
		option graph.Option
		calls  int
	}
	for _, resumes := range [][]resume{{{nil, 3}, {nil, 3}, {higher, 5}, {nil, 5}, {cleared, 50}}, {{cleared, 50}}} {
		store := f.image().load(t, checkpoint.NewMemory())
		for _, r := range resumes {
			out, err := compile(t, b, store).Thread(f.ID).With(r.option).Resume(t.Context())
			same(t, "calls", r.calls, round.Get(out))
			same(t, "whether it stopped at a cap", r.calls < 50, errors.Is(err, budget.ErrExhausted))
		}
	}
}
