package agent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/salt"
	"github.com/superstep/superstep/state"
)

func TestCallsOfOneReplyRunInParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var arrived sync.WaitGroup
		arrived.Add(3)
		meet := agent.NewTool("meet", "", func(_ context.Context, q query) (string, error) {
			arrived.Done()
			arrived.Wait()
			return q.Query, nil
		})
		model := agenttest.Script(asks("meet a", "meet b", "meet c"), agenttest.Text("done"))
		out, err := compile(t, lone(agent.Agent{Model: model, Tools: tools(meet.Unattended())}.Node(chat))).Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		equal(t, "results", []string{"a", "b", "c"}, told(chat.Get(out)))
		equal(t, "answer", "done", answer(out))
	})
}

func TestToolErrorsGoBackToTheModel(t *testing.T) {
	var d desk
	failing := agent.NewTool("failing", "", func(context.Context, query) (string, error) { return "", errBoom })
	reply := asks("failing a", "missing b", "hidden c")
	reply.Message.Calls = append(reply.Message.Calls, agenttest.Call("search", `{"query":`), agenttest.Call("search", `{"query":1}`), agenttest.Call("", `{}`))
	model := agenttest.Script(reply, agenttest.Text("sorry"))
	a := agent.Agent{Model: model, Tools: tools(failing.Unattended(), d.tool("search").Unattended(), d.tool("hidden").Unattended()), Exclude: []string{"hidden"}}
	out, err := threadOf(t, a).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	holds(t, told(chat.Get(out)), "!The call failed: boom", `!Not run: no tool "missing"`, `the tools are ["failing" "search"]`,
		"!Not run: the arguments are not JSON", "!Not run: invalid arguments", "!Not run: its name is empty")
	equal(t, "tools offered", 2, len(model.Requests()[0].Tools))
	d.ran(t)
}

func TestFatalErrorStopsTheRun(t *testing.T) {
	failure := agent.Fatal(errBoom)
	tool := agent.NewTool("db", "", func(context.Context, query) (string, error) { return "ok", failure })
	model := agenttest.Script(asks("db a"), agenttest.Text("done"))
	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(tool.Unattended().Repeatable())})
	_, err := thread.Invoke(t.Context(), says("go"))
	fails(t, err, errBoom, `call "db"`)
	failure = agent.Fatal(nil)
	out, err := thread.Resume(t.Context())
	expect.NoError(t, err)
	equal(t, "results", []string{"ok"}, told(chat.Get(out)))
	equal(t, "model calls", 2, len(model.Requests()))
}

func TestNoCallIsLeftWithoutAResult(t *testing.T) {
	type ending struct {
		tool    func(ctx context.Context, cancel func()) error
		gated   bool
		options []graph.Option
		want    func(error) bool
	}
	is := func(target error) func(error) bool { return func(err error) bool { return errors.Is(err, target) } }
	paused := func(err error) bool { return errors.As(err, new(*graph.Paused)) }
	for name, e := range map[string]ending{
		"cancel":       {tool: func(ctx context.Context, cancel func()) error { cancel(); return ctx.Err() }, want: is(context.Canceled)},
		"node timeout": {tool: func(ctx context.Context, _ func()) error { <-ctx.Done(); return ctx.Err() }, want: is(context.DeadlineExceeded)},
		"tool timeout": {tool: func(context.Context, func()) error { return context.DeadlineExceeded }, want: paused},
		"panic":        {tool: func(context.Context, func()) error { panic("bug") }, want: func(err error) bool { return errors.As(err, new(*graph.PanicError)) }},
		"undecided":    {gated: true, want: paused},
		"budget": {tool: func(context.Context, func()) error { return errors.New(strings.Repeat("long ", 1000)) }, want: is(budget.ErrExhausted),
			options: []graph.Option{budget.WithCaps(budget.Amounts{budget.Tokens: 2000})}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				tool := agent.NewTool("work", "", func(ctx context.Context, _ query) (string, error) { return "", e.tool(ctx, cancel) })
				if !e.gated {
					tool = tool.Unattended()
				}
				model := agenttest.New(func(req agent.Request) (agent.Reply, error) {
					if len(req.Messages) == 1 {
						return asks("work a"), nil
					}
					return agenttest.Text("hello"), nil
				})
				thread := compile(t, lone(agent.Agent{Model: model, Tools: tools(tool)}.Node(chat), graph.Timeout(time.Minute)), e.options...).Thread("t")
				if _, err := thread.Invoke(ctx, says("go")); !e.want(err) {
					t.Fatalf("the first run ended with %v", err)
				}
				out, err := thread.With(graph.WithAbandon()).Invoke(t.Context(), says("never mind"))
				expect.NoError(t, err)
				equal(t, "answer", "hello", answer(out))
			})
		})
	}
}

func TestEndlessCallsStopAndResume(t *testing.T) {
	var d desk
	model := agenttest.New(func(req agent.Request) (agent.Reply, error) {
		if len(req.Messages) > 60 {
			return agenttest.Text("done"), nil
		}
		return asks("search again"), nil
	})
	a := agent.Agent{Model: model, Tools: tools(d.tool("search").Unattended())}
	thread := compile(t, lone(a.Node(chat), graph.Retry(graph.RetryPolicy{}))).Thread("t")
	_, err := thread.Invoke(t.Context(), says("go"))
	fails(t, err, agent.ErrTurnLimit, "WithTurnLimit")
	limit, _ := errors.AsType[*agent.TurnLimitError](err)
	equal(t, "limit, messages and model calls", []int{25, 50, 25}, []int{limit.Limit, len(limit.Messages), len(model.Requests())})
	_, err = thread.Resume(t.Context())
	fails(t, err, agent.ErrTurnLimit, "25")
	out, err := thread.With(agent.WithTurnLimit(40)).Resume(t.Context())
	expect.NoError(t, err)
	equal(t, "model calls, tool calls and messages", []int{31, 30, 62}, []int{len(model.Requests()), len(d.runs), len(chat.Get(out))})
}

func TestTextBeforeACallIsStreamedAndTheCallRuns(t *testing.T) {
	var d desk
	first := asks("search a")
	first.Message.Text = "Let me look."
	a := agent.Agent{Model: agenttest.Script(first, agenttest.Text("Found it.")), Tools: tools(d.tool("search").Unattended())}
	var seen []string
	var streamed state.Snapshot
	sameIDs := graph.WithSetting(salt.Fixed{}) // for the messages of both threads
	for e, err := range threadOf(t, a, sameIDs).Stream(t.Context(), says("go")) {
		expect.NoError(t, err)
		switch data := e.Data.(type) {
		case agent.TokenEvent:
			seen = append(seen, fmt.Sprintf("%d %s", data.Turn, data.Text))
		case agent.ReplyEvent:
			seen = append(seen, string(data.Reply.Stop))
		case hitl.Event:
			seen = append(seen, string(data.Kind))
		}
		streamed = e.Values
	}
	equal(t, "events", []string{"1 Let ", "1 me ", "1 look.", "tool_calls", "call_proposed", "call_started", "call_ended", "2 Found ", "2 it.", "end"}, seen)
	invoked, err := threadOf(t, a, sameIDs).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	same(t, "state", chat.Get(invoked), chat.Get(streamed))
}

func TestCancelKeepsTheFinishedSibling(t *testing.T) {
	quick, slow := agenttest.Script(agenttest.Text("quick")), agenttest.Script(agenttest.Text("one two three"))
	finished := make(chan struct{})
	late := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
		<-finished
		return slow.Generate(ctx, req)
	})
	thread := compile(t, graph.New(chat).
		AddNode("quick", agent.Agent{Model: quick}.Node(chat)).AddNode("slow", agent.Agent{Model: late}.Node(chat)).
		AddEdge(graph.Start, "quick").AddEdge(graph.Start, "slow").AddEdge("quick", graph.End).AddEdge("slow", graph.End)).Thread("t")
	attempts := map[int]bool{}
	for e := range thread.Stream(t.Context(), says("go")) {
		if e.Finished {
			close(finished)
		}
		if _, ok := e.Data.(agent.TokenEvent); ok && e.Node == "slow" {
			attempts[e.Attempt] = e.Provisional
			break
		}
	}
	st, err := thread.State(t.Context())
	expect.NoError(t, err)
	equal(t, "kept", "quick", answer(st.Values))
	for e, err := range thread.StreamResume(t.Context()) {
		expect.NoError(t, err)
		if _, ok := e.Data.(agent.TokenEvent); ok {
			equal(t, "the node that streams", "slow", e.Node)
		}
	}
	equal(t, "provisional attempts", map[int]bool{1: true}, attempts)
	equal(t, "model calls", []int{1, 2}, []int{len(quick.Requests()), len(slow.Requests())})
}

func TestModelCallsAreRetriedInOneLayer(t *testing.T) {
	for failure, want := range map[agent.ModelError]int{{Status: 400}: 1, {Status: 429, Transient: true}: 3, {Message: "reset", Transient: true}: 3} {
		synctest.Test(t, func(t *testing.T) {
			model := agenttest.New(func(agent.Request) (agent.Reply, error) { return agent.Reply{}, &failure })
			_, err := compile(t, lone(agent.Agent{Model: model}.Node(chat), graph.Retry(graph.RetryPolicy{}))).Invoke(t.Context(), says("go"))
			fails(t, err, &failure, "")
			equal(t, failure.Error(), want, len(model.Requests()))
		})
	}
}

func TestUnfinishedReplyIsNeverActedOn(t *testing.T) {
	for stop, want := range map[agent.StopReason]error{agent.StopTruncated: agent.ErrTruncated, agent.StopRefused: agent.ErrRefused} {
		var d desk
		model := agenttest.New(func(agent.Request) (agent.Reply, error) {
			reply := asks("search a")
			reply.Stop, reply.Usage = stop, agent.Usage{InputTokens: 7, OutputTokens: 3}
			return reply, nil
		})
		thread := threadOf(t, agent.Agent{Model: model, Tools: tools(d.tool("search").Unattended().Final())})
		_, err := thread.Invoke(t.Context(), says("go"))
		fails(t, err, want, "")
		d.ran(t)
		equal(t, "spent", budget.Amounts{budget.Tokens: 10}, spent(t, thread))
		stop = agent.StopToolCalls
		_, err = thread.Resume(t.Context())
		expect.NoError(t, err)
		d.ran(t, "search a")
	}
}

func TestCarelessModelStillLeavesAValidHistory(t *testing.T) {
	var d desk
	model := agent.ModelFunc(func(_ context.Context, req agent.Request) (agent.Reply, error) {
		if len(req.Messages) > 1 {
			return agenttest.Text("bad \xff byte"), req.Validate()
		}
		reply := asks("search a", "search b", "search c")
		reply.Message.Calls[1].ID, reply.Message.Calls[2].ID = "x", "x"
		return reply, nil
	})
	out, err := threadOf(t, agent.Agent{Model: model, Tools: tools(d.tool("search").Unattended())}).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	equal(t, "answer", "bad \uFFFD byte", answer(out))
	d.ran(t, "search a", "search b", "search c")
}

func TestAgentsTakeTurnsInOneConversation(t *testing.T) {
	model := agenttest.Script(agenttest.Text("draft"), agenttest.Text("critique"))
	node := agent.Agent{Model: model}.Node(chat)
	out, err := compile(t, graph.New(chat).AddNode("a", node).AddNode("b", node).
		AddEdge(graph.Start, "a").AddEdge("a", "b").AddEdge("b", graph.End)).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	same(t, "chat", []agent.Message{agent.UserMessage("go"),
		{Role: agent.RoleAssistant, Author: "a", Text: "draft"}, {Role: agent.RoleAssistant, Author: "b", Text: "critique"}}, chat.Get(out))
}

func TestMiddlewareWrapsEveryModelAndToolCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type span struct{}
		var log []string
		named := func(name string) graph.Option {
			return agent.WithModelMiddleware(func(ctx context.Context, req agent.Request, next agent.Model) (agent.Reply, error) {
				outer, _ := ctx.Value(span{}).(string)
				reply, err := next.Generate(context.WithValue(ctx, span{}, outer+name), req)
				if name == "a" {
					log = append(log, fmt.Sprint("chat ", reply.Usage.OutputTokens, " ", err))
				}
				return reply, err
			})
		}
		script := agenttest.Script(asks("search a"), agenttest.Text("done"))
		model := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
			if equal[any](t, "span", "ab", ctx.Value(span{})); log == nil {
				return agent.Reply{}, &agent.ModelError{Message: "busy", Transient: true}
			}
			return script.Generate(ctx, req)
		})
		inner := compile(t, lone(agent.Agent{Model: model, Tools: tools(new(desk).tool("search").Unattended())}.Node(chat)))
		_, err := compile(t, graph.New(chat).AddSubgraph("sub", inner.With(graph.WithCheckpointer(nil))).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End), named("a"), named("b"),
			hitl.WithCallMiddleware(func(ctx context.Context, c hitl.Call, next func(context.Context) error) error {
				log = append(log, "tool "+c.Name)
				return next(ctx)
			})).Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		equal(t, "spans", []string{"chat 0 busy", "chat 5 <nil>", "tool search", "chat 1 <nil>"}, log)
	})
}

func TestFaultyAgentIsRefusedBeforeAnyCall(t *testing.T) {
	model, search := agenttest.Script(), new(desk).tool("search")
	for text, a := range map[string]agent.Agent{
		"no Model":           {},
		"negative":           {Model: model, Price: &agent.Price{Output: -1}},
		"needs a ForceTool":  {Model: model, MustRun: true},
		"is nil":             {Model: model, Tools: tools(nil)},
		"two of its tools":   {Model: model, Tools: tools(search, search.Final())},
		"check the spelling": {Model: model, Tools: tools(search), Exclude: []string{"serch"}},
		"is excluded":        {Model: model, Tools: tools(search), ForceTool: "search", Exclude: []string{"search"}},
		"no tool to propose": {Model: model, MinProposals: 1},
	} {
		_, err := threadOf(t, a).Invoke(t.Context(), says("go"))
		fails(t, err, graph.ErrInvalid, text)
	}
	a := agent.Agent{Model: model}
	_, err := threadOf(t, a, agent.WithTurnLimit(0)).Invoke(t.Context(), says("go"))
	fails(t, err, graph.ErrInvalid, "WithTurnLimit")
	_, err = a.Run(t.Context(), "k", state.Snapshot{}, prompt("go"))
	fails(t, err, graph.ErrInvalid, "graphtest")
	equal(t, "model calls", 0, len(model.Requests()))
}

func TestOneKeyNeverServesTwoPrompts(t *testing.T) {
	a := agent.Agent{Model: agenttest.Script(agenttest.Text("hi"))}
	twice := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		_, first := a.Run(ctx, "k", s, prompt("one"))
		_, second := a.Run(ctx, "k", s, prompt("two"))
		return nil, errors.Join(first, second)
	}
	inTool := agent.NewTool("sub", "", func(ctx context.Context, _ query) (string, error) {
		_, err := twice(ctx, state.Snapshot{})
		return "", agent.Fatal(err)
	})
	outer := agent.Agent{Model: agenttest.Script(asks("sub a")), Tools: tools(inTool.Unattended())}
	for _, node := range []graph.NodeFunc{twice, outer.Node(chat)} {
		_, err := compile(t, lone(node)).Invoke(t.Context(), says("go"))
		fails(t, err, graph.ErrInvalid, "used twice")
	}
}
