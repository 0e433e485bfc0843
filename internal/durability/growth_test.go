package durability

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

type message struct{ ID, Text string }

var (
	messages = state.Reduced("messages", reducer.Upsert(func(m message) string { return m.ID }))
	prose    = state.Reduced("prose", reducer.Concat())
	notes    = state.Reduced("notes", reducer.Merge[int, string]())
	copied   = state.Value[[]string]("copied")
)

// looping runs step until round reaches rounds.
func looping(step func(n int, s state.Snapshot) state.Write, more ...state.AnyChannel) *graph.Builder {
	return graph.New(append(more, round, rounds, trail, messages, prose, notes, copied, draft)...).
		AddNode("step", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{round.Write(round.Get(s) + 1), step(round.Get(s), s)}, nil
		}).
		AddEdge(graph.Start, "step").
		AddConditionalEdges("step", func(s state.Snapshot) string {
			if round.Get(s) < rounds.Get(s) {
				return "step"
			}
			return graph.End
		}, "step", graph.End)
}

func kibibyte(n int) string { return fmt.Sprintf("%08d", n) + strings.Repeat("x", 1016) }

func TestPitfallGrowthStoresWhatChanged(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name  string
		steps int
		step  func(int, state.Snapshot) state.Write
	}{
		{"append", 5000, func(n int, _ state.Snapshot) state.Write { return trail.Write([]string{kibibyte(n)}) }},
		{"upsert", 1000, func(n int, _ state.Snapshot) state.Write {
			return messages.Write([]message{{fmt.Sprint(n), kibibyte(n)}})
		}},
		{"concat", 1000, func(n int, _ state.Snapshot) state.Write { return prose.Write(kibibyte(n)) }},
		{"merge", 1000, func(n int, _ state.Snapshot) state.Write { return notes.Write(map[int]string{n: kibibyte(n)}) }},
		{"no reducer", 1000, func(n int, s state.Snapshot) state.Write { return copied.Write(append(copied.Get(s), kibibyte(n))) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			store := checkpoint.NewMemory()
			var want state.Snapshot
			for part := 1; part <= 4; part++ { // each in a new process
				var err error
				want, err = compile(t, looping(c.step), store, graph.WithStepLimit(c.steps)).Thread("t").Invoke(t.Context(), state.Update{rounds.Write(c.steps * part / 4)})
				must(t, err)
			}
			ratio := float64(dump(t, store, "t").size()) / float64(c.steps<<10)
			if t.Logf("%.2f times the payload", ratio); ratio > 1.5 || round.Get(want) != c.steps {
				t.Errorf("%d steps stored %.2f times their payload", round.Get(want), ratio)
			}
			got, err := compile(t, looping(c.step), store).Thread("t").State(t.Context())
			if must(t, err); !got.Values.Equal(want) {
				t.Error("the state did not come back")
			}
		})
	}
}

func TestPitfallGrowthLoadIsBounded(t *testing.T) {
	for name, step := range map[string]func(int, state.Snapshot) state.Write{
		"counter":  func(int, state.Snapshot) state.Write { return nil },
		"replaced": func(n int, _ state.Snapshot) state.Write { return draft.Write(kibibyte(n)) },
		"window": func(n int, s state.Snapshot) state.Write {
			old := copied.Get(s)
			return copied.Write(append(old[max(0, len(old)-9):], fmt.Sprint(n)))
		},
		"emptied": func(n int, _ state.Snapshot) state.Write {
			if n%5 == 0 {
				return trail.Replace(nil)
			}
			return trail.Write([]string{kibibyte(n)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := checkpoint.NewMemory()
			for steps := 0; steps < 3000; {
				steps += 1 + steps%97 // some turns are short, and each is in a new process
				counted := counting(store)
				_, err := compile(t, looping(step), counted).Thread("t").Invoke(t.Context(), state.Update{rounds.Write(steps)})
				if must(t, err); counted.records > 120 {
					t.Fatalf("after about %d steps, a load read %d records", steps, counted.records)
				}
			}
		})
	}
}
