package agent_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func stored(t *testing.T, thread *graph.Thread) state.Snapshot {
	t.Helper()
	s, err := thread.State(t.Context())
	expect.NoError(t, err)
	return s.Values
}

// flatAndNested runs a test on an agent's node, and on the same inside a subgraph.
func flatAndNested(t *testing.T, test func(t *testing.T, open func(agent.Agent) *graph.Thread)) {
	t.Run("flat", func(t *testing.T) { test(t, func(a agent.Agent) *graph.Thread { return threadOf(t, a) }) })
	t.Run("nested", func(t *testing.T) {
		test(t, func(a agent.Agent) *graph.Thread {
			inner, err := lone(a.Node(chat)).Compile()
			expect.NoError(t, err)
			return compile(t, graph.New(chat, notes, cart).AddSubgraph("sub", inner).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End)).Thread("t")
		})
	})
}

func TestTurnsCanBeReadWhileTheAgentRunsWaitsOrHasFailed(t *testing.T) {
	flatAndNested(t, func(t *testing.T, open func(agent.Agent) *graph.Thread) {
		var thread *graph.Thread
		var running []agent.Message
		peek := agent.NewTool("peek", "", func(context.Context, query) (string, error) {
			running = chat.Get(stored(t, thread))
			return "seen", nil
		})
		script, failure := agenttest.Script(asks("peek a"), asks("add tea"), agenttest.Text("done")), errBoom
		model := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
			if len(req.Messages) == 5 && failure != nil {
				return agent.Reply{}, failure
			}
			return script.Generate(ctx, req)
		})
		thread = open(agent.Agent{Model: model, Tools: tools(peek.ReadOnly(), addToCart())})

		paused, err := thread.Invoke(t.Context(), says("go"))
		request := waiting(t, err, 1)[0]
		equal(t, "as stored", chat.Get(paused), chat.Get(stored(t, thread)))
		failed, err := thread.Resume(t.Context(), request.Accept("", ""))
		fails(t, err, errBoom, "")
		equal(t, "cart", []string{"tea"}, cart.Get(stored(t, thread)))
		failure = nil
		out, err := thread.Resume(t.Context())
		expect.NoError(t, err)

		final := chat.Get(out)
		equal(t, "chat", []string{"user: go", "assistant: peek", "tool: seen", "assistant: add", "tool: [tea]", "assistant: done"}, outline(final))
		equal(t, "while running", final[:2], running)
		equal(t, "while paused", final[:4], chat.Get(paused))
		equal(t, "once failed", final[:5], chat.Get(failed))
	})
}

func TestStopTakesEffectBetweenTurns(t *testing.T) {
	for name, wrap := range map[string]func(agent.Agent) agent.Agent{
		"agent":     func(a agent.Agent) agent.Agent { return a },
		"sub-agent": func(a agent.Agent) agent.Agent { return supervising(a, "work") },
	} {
		t.Run(name, func(t *testing.T) {
			stop, runs := make(chan struct{}), 0
			work := agent.NewTool("work", "", func(context.Context, query) (string, error) {
				runs++
				if runs == 2 {
					close(stop)
				}
				return "ok", nil
			})
			model := agenttest.Script(append(slices.Repeat([]agent.Reply{asks("work a")}, 5), agenttest.Text("done"))...)
			thread := threadOf(t, wrap(agent.Agent{Name: "worker", Model: model, Tools: tools(work.Unattended())}))
			_, err := thread.With(graph.WithStop(stop)).Invoke(t.Context(), says("go"))
			fails(t, err, graph.ErrStopped, "")
			equal(t, "calls of the tool and the model", []int{2, 2}, []int{runs, len(model.Requests())})
			out, err := thread.Resume(t.Context())
			expect.NoError(t, err)
			equal(t, "calls of the tool and the model", []int{5, 6}, []int{runs, len(model.Requests())})
			equal(t, "answer", "done", answer(out))
		})
	}
}

func TestAbandoningKeepsTurnsAndClosesOpenCalls(t *testing.T) {
	flatAndNested(t, func(t *testing.T, open func(agent.Agent) *graph.Thread) {
		var d desk
		wire := agent.NewTool("wire", "", func(context.Context, query) (string, error) { return "", context.DeadlineExceeded })
		model := agenttest.Exchanges(map[string][]agent.Reply{
			"go":         {asks("email ann", "add tea"), asks("pay a", "email bob", "wire b", "add jam")},
			"never mind": {agenttest.Text("Fine.")},
		})
		thread := open(agent.Agent{Model: model, Tools: tools(d.tool("email").Unattended(), d.tool("pay"), wire.Unattended(), addToCart().Unattended())})
		_, err := thread.Invoke(t.Context(), says("go"))
		waiting(t, err, 2)
		out, err := thread.With(graph.WithAbandon()).Invoke(t.Context(), says("never mind"))
		expect.NoError(t, err)
		holds(t, outline(chat.Get(out)), "go", "email | add", "found ann | [tea]", "pay | email | wire | add",
			"!Not run", "found bob", "!The call may or may not", "[tea jam]", "never mind", "Fine.")
		expect.NoError(t, agent.Request{Messages: chat.Get(out)}.Validate())
		equal(t, "cart", []string{"tea", "jam"}, cart.Get(out))
		d.ran(t, "email ann", "email bob")
	})
}

func TestMessageThatArrivesDuringAnApprovalGoesAfterTheCall(t *testing.T) {
	flatAndNested(t, testLateMessage)
}

func testLateMessage(t *testing.T, open func(agent.Agent) *graph.Thread) {
	pause := func(t *testing.T) (*graph.Thread, *agenttest.Model, error) {
		model := agenttest.Script(asks("pay a"), asks("pay b"), agenttest.Text("done"))
		thread := open(agent.Agent{Model: model, Tools: tools(new(desk).tool("pay"))})
		_, err := thread.Invoke(t.Context(), says("go"))
		expect.NoError(t, thread.Edit(t.Context(), says("later")))
		equal(t, "meanwhile", []string{"user: go", "assistant: pay", "user: later"}, outline(chat.Get(stored(t, thread))))
		return thread, model, err
	}
	t.Run("approved", func(t *testing.T) {
		thread, model, err := pause(t)
		_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
		expect.NoError(t, thread.Edit(t.Context(), says("later still")))
		out, err := thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
		expect.NoError(t, err)
		want := []string{"user: go", "assistant: pay", "tool: found a", "user: later", "assistant: pay", "tool: found b", "user: later still", "assistant: done"}
		equal(t, "chat", want, outline(chat.Get(out)))
		equal(t, "shown", want[:7], outline(lastRequest(model).Messages))
	})
	t.Run("written back", func(t *testing.T) {
		thread, model, err := pause(t)
		expect.NoError(t, thread.Edit(t.Context(), state.Update{chat.Replace(chat.Get(stored(t, thread)))}))
		out, err := thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
		waiting(t, err, 1)
		want := []string{"user: go", "assistant: pay", "tool: found a", "user: later", "assistant: pay"}
		equal(t, "chat", want, outline(chat.Get(out)))
		equal(t, "shown", want[:4], outline(lastRequest(model).Messages))
	})
	t.Run("abandoned", func(t *testing.T) {
		thread, _, _ := pause(t)
		out, err := thread.With(graph.WithAbandon()).Invoke(t.Context(), says("stop"))
		waiting(t, err, 1)
		holds(t, outline(chat.Get(out)), "go", "pay", "!Not run", "later", "stop", "pay")
	})
}

func TestTurnLimitHoldsAtAPlainResume(t *testing.T) {
	model := agenttest.New(func(req agent.Request) (agent.Reply, error) { return asks(fmt.Sprint("pay ", len(req.Messages))), nil })
	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(new(desk).tool("pay"))})
	_, err := thread.With(agent.WithTurnLimit(1)).Invoke(t.Context(), says("go"))
	_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
	if !errors.Is(err, agent.ErrTurnLimit) || len(model.Requests()) != 1 {
		t.Errorf("got %v after %d model calls", err, len(model.Requests()))
	}
}

func TestSubgraphKeepsItsOwnTurnLimit(t *testing.T) {
	model := agenttest.New(func(agent.Request) (agent.Reply, error) { return asks("search a"), nil })
	inner, err := lone(agent.Agent{Model: model, Tools: tools(returning("x"))}.Node(chat)).Compile(agent.WithTurnLimit(2))
	expect.NoError(t, err)
	_, err = compile(t, graph.New(chat).AddSubgraph("sub", inner).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End)).Invoke(t.Context(), says("go"))
	fails(t, err, agent.ErrTurnLimit, "in 2 turns")
}

func TestErrorRouteKeepsFinishedTurns(t *testing.T) {
	for _, onThread := range []bool{true, false} {
		var d desk
		script := agenttest.Script(asks("email ann", "add tea"))
		model := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
			if len(req.Messages) > 1 {
				return agent.Reply{}, errBoom
			}
			return script.Generate(ctx, req)
		})
		first := agent.Agent{Model: model, Tools: tools(d.tool("email").Unattended(), addToCart().Unattended())}
		spare := always("It has gone.")
		g := compile(t, lone(first.Node(chat), graph.OnError("spare", nil)).AddNode("spare", agent.Agent{Model: spare}.Node(chat)).AddEdge("spare", graph.End))
		invoke := g.Invoke
		if onThread {
			invoke = g.Thread("t").Invoke
		}
		out, err := invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		want := []string{"user: go", "assistant: email | add", "tool: found ann | [tea]", "assistant: It has gone."}
		equal(t, "chat", want, outline(chat.Get(out)))
		equal(t, "shown", want[:3], outline(lastRequest(spare).Messages))
		equal(t, "cart", []string{"tea"}, cart.Get(out))
	}
}

func TestEditThatUnfinishedTurnsWouldUndoIsRefused(t *testing.T) {
	flatAndNested(t, func(t *testing.T, open func(agent.Agent) *graph.Thread) {
		model := agenttest.Script(asks("add tea"), asks("pay a"), agenttest.Text("done"))
		thread := open(agent.Agent{Model: model, Tools: tools(addToCart().Unattended(), new(desk).tool("pay"))})
		paused, err := thread.Invoke(t.Context(), says("go"))
		request := waiting(t, err, 1)[0]
		messages := chat.Get(paused)
		messages[0].Text, messages[2].Results[0].Text = "go on", "redacted"
		for _, w := range []state.Write{
			cart.Write([]string{"coffee"}),
			chat.Write(messages[2:3]),
			chat.Replace(messages),
			chat.Write([]agent.Message{agent.RemoveMessage(messages[1].ID)}),
		} {
			fails(t, thread.Edit(t.Context(), state.Update{w}), graph.ErrConflict, "over the edit")
		}
		expect.NoError(t, thread.Edit(t.Context(), state.Update{chat.Write(messages[:1]), notes.Write("seen"), cart.Write([]string{"tea"})}))
		out, err := thread.Resume(t.Context(), request.Accept("", ""))
		expect.NoError(t, err)
		holds(t, outline(chat.Get(out)), "go on", "add", "[tea]", "pay", "found a", "done")
	})
}

func TestModelIsToldWhatAnUnfinishedSubAgentHadRun(t *testing.T) {
	var d desk
	worker := agent.Agent{Name: "worker", Tools: tools(d.tool("email").Unattended(), d.tool("pay")), Model: agenttest.Script(asks("email ann", "pay a"))}
	middle := supervising(worker, "work")
	middle.Name = "middle"
	top := supervising(middle, "work")
	thread := threadOf(t, top)
	_, err := thread.Invoke(t.Context(), says("go"))
	waiting(t, err, 1)
	out, _ := thread.With(graph.WithAbandon()).Invoke(t.Context(), says("never mind"))
	holds(t, told(chat.Get(out))[:1], `had a result. Inside it, calls to these tools had succeeded: ["email"].`)

	worker.MaxTurns, worker.Model = 1, agenttest.Script(asks("email bob"))
	out, err = threadOf(t, supervising(worker, "work")).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	holds(t, told(chat.Get(out)), `had succeeded: ["email"].`)
}
