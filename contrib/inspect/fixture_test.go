package inspect_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	topic    = state.Value[string]("topic")
	evidence = state.Reduced("evidence", reducer.Append[string]())
	brief    = state.Value[string]("brief")
	score    = state.Value[int64]("score")

	confirm = hitl.NewQuestion[string, bool]("confirm")
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func openSQLite(t testing.TB, path string) checkpoint.Store {
	t.Helper()
	if path == "" {
		path = filepath.Join(t.TempDir(), "runs.db")
	}
	store, err := sqlite.Open(t.Context(), path, sqlite.WithoutFsync())
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, store.Close()) })
	return store
}

func compile(t testing.TB, b *graph.Builder, store checkpoint.Store, options ...graph.Option) *graph.Graph {
	t.Helper()
	g, err := b.Compile(graph.WithCheckpointer(store), graph.WithOptions(options...))
	expect.NoError(t, err)
	return g
}

func writes(w ...state.Write) graph.NodeFunc {
	return func(context.Context, state.Snapshot) (state.Update, error) { return w, nil }
}

// pause starts a thread that must pause, and returns its questions.
func pause(t testing.TB, g *graph.Graph, id string, input ...state.Write) []graph.Interrupt {
	t.Helper()
	_, err := g.Thread(id).Invoke(t.Context(), input)
	paused, ok := errors.AsType[*graph.Paused](err)
	if !ok {
		t.Fatalf("thread %q did not pause: %v", id, err)
	}
	return paused.Interrupts
}

// asking is a graph that writes a brief, asks whether it will do, and scores the answer.
func asking(t testing.TB, store checkpoint.Store, options ...graph.Option) *graph.Graph {
	return compile(t, graph.New(topic, brief, score).
		AddNode("draft", writes(brief.Write("a draft"))).
		AddNode("ask", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			ok, err := confirm.Ask(ctx, brief.Get(s))
			return state.Update{score.Write(map[bool]int64{true: 1, false: -1}[ok])}, err
		}).
		AddEdge(graph.Start, "draft").AddEdge("draft", "ask").AddEdge("ask", graph.End), store, options...)
}

// A searcher is a gated tool that notes what it ran with.
type searcher struct {
	queries []string
	timeout time.Duration
	during  func(context.Context) // if set, it is called inside each call

	mu  sync.Mutex
	ran []string
}

func (s *searcher) calls() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.ran))
}

func (s *searcher) node(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	gate := hitl.Gate[string]{ApprovalTimeout: s.timeout, Validate: noEmptyQuery, Do: func(ctx context.Context, c hitl.Call) (string, error) {
		if s.during != nil {
			s.during(ctx)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ran = append(s.ran, string(c.Args))
		return "web: 5 results", ctx.Err()
	}}
	var calls []hitl.Call
	for _, q := range s.queries {
		calls = append(calls, hitl.Call{Name: "web.search", Args: json.RawMessage(q)})
	}
	results, err := gate.Run(ctx, "search", calls...)
	var found []string
	for _, r := range results {
		found = append(found, fmt.Sprintf("%s: %s%s", r.Status, r.Value, r.Reason))
	}
	return state.Update{evidence.Write(found)}, err
}

func noEmptyQuery(c hitl.Call) error {
	if strings.Contains(string(c.Args), `"q":""`) {
		return errors.New("the query is empty")
	}
	return nil
}

// searching is a graph of the searcher alone.
func searching(t testing.TB, store checkpoint.Store, s *searcher) *graph.Graph {
	return compile(t, graph.New(evidence).AddNode("web", s.node).AddEdge(graph.Start, "web").AddEdge("web", graph.End), store,
		budget.WithCaps(budget.Amounts{budget.Calls: 10}))
}

// research has three parallel branches, one of them gated and one a subgraph, and then a loop.
func research(t testing.TB, store checkpoint.Store, s *searcher) *graph.Graph {
	files := compile(t, graph.New(evidence).
		AddNode("find", writes()).
		AddNode("read", writes(evidence.Write([]string{"notes/cells.md: sodium cells keep 90% of capacity at -20 °C"}))).
		AddEdge(graph.Start, "find").AddEdge("find", "read").AddEdge("read", graph.End), nil)
	return compile(t, graph.New(topic, evidence, brief, score).
		AddNode("frame", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			_, err := budget.Spend(ctx, budget.Amounts{budget.Tokens: 12400})
			return state.Update{brief.Write("Compare cost per kWh, cycle life and supply risk.")}, err
		}).
		AddNode("web", s.node, budget.Caps(budget.Amounts{budget.Calls: 20})).
		AddSubgraph("files", files).
		AddNode("sceptic", writes(evidence.Write([]string{"objection: lithium prices may fall faster"}))).
		AddNode("write", writes(brief.Write("Sodium-ion suits grid storage, where weight matters little."))).
		AddNode("review", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{score.Write(score.Get(s) + 4)}, nil
		}).
		AddNode("tighten", writes(brief.Write("Sodium-ion suits grid storage, unless lithium gets much cheaper."))).
		AddNode("publish", writes()).
		AddEdge(graph.Start, "frame").AddEdge("frame", "web").AddEdge("frame", "files").AddEdge("frame", "sceptic").
		AddEdge("web", "write").AddEdge("files", "write").AddEdge("sceptic", "write").AddEdge("write", "review").
		AddConditionalEdges("review", func(s state.Snapshot) string {
			if score.Get(s) < 8 {
				return "tighten"
			}
			return "publish"
		}, "tighten", "publish").
		AddEdge("tighten", "review").AddEdge("publish", graph.End),
		store, graph.WithName("research"),
		budget.WithCaps(budget.Amounts{budget.Calls: 30, budget.CallsTo("web.search"): 6, budget.Tokens: 50000}))
}

// hundred has 100 nodes: stages of uneven width, with loops. Node "s5_0" is given.
func hundred(t testing.TB, store checkpoint.Store, middle graph.NodeFunc) *graph.Graph {
	b, before := graph.New(score), []string{graph.Start}
	for stage, width := range []int{1, 6, 12, 12, 4, 8, 14, 14, 3, 9, 10, 5, 1, 1} {
		var names []string
		for i := range width {
			name, body := fmt.Sprintf("s%d_%d", stage, i), writes()
			if name == "s5_0" {
				body = middle
			}
			b.AddNode(name, body)
			names = append(names, name)
		}
		for i := range max(width, len(before)) {
			b.AddEdge(before[i*len(before)/max(width, len(before))], names[i*width/max(width, len(before))])
		}
		before = names
	}
	b.AddConditionalEdges("s13_0", func(state.Snapshot) string { return graph.End }, graph.End, "s13_0", "s8_1")
	return compile(t, b, store, graph.WithName("hundred"))
}

// assorted has what the other graphs lack: Sends, nested subgraphs, a strict join,
// an error route and a long name. One of its calls ends with an unknown outcome.
func assorted(t testing.TB, store checkpoint.Store) *graph.Graph {
	refund := hitl.Gate[string]{Policy: func(hitl.Call) hitl.Permission { return hitl.Allow },
		Do: func(context.Context, hitl.Call) (string, error) { return "", hitl.ErrUnknownOutcome }}
	inner := compile(t, graph.New().AddNode("charge", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		_, err := refund.Run(ctx, "refund", hitl.Call{Name: "pay.refund", Args: []byte(`{"order":{"id":2041,"lines":["a","b"]},"cents":1999}`)})
		return nil, err
	}).AddEdge(graph.Start, "charge").AddEdge("charge", graph.End), nil)
	outer := compile(t, graph.New().AddNode("check", writes()).AddSubgraph("settle", inner).
		AddEdge(graph.Start, "check").AddEdge("check", "settle").AddEdge("settle", graph.End), nil)
	const long = "a node with a name that is far too long to fit in its box"
	return compile(t, graph.New(score).
		AddNode("load", writes(), graph.OnError("alert", nil)).
		AddNode("alert", writes()).AddNode("each", writes()).AddSubgraph("billing", outer).AddNode(long, writes()).
		AddEdge(graph.Start, "load").AddEdge("load", "billing").AddEdge("alert", graph.End).
		AddFanOut("load", func(state.Snapshot) []graph.Route {
			return []graph.Route{graph.Send("each", score.Write(1)), graph.Send("each", score.Write(2)), graph.Send("each", score.Write(3))}
		}, "each").
		AddJoin([]string{"each", "billing"}, long).
		AddConditionalEdges(long, func(state.Snapshot) string { return graph.End }, graph.End, long, "load"), store, graph.WithName("assorted"))
}

// counting is a graph that takes the given number of steps, each of which appends a line.
func counting(t testing.TB, store checkpoint.Store, steps int64, line string) *graph.Graph {
	return compile(t, graph.New(score, evidence).
		AddNode("count", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{score.Write(score.Get(s) + 1), evidence.Write([]string{line})}, nil
		}).
		AddEdge(graph.Start, "count").
		AddConditionalEdges("count", func(s state.Snapshot) string {
			if score.Get(s) < steps {
				return "count"
			}
			return graph.End
		}, "count", graph.End), store, graph.WithName("counting"), graph.WithStepLimit(int(steps)+1))
}
