package durability

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A release is one version of a graph. It pauses in "ask", where "early" has
// arrived at a join, "held" is held, "beside" has finished, and "sent" is a Send
// that waits. The amount is in the state, in a finished result, and in that Send.
type release[T any] struct {
	amount  state.Channel[T]
	value   func(int) T       // nil if the release lacks the channel
	names   map[string]string // of renamed nodes; "" for a removed one
	extend  func(*graph.Builder)
	options []graph.Option
}

func version1() release[int] {
	return release[int]{amount: state.Value[int]("amount"), value: func(n int) int { return n }}
}

func (r release[T]) build(t *testing.T, depth int, store checkpoint.Store, ran *[]string) *graph.Thread {
	t.Helper()
	channels, has := []state.AnyChannel{trail}, r.value != nil
	set, get := func(int) state.Write { return trail.Write(nil) }, func(state.Snapshot) any { return "none" }
	if r.extend != nil {
		channels = append(channels, draft)
	}
	if has {
		channels = append(channels, r.amount)
		set, get = func(n int) state.Write { return r.amount.Write(r.value(n)) }, func(s state.Snapshot) any { return r.amount.Get(s) }
	}
	b, name := graph.New(channels...), func(node string) string { return cmp.Or(r.names[node], node) }
	removed := func(node string) bool { to, ok := r.names[node]; return ok && to == "" }
	for _, node := range []string{"early", "split", "ask", "beside", "sent", "held", "joined"} {
		if removed(node) {
			continue
		}
		b.AddNode(name(node), func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			_, err := graph.Once(ctx, "note", func(context.Context) (bool, error) { *ran = append(*ran, node); return true, nil })
			if err == nil && (node == "ask" || node == "sent") {
				_, err = rate.Ask(ctx, len(node))
			}
			update := state.Update{trail.Write([]string{fmt.Sprint(node, " ", get(s))})}
			if n := map[string]int{"early": 1, "beside": 2}[node]; n > 0 {
				update = append(update, set(n))
			}
			return update, err
		})
	}
	for _, e := range [][2]string{{graph.Start, "early"}, {graph.Start, "split"}, {"split", "ask"}, {"split", "beside"},
		{"early", "held"}, {"beside", "held"}, {"held", graph.End}, {"joined", graph.End}, {"sent", graph.End}} {
		if !removed(e[0]) && !removed(e[1]) {
			b.AddEdge(name(e[0]), name(e[1]))
		}
	}
	if !removed("sent") {
		b.AddFanOut(name("split"), func(state.Snapshot) []graph.Route { return []graph.Route{graph.Send(name("sent"), set(3))} }, name("sent"))
	}
	if b.AddJoin([]string{name("early"), name("ask")}, name("joined")); r.extend != nil {
		r.extend(b)
	}
	g := compile(t, b, store, graph.WithOptions(r.options...), graph.WithConcurrency(1))
	for range depth {
		g = compile(t, chain(graph.New(trail).AddSubgraph("inner", g), "inner"), store)
	}
	return g.Thread(t.Name())
}

type deployable interface {
	build(t *testing.T, depth int, store checkpoint.Store, ran *[]string) *graph.Thread
}

func renamed(old, current string, options ...graph.Option) release[int] {
	r := version1()
	r.names, r.options = map[string]string{old: current}, options
	return r
}

func TestPitfallDeploys(t *testing.T) {
	text, cents, wide := state.Value[string]("amount"), state.Value[int]("cents"), state.Value[uint8]("amount")
	quote := func(n int) string { return strconv.Itoa(n) + "€" }
	toText := graph.WithMigratedChannel("amount", text, func(n int) (string, error) { return quote(n), nil })
	hundred := func(n int) int { return 100 * n }
	added := version1()
	added.extend = func(b *graph.Builder) {
		b.AddNode("new", writes(trail.Write([]string{"new"}))).AddEdge("held", "new").AddEdge("new", graph.End)
	}
	const plain = "[early 0 split 0 ask 1 beside 1 sent 3 held 2 joined 2]"
	cases := map[string]struct {
		next          deployable
		want, refusal string
	}{
		"nothing changed": {next: version1(), want: plain},
		"additions":       {next: added, want: plain[:len(plain)-1] + " new]"},
		"past node":       {next: renamed("split", "divide"), want: plain},
		"integer resized": {next: release[uint8]{amount: wide, value: func(n int) uint8 { return uint8(n) }}, want: plain},

		"node removed": {next: renamed("sent", ""), refusal: `"sent"`},
		"node dropped": {next: renamed("sent", "", graph.WithRenamedNode("sent", graph.End)), want: "[early 0 split 0 ask 1 beside 1 held 2 joined 2]"},

		"retyped":           {next: release[string]{amount: text, value: quote}, refusal: `"amount"`},
		"retyped, migrated": {next: release[string]{amount: text, value: quote, options: []graph.Option{toText}}, want: "[early 0 split 0 ask 1€ beside 1 sent 3€ held 2€ joined 2€]"},
		"migration fails": {next: release[string]{amount: text, value: quote, options: []graph.Option{
			graph.WithMigratedChannel("amount", text, func(int) (string, error) { return "", errors.New("no rate") })}}, refusal: "no rate"},
		"migration panics": {next: release[string]{amount: text, value: quote, options: []graph.Option{
			graph.WithMigratedChannel("amount", text, func(int) (string, error) { panic("no rate") })}}, refusal: "no rate"},
		"migration of another type": {next: release[string]{amount: text, value: quote, options: []graph.Option{
			graph.WithMigratedChannel("amount", text, func(bool) (string, error) { return "", nil })}}, refusal: `"amount"`},
		"channel renamed": {next: release[int]{amount: cents, value: hundred}, refusal: `"amount"`},
		"channel renamed, migrated": {next: release[int]{amount: cents, value: hundred, options: []graph.Option{
			graph.WithMigratedChannel("amount", cents, func(n int) (int, error) { return hundred(n), nil })}}, want: "[early 0 split 0 ask 100 beside 1 sent 300 held 200 joined 200]"},
		"channel removed":           {next: release[int]{}, refusal: `"amount"`},
		"channel removed, migrated": {next: release[int]{options: []graph.Option{graph.WithRemovedChannel("amount")}}, want: "[early 0 split 0 ask none beside 1 sent none held none joined none]"},
	}
	for _, node := range []string{"early", "ask", "beside", "sent", "held", "joined"} {
		c := cases["nothing changed"]
		c.next = renamed(node, "other", graph.WithRenamedNode(node, "other"))
		cases[node+" renamed, migrated"] = c
		c.next, c.refusal = renamed(node, "other"), strconv.Quote(node)
		cases[node+" renamed"] = c
	}
	for name, c := range cases {
		for depth := range 3 {
			t.Run(fmt.Sprint(name, " at depth ", depth), func(t *testing.T) {
				var ran []string
				store := checkpoint.NewMemory()
				_, err := version1().build(t, depth, store, &ran).Invoke(t.Context(), nil)
				asked, before := wantPause(t, err), dump(t, store, t.Name())
				next := func() *graph.Thread { return c.next.build(t, depth, store, &ran) }
				ran = nil
				out, err := next().Resume(t.Context(), answerTo(asked[0]))
				if c.refusal != "" {
					wantError(t, err, graph.ErrGraphChanged, c.refusal)
					same(t, "the refused thread", before, dump(t, store, t.Name()))
					next, c.want = func() *graph.Thread { return version1().build(t, depth, store, &ran) }, plain
					out, err = finish(t.Context(), next, 0)
				} else if name != "node dropped" {
					same(t, "the question left", asked[1:], wantPause(t, err))
					out, err = finish(t.Context(), next, 0)
				}
				must(t, err)
				same(t, "trail", c.want, fmt.Sprint(trail.Get(out)))
				same(t, "work done since", []string{"held", "joined"}, ran)
				again, err := next().State(t.Context())
				must(t, err)
				same(t, "the stored state", out, again.Values)
			})
		}
	}
}
