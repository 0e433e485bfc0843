package graph_test

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	path  = state.Reduced("path", reducer.Append[string]())
	total = state.Reduced("total", reducer.Sum[int]())
	count = state.Value[int]("count")
	item  = state.Value[int]("item")
	stray = state.Value[int]("stray") // in no graph that sketch makes

	word    = hitl.NewQuestion[string, string]("word")
	errBoom = errors.New("boom")
)

// A part is a node of a sketch. With no body or graph, it adds its name to path.
type part struct {
	body    graph.NodeFunc
	sub     *graph.Graph
	options []graph.NodeOption
}

type parts map[string]part

func does(body graph.NodeFunc, options ...graph.NodeOption) part {
	return part{body: body, options: options}
}
func nests(sub *graph.Graph, options ...graph.NodeOption) part {
	return part{sub: sub, options: options}
}
func marked(options ...graph.NodeOption) part { return part{options: options} }

// sketch builds a graph from chains of plain edges such as "^ a b $, a c $", where
// ^ is Start and $ is End. Nodes merge in order of name.
func sketch(chains string, special parts, more ...state.AnyChannel) *graph.Builder {
	b := graph.New(append([]state.AnyChannel{path, total, count, item}, more...)...)
	all := parts{}
	for chain := range strings.SplitSeq(strings.NewReplacer("^", graph.Start, "$", graph.End).Replace(chains), ",") {
		names := strings.Fields(chain)
		for i, name := range names {
			if all[name] = (part{}); i > 0 {
				b.AddEdge(names[i-1], name)
			}
		}
	}
	delete(all, graph.Start)
	delete(all, graph.End)
	maps.Copy(all, special)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch p := all[name]; {
		case p.sub != nil:
			b.AddSubgraph(name, p.sub, p.options...)
		case p.body != nil:
			b.AddNode(name, p.body, p.options...)
		default:
			b.AddNode(name, says(name), p.options...)
		}
	}
	return b
}

func mark(words ...string) state.Update { return state.Update{path.Write(words)} }

func says(text string) graph.NodeFunc { return returns(mark(text)...) }

func returns(writes ...state.Write) graph.NodeFunc {
	return func(context.Context, state.Snapshot) (state.Update, error) { return writes, nil }
}

func fails(context.Context, state.Snapshot) (state.Update, error) { return mark("dropped"), errBoom }

func hangs(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// failsFirst fails n times, and then is body.
func failsFirst(n int32, body graph.NodeFunc) graph.NodeFunc {
	var calls atomic.Int32
	return func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if calls.Add(1) <= n {
			return fails(ctx, s)
		}
		return body(ctx, s)
	}
}

// asks asks each prompt in turn, and adds "prompt=answer" to path.
func asks(prompts ...string) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (update state.Update, _ error) {
		for _, prompt := range prompts {
			answer, err := word.Ask(ctx, prompt)
			if err != nil {
				return nil, err
			}
			update = append(update, path.Write([]string{prompt + "=" + answer}))
		}
		return update, nil
	}
}

// acts calls f, and then adds its node's name to path.
func acts(f func(context.Context) error) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		return mark(taskOf(ctx).Node), f(ctx)
	}
}

func taskOf(ctx context.Context) graph.Task {
	task, _ := graph.Current(ctx)
	return task
}

func increment(_ context.Context, s state.Snapshot) (state.Update, error) {
	return state.Update{count.Write(count.Get(s) + 1)}, nil
}

func always(node string) func(state.Snapshot) string {
	return func(state.Snapshot) string { return node }
}

// until routes to again while count is below n, and then to End.
func until(n int, again string) func(state.Snapshot) string {
	return func(s state.Snapshot) string {
		if count.Get(s) < n {
			return again
		}
		return graph.End
	}
}

// sends sends items 0 to n-1 to node.
func sends(node string, n int) func(state.Snapshot) []graph.Route {
	return func(state.Snapshot) (routes []graph.Route) {
		for i := range n {
			routes = append(routes, graph.Send(node, item.Write(i)))
		}
		return routes
	}
}

// A tally counts the attempts of each node, by its path and name.
type tally struct {
	mu    sync.Mutex
	calls map[string]int
}

func newTally() (*tally, graph.Option) {
	c := &tally{calls: map[string]int{}}
	return c, graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
		task := taskOf(ctx)
		c.mu.Lock()
		c.calls[strings.Join(append(slices.Clone(task.Path), task.Node), "/")]++
		c.mu.Unlock()
		return next(ctx, s)
	})
}

func compile(t testing.TB, b *graph.Builder, options ...graph.Option) *graph.Graph {
	t.Helper()
	g, err := b.Compile(options...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func newThread(t testing.TB, b *graph.Builder, options ...graph.Option) *graph.Thread {
	t.Helper()
	return reopener(t, b, options...)()
}

// reopener compiles b anew for each use of one thread, so that nothing but the
// store carries over, as if each call were made by another process.
func reopener(t testing.TB, b *graph.Builder, options ...graph.Option) func() *graph.Thread {
	options = append([]graph.Option{graph.WithCheckpointer(checkpoint.NewMemory())}, options...)
	return func() *graph.Thread {
		t.Helper()
		return compile(t, b, options...).Thread("t")
	}
}

// An outcome is what a run returned.
type outcome struct {
	values state.Snapshot
	err    error
}

func ran(values state.Snapshot, err error) outcome { return outcome{values, err} }

// done checks that the run finished with these words in path.
func (o outcome) done(t testing.TB, words string) state.Snapshot {
	t.Helper()
	check(t, o.err)
	wantPath(t, o.values, words)
	return o.values
}

func (o outcome) failed(t testing.TB, kind error, texts ...string) state.Snapshot {
	t.Helper()
	wantError(t, o.err, kind, texts...)
	return o.values
}

// paused checks that the run waits at questions with these prompts.
func (o outcome) paused(t testing.TB, prompts ...string) graph.Paused {
	t.Helper()
	p, ok := errors.AsType[*graph.Paused](o.err)
	if !ok {
		t.Fatalf("got %v and error %v, want a pause", o.values, o.err)
	}
	var got []string
	for _, in := range p.Interrupts {
		got = append(got, strings.Trim(string(in.Prompt), `"`))
	}
	equal(t, got, prompts)
	return *p
}

func reply(p graph.Paused, i int, text string) graph.Answer {
	return word.Answer(p.Interrupts[i].ID, text)
}

var check, wantError = expect.NoError, expect.ErrorIs

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	expect.Equal(t, got, want)
}

func wantPath(t testing.TB, s state.Snapshot, words string) {
	t.Helper()
	if got := strings.Join(path.Get(s), " "); got != words {
		t.Fatalf("path is %q, want %q", got, words)
	}
}

func stateOf(t testing.TB, th *graph.Thread) graph.State {
	t.Helper()
	s, err := th.State(t.Context())
	check(t, err)
	return s
}

// historyOf returns the checkpoints, oldest first.
func historyOf(t testing.TB, th *graph.Thread) []graph.Checkpoint {
	t.Helper()
	var all []graph.Checkpoint
	for c, err := range th.History(t.Context(), 0) {
		check(t, err)
		all = append(all, c)
	}
	slices.Reverse(all)
	return all
}

// refused checks that change fails, and leaves the thread as it was.
func refused(t testing.TB, th *graph.Thread, kind error, change func() error, texts ...string) {
	t.Helper()
	before := stateOf(t, th)
	wantError(t, change(), kind, texts...)
	equal(t, stateOf(t, th), before)
}

func drain(events iter.Seq2[graph.Event, error]) (all []graph.Event, o outcome) {
	for e, err := range events {
		all, o = append(all, e), outcome{e.Values, err}
	}
	return all, o
}
