package durability

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/valuetest"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

// A sheet has one of each kind of thing that a value can refer to.
type sheet struct {
	Name   string
	Counts map[string]int
	Rows   [][]int
	Total  *big.Int
	Extra  any
}

func newSheet(name string, n int) sheet {
	return sheet{name, map[string]int{name: n}, [][]int{append(make([]int, 0, 8), n)}, big.NewInt(int64(n)), map[string]any{"list": []int{n}}}
}

// sum depends on every part of s.
func (s sheet) sum() (n int) {
	for _, c := range valuetest.Describe(s) {
		n = (n*31 + int(c)) % 1_000_003
	}
	return n
}

// A pen scribbles on all that it is shown, unless it is careful.
type pen struct{ careful bool }

func (p pen) scribble(values ...any) {
	if p.careful {
		return
	}
	for _, value := range values {
		switch v := value.(type) {
		case sheet:
			p.scribbleOnSheet(v)
		case *sheet:
			if v != nil {
				p.scribbleOnSheet(*v)
				v.Name = "scribble"
			}
		case []sheet:
			for i := range v {
				p.scribble(&v[i])
			}
			_ = append(v, sheet{Name: "scribble"})
		case map[string]sheet:
			p.scribble(slices.Collect(maps.Values(v)))
			clear(v)
		case state.Snapshot:
			for _, held := range v.All() {
				p.scribble(held)
			}
		}
	}
}

func (pen) scribbleOnSheet(s sheet) {
	if s.Total == nil {
		return
	}
	s.Counts["scribble"]++
	s.Rows[0][0]++
	s.Rows[0] = append(s.Rows[0], -1)
	s.Total.Add(s.Total, big.NewInt(1))
	s.Extra.(map[string]any)["list"].([]int)[0]++
}

// A desk is the channels of one random graph, and the pen that its code uses.
type desk struct {
	pen
	input  state.Channel[sheet]
	latest state.Channel[*sheet]
	pile   state.Channel[[]sheet]
	keyed  state.Channel[[]sheet]
	index  state.Channel[map[string]sheet]
	folded state.Channel[sheet]
}

func newDesk(p pen) desk {
	return desk{
		pen:    p,
		input:  state.Value[sheet]("input"),
		latest: state.Reduced("latest", reducer.Last[*sheet]()),
		pile:   state.Reduced("pile", reducer.Append[sheet]()),
		index:  state.Reduced("index", reducer.Merge[string, sheet]()),
		keyed: state.Reduced("keyed", reducer.Upsert(func(s sheet) int {
			defer p.scribble(s)
			return s.sum() % 3
		})),
		folded: state.Reduced("folded", reducer.Func(func(old, next sheet) sheet {
			defer p.scribble(old, next)
			return newSheet("folded", old.sum()+next.sum())
		})),
	}
}

func (d desk) channels() []state.AnyChannel {
	return []state.AnyChannel{d.input, d.latest, d.pile, d.keyed, d.index, d.folded}
}

// read sums up the state.
func (d desk) read(s state.Snapshot) int {
	input, latest, pile, keyed, index, folded := d.input.Get(s), d.latest.Get(s), d.pile.Get(s), d.keyed.Get(s), d.index.Get(s), d.folded.Get(s)
	defer d.scribble(input, latest, pile, keyed, index, folded, s)
	sheets := slices.Concat(pile, keyed, slices.Collect(maps.Values(index)), []sheet{input, folded})
	if latest != nil {
		sheets = append(sheets, *latest)
	}
	n := 0
	for _, one := range sheets {
		n += one.sum()
	}
	return n
}

var errFirstTry = errors.New("the first try fails")

// node writes one sheet to a random choice of channels. It may fail once, after it has scribbled.
func (d desk) node(r *rand.Rand, name string) graph.NodeFunc {
	choice, flaky := r.Perm(5)[:1+r.IntN(4)], r.IntN(3) == 0
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		n := d.read(s)
		recorded, err := graph.Once(ctx, "k", func(context.Context) (sheet, error) { return newSheet(name, n), nil })
		if err != nil {
			return nil, err
		}
		made := newSheet(name, recorded.sum()+n)
		list, byName := []sheet{made}, map[string]sheet{name: made}
		defer d.scribble(recorded, &made, list, byName)
		if task, _ := graph.Current(ctx); flaky && task.Attempt == 1 {
			return nil, errFirstTry
		}
		all := state.Update{d.latest.Write(&made), d.pile.Write(list), d.keyed.Write(list), d.index.Write(byName), d.folded.Write(made)}
		var update state.Update
		for _, i := range choice {
			update = append(update, all[i])
		}
		return update, nil
	}
}

// build makes layers of nodes, joined by edges, routers and Sends. Some nodes are subgraphs.
func (d desk) build(t *testing.T, r *rand.Rand, prefix string) *graph.Builder {
	b, from := graph.New(d.channels()...), []string{graph.Start}
	for layer := range 2 + r.IntN(2) {
		var names []string
		for i := range 1 + r.IntN(3) {
			name := fmt.Sprintf("%sn%d%d", prefix, layer, i)
			names = append(names, name)
			if prefix == "" && r.IntN(8) == 0 {
				inner, err := d.build(t, r, name).Compile()
				must(t, err)
				b.AddSubgraph(name, inner)
			} else {
				b.AddNode(name, d.node(r, name), graph.Retry(graph.RetryPolicy{Delay: 1}))
			}
			d.connect(b, r, from[r.IntN(len(from))], name)
		}
		from = names
		for _, name := range names {
			b.AddEdge(name, graph.End)
		}
	}
	return b
}

func (d desk) connect(b *graph.Builder, r *rand.Rand, from, to string) {
	switch r.IntN(3) {
	case 0:
		b.AddEdge(from, to)
	case 1:
		b.AddConditionalEdges(from, func(s state.Snapshot) string { return []string{graph.End, to, to, to}[d.read(s)%4] }, to, graph.End)
	default:
		b.AddFanOut(from, func(s state.Snapshot) []graph.Route {
			arg := newSheet("sent", d.read(s))
			defer d.scribble(arg)
			write := d.input.Write(arg)
			return []graph.Route{graph.Send(to, write), graph.Send(to, write)}
		}, to)
	}
}

// listen scribbles on all that an event holds.
func (d desk) listen(_ context.Context, e graph.Event) {
	pile, _ := d.pile.Written(e.Update)
	folded, _ := d.folded.Written(e.Update)
	d.scribble(pile, folded, e.Values)
}

// ends runs the seed's graph in several ways, and describes how each one ends.
func (d desk) ends(t *testing.T, seed uint64) map[string]string {
	b, store := d.build(t, rand.New(rand.NewPCG(seed, 0)), ""), checkpoint.NewMemory()
	ends := map[string]string{}
	note := func(how string, s state.Snapshot, err error) {
		must(t, err)
		d.read(s)
		ends[how] = valuetest.Describe(maps.Collect(s.All()))
	}
	input := func() state.Update {
		given := newSheet("input", int(seed))
		defer d.scribble(given)
		return state.Update{d.input.Write(given), d.folded.Write(given)}
	}
	process := func(options ...graph.Option) *graph.Graph {
		return compile(t, b, store, append(options, graph.WithObserver(d.listen))...)
	}
	alone, err := b.Compile(graph.WithObserver(d.listen))
	must(t, err)
	s, err := alone.Invoke(t.Context(), input())
	note("with no thread", s, err)

	warm := process().Thread("live")
	s, err = warm.Invoke(t.Context(), input())
	note("live", s, err)
	s, err = warm.StateAt(t.Context(), 0)
	note("read again", s, err)
	s, err = process().Thread("live").StateAt(t.Context(), 0)
	note("reloaded", s, err)

	s, err = process(graph.WithPauseAfter("n00")).Thread("paused").Invoke(t.Context(), input())
	for errors.As(err, new(*graph.Paused)) {
		d.read(s)
		s, err = process(graph.WithPauseAfter("n00", "n10")).Thread("paused").Resume(t.Context())
	}
	note("resumed", s, err)
	return ends
}

func TestScribblingChangesNothing(t *testing.T) {
	for seed := range uint64(25) {
		want := newDesk(pen{careful: true}).ends(t, seed)["with no thread"]
		for how, got := range newDesk(pen{}).ends(t, seed) {
			if got != want {
				t.Fatalf("seed %d, %s:\n got %s\nwant %s", seed, how, got, want)
			}
		}
	}
}
