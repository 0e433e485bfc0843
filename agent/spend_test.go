package agent_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func caps(unit string, n int64) graph.Option { return budget.WithCaps(budget.Amounts{unit: n}) }

// fanOut runs n tasks of node at once.
func fanOut(n int, node graph.NodeFunc) *graph.Builder {
	return graph.New(chat).AddNode("agent", node).AddEdge("agent", graph.End).
		AddFanOut(graph.Start, func(state.Snapshot) (routes []graph.Route) {
			for range n {
				routes = append(routes, graph.Send("agent"))
			}
			return routes
		}, "agent")
}

func TestParallelCallsShareOneLimit(t *testing.T) {
	for tasks, refused := range map[int]int{1: 2, 2: 10} {
		var d desk
		model := agenttest.Script(asks(strings.Split(strings.Repeat(",search a", 8)[1:], ",")...), agenttest.Text("done"))
		a := agent.Agent{Model: model, Tools: tools(d.tool("search").Unattended())}
		out, err := compile(t, fanOut(tasks, a.Node(chat)), caps(budget.Calls, 6)).Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		equal(t, "run and refused", []int{6, refused}, []int{len(d.runs), strings.Count(strings.Join(told(chat.Get(out)), ""), "!Not run: budget exhausted")})
	}
}

func TestBudgetOutlastsAPause(t *testing.T) {
	var d desk
	model := agenttest.Script(asks("send a"), asks("send b"), agenttest.Text("done"), asks("send c"))
	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(d.tool("send"))}, caps(budget.Calls, 1))
	_, err := thread.Invoke(t.Context(), says("go"))
	out, err := thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
	expect.NoError(t, err)
	holds(t, told(chat.Get(out)), "found a", "budget exhausted")
	_, err = thread.Invoke(t.Context(), says("again"))
	waiting(t, err, 1)
}

func TestTokensAndCostAreCountedOnce(t *testing.T) {
	first, second := asks("send a"), agenttest.Text("done")
	first.Usage, second.Usage = agent.Usage{InputTokens: 100, OutputTokens: 10}, agent.Usage{InputTokens: 200, CachedTokens: 101, OutputTokens: 20}
	send := new(desk).tool("send").Priced(func(hitl.Call) budget.Amounts { return budget.Amounts{budget.Cost: 5000} })
	thread := threadOf(t, agent.Agent{Model: agenttest.Script(first, second), Tools: tools(send),
		Price: &agent.Price{Input: 3_000_000, CachedInput: 300_000, Output: 15_000_000}})
	_, err := thread.Invoke(t.Context(), says("go"))
	_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
	expect.NoError(t, err)
	// The cached input costs 30.3, which is rounded up.
	equal(t, "spent", budget.Amounts{budget.Tokens: 330, budget.Cost: 300 + 150 + 5000 + 297 + 31 + 300, budget.Calls: 1, budget.CallsTo("send"): 1}, spent(t, thread))
}

// goBound is the bound on the input of a request that says only "go".
const goBound = 34

func TestLimitSentIsWhatTheBudgetHasLeft(t *testing.T) {
	for name, c := range map[string]struct {
		maxTokens int
		option    graph.Option
		want      int
	}{
		"no cap":       {0, caps(budget.Calls, 1), 0},
		"own limit":    {50, caps(budget.Tokens, 1000), 50},
		"default":      {0, caps(budget.Tokens, math.MaxInt64), 8192},
		"lowered":      {500, caps(budget.Tokens, 100), 100 - goBound},
		"by cost":      {0, caps(budget.Cost, 1000), (1000 - 2*goBound) / 10},
		"beyond int64": {math.MaxInt, caps(budget.Cost, 1000), (1000 - 2*goBound) / 10},
	} {
		model := agenttest.Script(agenttest.Text("done"))
		a := agent.Agent{Model: model, MaxTokens: c.maxTokens, Price: &agent.Price{Input: 2_000_000, Output: 10_000_000}}
		_, err := threadOf(t, a, c.option).Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		equal(t, name, c.want, model.Requests()[0].MaxTokens)
	}
}

func TestRunOutOfTokensGoesOnUnderAHigherCap(t *testing.T) {
	for limit, calls := range map[int64]int{goBound + 15: 0, goBound + 16: 1} {
		model := agenttest.Script(agenttest.Text(strings.Repeat("word ", 100)))
		thread := threadOf(t, agent.Agent{Model: model}, caps(budget.Tokens, limit))
		_, err := thread.Invoke(t.Context(), says("go"))
		fails(t, err, budget.ErrExhausted, "tokens")
		equal(t, "model calls", calls, len(model.Requests()))
		out, err := thread.With(caps(budget.Tokens, 1000)).Resume(t.Context())
		expect.NoError(t, err)
		equal(t, "answer's length", 500, len(answer(out)))
	}
}

func TestCapOnCostNeedsAPrice(t *testing.T) {
	a := agent.Agent{Model: agenttest.Script(agenttest.Text("done"))}
	_, err := threadOf(t, a, caps(budget.Cost, 0)).Invoke(t.Context(), says("go"))
	fails(t, err, graph.ErrInvalid, "no Price")
	a.Price = &agent.Price{}
	_, err = threadOf(t, a, caps(budget.Cost, 0)).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
}

func TestEveryAttemptIsCharged(t *testing.T) {
	type outcome struct {
		usage agent.Usage
		err   error
	}
	for name, c := range map[string]struct {
		first outcome
		want  int64
	}{
		"turned down":    {outcome{err: &agent.ModelError{Status: 429, Transient: true}}, 10},
		"cut off":        {outcome{err: &agent.ModelError{Transient: true}}, goBound + 100 + 10},
		"partly counted": {outcome{agent.Usage{InputTokens: 5, OutputTokens: 1}, &agent.ModelError{Transient: true}}, 5 + 100 + 10},
		"not counted":    {outcome{}, goBound + 100},
		"nonsense":       {outcome{usage: agent.Usage{InputTokens: -1, OutputTokens: -1, CachedTokens: 99}}, goBound + 100},
	} {
		synctest.Test(t, func(t *testing.T) {
			next := c.first
			model := agent.ModelFunc(func(context.Context, agent.Request) (agent.Reply, error) {
				now := next
				next = outcome{usage: agent.Usage{InputTokens: 7, OutputTokens: 3}}
				return agent.Reply{Message: agent.Message{Text: "done"}, Usage: now.usage}, now.err
			})
			thread := threadOf(t, agent.Agent{Model: model, MaxTokens: 100})
			_, err := thread.Invoke(t.Context(), says("go"))
			expect.NoError(t, err)
			equal(t, name, c.want, spent(t, thread)[budget.Tokens])
		})
	}
}

func TestBranchesWaitForReservationsInsteadOfFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reserved atomic.Int64
		model := agent.ModelFunc(func(_ context.Context, req agent.Request) (agent.Reply, error) {
			if n := reserved.Add(int64(req.MaxTokens)); n > 20_000 || req.MaxTokens != 8192 {
				t.Errorf("a call may write %d tokens, and those under way %d", req.MaxTokens, n)
			}
			defer reserved.Add(-int64(req.MaxTokens))
			time.Sleep(time.Second)
			return agent.Reply{Usage: agent.Usage{InputTokens: 7, OutputTokens: 3}}, nil
		})
		thread, start := compile(t, fanOut(10, agent.Agent{Model: model}.Node(chat)), caps(budget.Tokens, 20_000)).Thread("t"), time.Now()
		_, err := thread.Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		equal(t, "tokens", 100, spent(t, thread)[budget.Tokens])
		equal(t, "time, two calls at once", 5*time.Second, time.Since(start))
	})
}

func TestGreedyBranchesNeverPassTheCap(t *testing.T) {
	var used atomic.Int64
	model := agent.ModelFunc(func(_ context.Context, req agent.Request) (agent.Reply, error) {
		used.Add(int64(goBound + req.MaxTokens))
		return agent.Reply{Usage: agent.Usage{InputTokens: goBound, OutputTokens: req.MaxTokens}}, nil
	})
	thread := compile(t, fanOut(20, agent.Agent{Model: model, MaxTokens: 100}.Node(chat)), caps(budget.Tokens, 1000)).Thread("t")
	_, err := thread.Invoke(t.Context(), says("go"))
	fails(t, err, budget.ErrExhausted, "")
	equal(t, "used and counted", []int64{1000, 1000}, []int64{used.Load(), spent(t, thread)[budget.Tokens]})
}

func TestCallThatNeverSettledStaysChargedAndBlocksNobody(t *testing.T) {
	died := false
	model := agenttest.New(func(agent.Request) (agent.Reply, error) {
		if !died {
			died = true
			panic(errBoom)
		}
		return agenttest.Text("done"), nil
	})
	thread := threadOf(t, agent.Agent{Model: model, MaxTokens: 100}, caps(budget.Tokens, 2*goBound+150))
	_, err := thread.Invoke(t.Context(), says("go"))
	fails(t, err, errBoom, "")
	_, err = thread.Resume(t.Context())
	expect.NoError(t, err)
	equal(t, "the second call's limit", 50, model.Requests()[1].MaxTokens)
}

func TestInputThatWasCountedIsNotReservedByTheByte(t *testing.T) {
	long := strings.Repeat("word ", 2000)
	for edited, want := range map[bool]error{false: nil, true: budget.ErrExhausted} {
		model := agenttest.Script(asks("send a"), asks("send b"), agenttest.Text("done"))
		thread := threadOf(t, agent.Agent{Model: model, Tools: tools(new(desk).tool("send"))}, caps(budget.Tokens, 11_000))
		_, err := thread.Invoke(t.Context(), says(long))
		request := waiting(t, err, 1)[0]
		if edited { // the count was of another text
			expect.NoError(t, thread.Edit(t.Context(), state.Update{chat.Replace(prompt(long + "!"))}))
		}
		if _, err = thread.Resume(t.Context(), request.Accept("", "")); !edited {
			_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
		}
		if !errors.Is(err, want) {
			t.Errorf("edited %v: got %v, want %v", edited, err, want)
		}
	}
}

func TestBoundCoversTheDearerInputPrice(t *testing.T) {
	a := agent.Agent{Model: agenttest.Script(agenttest.Text("done")), Price: &agent.Price{Input: 1, CachedInput: 1_000_000}}
	_, err := threadOf(t, a, caps(budget.Cost, goBound-1)).Invoke(t.Context(), says("go"))
	fails(t, err, budget.ErrExhausted, "its input")
}

func TestApprovalWithNoThreadNamesTheCall(t *testing.T) {
	a := agent.Agent{Model: agenttest.Script(asks("send a")), Tools: tools(new(desk).tool("send"))}
	_, err := compile(t, lone(a.Node(chat))).Invoke(t.Context(), says("go"))
	fails(t, err, graph.ErrNoThread, `call "send" needs approval`)
}
