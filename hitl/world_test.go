package hitl_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	results = state.Reduced("results", reducer.Append[hitl.Result[string]]())
	item    = state.Value[int]("item")
)

var errCrash = errors.New("crashed")

// A crashStore goes down at its nth call, which takes effect first if after is set.
type crashStore struct {
	checkpoint.Store
	mu    sync.Mutex
	n     int
	after bool
	down  bool
	lease checkpoint.Lease
}

func (s *crashStore) do(call func() error) error {
	s.mu.Lock()
	s.n--
	n := s.n
	s.down = n <= 0
	s.mu.Unlock()
	if n > 0 {
		return call()
	}
	if n == 0 && s.after {
		_ = call()
	}
	return errCrash
}

func (s *crashStore) Acquire(ctx context.Context, l checkpoint.Lease, create bool) (previous string, err error) {
	err = s.do(func() (err error) {
		if previous, err = s.Store.Acquire(ctx, l, create); err == nil {
			s.lease = l
		}
		return err
	})
	return previous, err
}

func (s *crashStore) Commit(ctx context.Context, l checkpoint.Lease, b checkpoint.Batch) error {
	return s.do(func() error { return s.Store.Commit(ctx, l, b) })
}

func (s *crashStore) Read(ctx context.Context, id string, r ...checkpoint.Range) (t checkpoint.Thread, found [][]checkpoint.Record, err error) {
	err = s.do(func() (err error) { t, found, err = s.Store.Read(ctx, id, r...); return err })
	return t, found, err
}

// A world is a store and the side effects, both of which outlive a process.
type world struct {
	testing.TB
	store   checkpoint.Store
	builder *graph.Builder
	options []graph.Option

	mu     sync.Mutex
	ran    []hitl.Call
	events []hitl.Event
}

func newWorld(t testing.TB, options ...graph.Option) *world {
	w := &world{TB: t, store: checkpoint.NewMemory(), builder: graph.New(results, item)}
	w.options = append(options, graph.WithObserver(func(_ context.Context, e graph.Event) {
		if event, ok := e.Data.(hitl.Event); ok {
			w.events = append(w.events, event)
		}
	}))
	return w
}

func call(name, args string) hitl.Call { return hitl.Call{Name: name, Args: json.RawMessage(args)} }

func show(c hitl.Call) string { return c.Name + " " + string(c.Args) }

func (w *world) do(_ context.Context, c hitl.Call) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ran = append(w.ran, c)
	return show(c), nil
}

// gate allows "read", denies "delete" and asks about the rest.
func (w *world) gate() hitl.Gate[string] {
	return hitl.Gate[string]{Do: w.do, Policy: hitl.ByName(map[string]hitl.Permission{"read": hitl.Allow, "delete": hitl.Deny})}
}

func propose(g hitl.Gate[string], calls ...hitl.Call) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		got, err := g.Run(ctx, "batch", calls...)
		return state.Update{results.Write(got)}, err
	}
}

// branch adds a node between Start and End.
func (w *world) branch(name string, node graph.NodeFunc, options ...graph.NodeOption) *world {
	w.builder.AddNode(name, node, options...).AddEdge(graph.Start, name).AddEdge(name, graph.End)
	return w
}

func (w *world) compile(options ...graph.Option) *graph.Graph {
	w.Helper()
	g, err := w.builder.Compile(slices.Concat(w.options, options)...)
	if err != nil {
		w.Fatal(err)
	}
	return g
}

// thread stands for a new process: it shares only the store with earlier ones.
func (w *world) thread() *graph.Thread { return w.compile(graph.WithCheckpointer(w.store)).Thread("t") }

func (w *world) stored() *graph.StoredThread { return graph.Stored(w.store, "t") }

// advance resumes the thread, or starts it.
func advance(ctx context.Context, t *graph.Thread, answers ...graph.Answer) (state.Snapshot, error) {
	out, err := t.Resume(ctx, answers...)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return t.Invoke(ctx, nil)
	}
	return out, err
}

// crash advances the thread in a process that dies at its nth store call, and
// reports whether it got that far.
func (w *world) crash(n int, after bool, answers ...graph.Answer) bool {
	w.Helper()
	s := &crashStore{Store: w.store, n: n, after: after}
	_, err := advance(w.Context(), w.compile(graph.WithCheckpointer(s)).Thread("t"), answers...)
	if _, paused := errors.AsType[*graph.Paused](err); err != nil && !paused && !s.down {
		w.Fatal(err)
	}
	if s.down && s.lease.Owner != "" {
		if err := w.store.Commit(w.Context(), s.lease, checkpoint.Batch{Release: true}); err != nil && !errors.Is(err, checkpoint.ErrLeaseLost) {
			w.Fatal(err)
		}
	}
	return s.down
}

// pause advances the thread, which must then wait for these calls.
func (w *world) pause(want []string, answers ...graph.Answer) []hitl.Request {
	w.Helper()
	_, err := advance(w.Context(), w.thread(), answers...)
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		w.Fatalf("got %v, want a pause", err)
	}
	requests := hitl.Requests(paused.Interrupts)
	w.same("pending", want, each(requests, func(r hitl.Request) string { return show(r.Call) }))
	return requests
}

// finish advances the thread, which must then end with these statuses.
func (w *world) finish(want []hitl.Status, answers ...graph.Answer) []hitl.Result[string] {
	w.Helper()
	out, err := advance(w.Context(), w.thread(), answers...)
	if err != nil {
		w.Fatal(err)
	}
	w.same("statuses", want, each(results.Get(out), func(r hitl.Result[string]) hitl.Status { return r.Status }))
	return results.Get(out)
}

func (w *world) wantRan(want ...string) {
	w.Helper()
	w.same("calls run", slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(each(w.ran, show))))
}

func (w *world) used() budget.Amounts {
	w.Helper()
	u, err := budget.Stored(w.Context(), w.stored(), 0)
	if err != nil {
		w.Fatal(err)
	}
	return u.Used
}

func (w *world) same(what string, want, got any) {
	w.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (w *world) is(err error, targets ...error) {
	w.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			w.Fatalf("got %v, want %v", err, target)
		}
	}
}

func each[T, U any](list []T, f func(T) U) (out []U) {
	for _, v := range list {
		out = append(out, f(v))
	}
	return out
}

func of[T any](items ...T) []T { return items }

func capCalls(n int64) graph.Option { return budget.WithCaps(budget.Amounts{budget.Calls: n}) }
