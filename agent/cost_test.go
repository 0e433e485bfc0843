package agent_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/salt"
	"github.com/superstep/superstep/state"
)

func allocated(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

type readMeter struct {
	checkpoint.Store
	reads atomic.Int64
}

func (m *readMeter) Read(ctx context.Context, id string, r ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	m.reads.Add(1)
	return m.Store.Read(ctx, id, r...)
}

// approveLoop takes one agent loop through that many approvals, and returns its reads of the store.
func approveLoop(t testing.TB, approvals int) int64 {
	store := &readMeter{Store: checkpoint.NewMemory()}
	model := agent.ModelFunc(func(_ context.Context, req agent.Request) (agent.Reply, error) {
		if len(req.Messages) < 2*approvals {
			return asks("edit a"), nil
		}
		return agenttest.Text("done"), nil
	})
	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(new(desk).tool("edit")), MaxTurns: approvals + 1}, graph.WithCheckpointer(store))
	_, err := thread.Invoke(context.Background(), says("go"))
	for range approvals {
		_, err = thread.Resume(context.Background(), waiting(t, err, 1)[0].Accept("", ""))
	}
	expect.NoError(t, err)
	return store.reads.Load()
}

func TestLoopIsLinearInItsApprovals(t *testing.T) {
	var reads int64
	few := allocated(func() { approveLoop(t, 25) })
	many := allocated(func() { reads = approveLoop(t, 250) })
	t.Logf("25 approvals allocate %.1f MB; 250 allocate %.1f MB, and read the store %d times", few/1e6, many/1e6, reads)
	if many > 15*few || reads > 5*250 {
		t.Error("that is more than linear")
	}
}

// windowed is an agent whose model keeps nothing.
func windowed() agent.Agent {
	reply := agenttest.Text(strings.Repeat("word ", 40))
	return agent.Agent{Window: agent.Window{Tokens: 2000}, Model: agent.ModelFunc(func(context.Context, agent.Request) (agent.Reply, error) { return reply, nil })}
}

func TestTurnCostsTheSameLateInALongChat(t *testing.T) {
	flatAndNested(t, func(t *testing.T, open func(agent.Agent) *graph.Thread) {
		thread := open(windowed())
		early := allocated(func() { converse(t, thread, 200) }) / 200
		late := allocated(func() { converse(t, thread, 1800) }) / 1800
		t.Logf("a turn allocates %.0f kB in the first 200, and %.0f kB up to 2,000", early/1e3, late/1e3)
		if late > 1.5*early {
			t.Error("later turns cost more")
		}
	})
}

func TestApprovalCostsTheSameLateInALongChat(t *testing.T) {
	flatAndNested(t, func(t *testing.T, open func(agent.Agent) *graph.Thread) {
		a := windowed()
		a.Window.Tokens = 400 // so that the first turns fill it
		a.Tools = tools(new(desk).tool("pay").Final())
		a.Model = agent.ModelFunc(func(context.Context, agent.Request) (agent.Reply, error) { return asks("pay a"), nil })
		thread := open(a)
		perTurn := func(turns int) float64 {
			return allocated(func() {
				for range turns {
					_, err := thread.Invoke(t.Context(), says("go"))
					_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
					expect.NoError(t, err)
				}
			}) / float64(turns)
		}
		early, late := perTurn(100), perTurn(900)
		t.Logf("a turn allocates %.0f kB in the first 100, and %.0f kB up to 1,000", early/1e3, late/1e3)
		if late > 1.5*early {
			t.Error("later turns cost more")
		}
	})
}

func TestOneLongLoopIsLinearInItsTurns(t *testing.T) {
	flatAndNested(t, func(t *testing.T, open func(agent.Agent) *graph.Thread) {
		loop := func(turns int) float64 {
			a, left := windowed(), turns
			a.Window.Tokens, a.MaxTurns, a.Tools = 400, turns, tools(returning("x"))
			a.Model = agent.ModelFunc(func(context.Context, agent.Request) (agent.Reply, error) {
				left--
				if left == 0 {
					return agenttest.Text("done"), nil
				}
				return asks("search a"), nil
			})
			return allocated(func() { converse(t, open(a), 1) })
		}
		few, many := loop(300), loop(3000)
		t.Logf("300 turns allocate %.0f MB, and 3,000 allocate %.0f MB", few/1e6, many/1e6)
		if many > 13*few {
			t.Error("that is more than linear")
		}
	})
}

func TestStoredBytesAreLinearInTheTurns(t *testing.T) {
	unbounded, hooked := windowed(), windowed()
	unbounded.Window, hooked.Window = agent.Window{}, agent.Window{}
	hooked.BeforeModel = func(_ context.Context, _ state.Snapshot, req *agent.Request) error {
		req.Messages[len(req.Messages)-1].Text += " (with a reminder)"
		return nil
	}
	for name, a := range map[string]agent.Agent{"windowed": windowed(), "unbounded": unbounded, "hooked": hooked} {
		store := checkpoint.NewMemory()
		thread := threadOf(t, a, graph.WithCheckpointer(store))
		converse(t, thread, 50)
		few := bytesIn(t, store)
		converse(t, thread, 450)
		many := bytesIn(t, store)
		t.Logf("%s: %d bytes a turn", name, many/500)
		if many > 12*few {
			t.Errorf("%s: 50 turns store %d bytes, and 500 store %d", name, few, many)
		}
	}
}

// A router reads the whole chat at each turn, and none of its replies is kept there.
func TestPromptsWithNoReplyToBuildOnShareTheirStorage(t *testing.T) {
	router, store := always("left"), checkpoint.NewMemory()
	node := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		_, err := agent.Agent{Model: router}.Run(ctx, "route", s, chat.View(s))
		return state.Update{chat.Write([]agent.Message{{Role: agent.RoleAssistant, Text: strings.Repeat("word ", 100)}})}, err
	}
	thread := compile(t, lone(node), graph.WithCheckpointer(store), graph.WithSetting(salt.Fixed{})).Thread("t")
	files := []agent.File{
		{MediaType: "image/png", Data: []byte("small")},
		{MediaType: "image/png", URL: "https://example.com/a.png"},
		{MediaType: "image/png", Data: []byte(strings.Repeat("large", 10_000))},
	}
	_, err := thread.Invoke(t.Context(), state.Update{chat.Write([]agent.Message{agent.UserMessage("Look.", files...)})})
	expect.NoError(t, err)
	converse(t, thread, 800)
	perTurn := bytesIn(t, store) / 800
	t.Logf("a turn stores %d bytes, and the mean prompt has 260 kB", perTurn)
	if perTurn > 16<<10 {
		t.Error("that is too much")
	}
	turns, err := agent.Turns(t.Context(), &thread.StoredThread, 0)
	expect.NoError(t, err)
	logged, err := agent.Prompt(t.Context(), &thread.StoredThread, turns[0])
	expect.NoError(t, err)
	same(t, "prompt", lastRequest(router).Messages, logged.Messages)
}

// Each visit of one run asks a new question about the same long history.
func TestPromptsOfOneRunBuildOnEachOtherWithNoReplyKept(t *testing.T) {
	const visits = 50
	var history []agent.Message
	for i := range 1000 {
		history = append(history, agent.UserMessage(fmt.Sprint(i, strings.Repeat(" word", 80))))
	}
	model, store, count := always("ok"), checkpoint.NewMemory(), state.Value[int]("count")
	var first int
	g := compile(t, graph.New(count).AddNode("ask", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		n := count.Get(s)
		if n == 1 {
			first = bytesIn(t, store)
		}
		_, err := agent.Agent{Model: model}.Run(ctx, "ask", s, slices.Concat(history, prompt(fmt.Sprint("question ", n))))
		if n == visits {
			return state.Update{graph.Goto(graph.End)}, err
		}
		return state.Update{count.Write(n + 1), graph.Goto("ask")}, err
	}, graph.Targets("ask", graph.End)).AddEdge(graph.Start, "ask"), graph.WithCheckpointer(store), graph.WithStepLimit(2*visits))
	thread := g.Thread("t")
	_, err := thread.Invoke(t.Context(), nil)
	expect.NoError(t, err)
	perTurn := (bytesIn(t, store) - first) / visits
	t.Logf("a turn stores %d bytes", perTurn)
	if perTurn > 2<<10 {
		t.Error("that is too much")
	}
	turns, err := agent.Turns(t.Context(), &thread.StoredThread, 0)
	expect.NoError(t, err)
	for _, i := range []int{0, 1, visits} {
		logged, err := agent.Prompt(t.Context(), &thread.StoredThread, turns[i])
		expect.NoError(t, err)
		equal(t, "prompt", outline(model.Requests()[i].Messages), outline(logged.Messages))
	}
}

// BenchmarkLongChat measures one exchange, after a number of them, under a window.
func BenchmarkLongChat(b *testing.B) {
	for _, earlier := range []int{200, 2000} {
		b.Run(fmt.Sprintf("after=%d", earlier), func(b *testing.B) {
			thread := threadOf(b, windowed())
			converse(b, thread, earlier)
			b.ReportAllocs()
			for b.Loop() {
				converse(b, thread, 1)
			}
		})
	}
}

// BenchmarkApprovals measures one agent loop that pauses at every turn.
func BenchmarkApprovals(b *testing.B) {
	for _, approvals := range []int{25, 250} {
		b.Run(fmt.Sprintf("approvals=%d", approvals), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				approveLoop(b, approvals)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*approvals), "ns/approval")
		})
	}
}
