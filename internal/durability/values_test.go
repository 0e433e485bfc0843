package durability

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

type colour uint8

type parcel struct {
	Colour colour
	Inner  *parcel
	Sent   time.Time
	Raw    []byte
	Tags   []string
	Sizes  map[colour]float64
	Extra  any
}

// roundTrip passes value through a channel, a finished sibling, a Send, a Once, a
// prompt and an answer, each read by a new process.
func roundTrip[T any](t *testing.T, store checkpoint.Store, name string, value T, want error) {
	t.Run(name, func(t *testing.T) {
		first, sibling, sent := state.Value[T]("first"), state.Value[T]("sibling"), state.Value[T]("sent")
		question, seen := hitl.NewQuestion[T, T]("echo"), map[string]T{}
		b := graph.New(first, sibling, sent).
			AddNode("write", writes(first.Write(value))).AddNode("beside", writes(sibling.Write(value))).
			AddNode("ask", func(ctx context.Context, s state.Snapshot) (_ state.Update, err error) {
				if seen["once"], err = graph.Once(ctx, "k", func(context.Context) (T, error) { return value, nil }); err == nil {
					seen["send"] = sent.Get(s)
					seen["answer"], err = question.Ask(ctx, value)
				}
				return nil, err
			}).
			AddFanOut("write", func(state.Snapshot) []graph.Route { return []graph.Route{graph.Send("ask", sent.Write(value))} }, "ask").
			AddEdge("ask", graph.End)
		g, err := chain(b, "write", "beside").Compile(graph.WithCheckpointer(store))
		if err == nil {
			_, err = g.Thread(name).Invoke(t.Context(), nil)
		}
		if want != nil {
			wantError(t, err, want, `"first"`)
			return
		}
		in := wantPause(t, err)[0]
		seen["prompt"], err = question.Prompt(in)
		must(t, err)
		_, err = compile(t, b, store).Thread(name).Resume(t.Context(), question.Answer(in.ID, value))
		must(t, err)
		got, err := compile(t, b, store).Thread(name).State(t.Context())
		must(t, err)
		seen["channel"], seen["sibling"] = first.Get(got.Values), sibling.Get(got.Values)
		for where, got := range seen {
			if !codec.Identical(value, got) {
				t.Errorf("%s: %#v came back as %#v", where, value, got)
			}
		}
	})
}

func TestPitfallCodecValueComesBackOrFails(t *testing.T) {
	onStores(t, func(t *testing.T, s checkpoint.Store) {
		roundTrip(t, s, "struct", parcel{Colour: 3, Inner: &parcel{Colour: 7, Tags: []string{}}, Sent: time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC),
			Raw: []byte{0, 0xff}, Sizes: map[colour]float64{2: 0.1}, Extra: map[string]any{"a": []any{1.5, nil}}}, nil)
		roundTrip(t, s, "nil pointer", (*parcel)(nil), nil)
		roundTrip(t, s, "nil slice", []int(nil), nil)
		roundTrip(t, s, "empty slice", []int{}, nil)
		roundTrip(t, s, "empty bytes", []byte{}, nil)
		roundTrip(t, s, "large integer", uint64(math.MaxUint64), nil)
		roundTrip(t, s, "awkward text", "\x00<&>\u2028\ufffd\ufeff\r\n😀", nil)
		roundTrip(t, s, "text marshaller", netip.MustParsePrefix("192.0.2.0/24"), nil)

		roundTrip(t, s, "NaN", math.NaN(), nil)
		roundTrip(t, s, "invalid UTF-8", "caf\xe9", nil)
		roundTrip(t, s, "integer in any", parcel{Extra: 1}, nil)
		roundTrip(t, s, "struct in any", any(parcel{}), graph.ErrUnstorable)
		roundTrip(t, s, "unexported field", struct{ hidden int }{1}, graph.ErrUnstorable)
		roundTrip(t, s, "interface", errors.New("x"), graph.ErrUnstorable)
		roundTrip(t, s, "func", func() {}, graph.ErrUnstorable)
	})
}

// randomWrite favours values that are close to the old one, since those are
// stored as edits.
func randomWrite(r *rand.Rand, s state.Snapshot) state.Write {
	word := func() string {
		return []string{"", "a", "é", "è", "😀", "😁", `"\`, "<\u2028", kibibyte(r.IntN(3))}[r.IntN(9)]
	}
	switch r.IntN(12) {
	case 0:
		return trail.Write([]string{word(), word()}[:r.IntN(3)])
	case 1:
		return trail.Replace(slices.Clone(trail.Get(s))[:r.IntN(len(trail.Get(s))+1)])
	case 2:
		return messages.Write([]message{{fmt.Sprint(r.IntN(20)), word()}})
	case 3:
		return prose.Write(word())
	case 4:
		return draft.Write(draft.Get(s)[:len(draft.Get(s))*r.IntN(2)] + word())
	case 5, 6:
		return notes.Write(map[int]string{r.IntN(60) - 5: word(), r.IntN(60): word()})
	case 7:
		kept := map[int]string{}
		for k, v := range notes.Get(s) {
			if k%17 != round.Get(s)%17 {
				kept[k] = v
			}
		}
		return notes.Replace(kept)
	case 8:
		return []state.Write{copied.Write(nil), copied.Write([]string{}), notes.Write(nil), notes.Write(map[int]string{}), notes.Replace(nil), messages.Write(nil)}[r.IntN(6)]
	}
	old := slices.Clone(copied.Get(s))
	at := r.IntN(len(old) + 1)
	return copied.Write(slices.Replace(old, at, min(len(old), at+r.IntN(2)), []string{word(), word()}[:r.IntN(3)]...))
}

func TestRandomHistoriesComeBackExactly(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		r, store := rand.New(rand.NewPCG(seed, 0)), checkpoint.NewMemory()
		b := looping(func(_ int, s state.Snapshot) state.Write { return randomWrite(r, s) })
		fresh := func() *graph.Thread { return compile(t, b, store).Thread("t") }
		thread, states, oldest := fresh(), []state.Snapshot{{}}, 1 // by checkpoint
		for range 300 {
			now := states[len(states)-1]
			switch action := r.IntN(40); {
			case action == 0:
				thread = fresh()
			case action == 1 && len(states) > 1:
				removed, err := thread.Prune(t.Context(), graph.Retention{Count: 1 + r.IntN(200)})
				must(t, err)
				oldest += removed
			case action == 2 && len(states) > 1:
				to := oldest + r.IntN(len(states)-oldest)
				must(t, thread.Fork(t.Context(), int64(to)))
				states = append(states, states[to])
			case action < 10 && len(states) > 1:
				update := state.Update{randomWrite(r, now), randomWrite(r, now)}
				must(t, thread.Edit(t.Context(), update))
				states = append(states, now.Apply(update))
			default:
				input := state.Update{randomWrite(r, now)}
				out, err := thread.With(graph.WithAbandon()).Invoke(t.Context(), input)
				must(t, err)
				states = append(states, now.Apply(input), out)
			}
		}
		for id := oldest; id < len(states); id++ {
			got, err := thread.StateAt(t.Context(), int64(id))
			if must(t, err); !got.Equal(states[id]) {
				t.Fatalf("seed %d, checkpoint %d:\nwant %.2000v\n got %.2000v", seed, id, states[id], got)
			}
		}
	}
}

func TestChangingAReducerKeepsThePast(t *testing.T) {
	store, highest := checkpoint.NewMemory(), state.Reduced("total", reducer.Max[int]())
	build := func(c state.Channel[int]) *graph.Thread {
		return compile(t, chain(graph.New(c).AddNode("a", writes(c.Write(2))).AddNode("b", writes(c.Write(3))), "a", "b"), store).Thread("t")
	}
	_, err := build(total).Invoke(t.Context(), nil)
	must(t, err)
	out, err := build(highest).Invoke(t.Context(), nil)
	must(t, err)
	same(t, "total", 5, highest.Get(out))
}
