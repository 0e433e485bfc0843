package otel_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

var chat = agent.Messages("chat")

type query struct {
	Text string `json:"text"`
}

func echo(name string) *agent.Tool {
	return agent.NewTool(name, "Echoes.", func(_ context.Context, q query) (string, error) { return q.Text, nil })
}

// research fans out to an agent in a subgraph, which needs two approvals, and to
// three Sends, of which one asks a question.
func research(t *testing.T, options ...graph.Option) *graph.Graph {
	writer := agent.Agent{
		Tools: []*agent.Tool{echo("search").Unattended(), echo("publish"), echo("wipe")},
		Model: agenttest.Script(agenttest.Calls(
			agenttest.Call("search", `{"text":"a"}`), agenttest.Call("publish", `{"text":"b"}`),
			agenttest.Call("wipe", `{"text":"c"}`), agenttest.Call("made_up", `{}`),
		), agenttest.Text("Done.")),
	}
	team := subgraph(t, graph.New(chat).AddNode("brief", idle).AddNode("write", writer.Node(chat)).
		AddEdge(graph.Start, "brief").AddEdge("brief", "write").AddEdge("write", graph.End))
	return compile(t, graph.New(chat, item).AddNode("plan", idle).AddSubgraph("team", team).AddNode("report", idle).
		AddNode("check", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			if item.Get(s) == 2 {
				return asks(ctx, s)
			}
			return nil, nil
		}).
		AddEdge(graph.Start, "plan").
		AddFanOut("plan", func(state.Snapshot) []graph.Route {
			return []graph.Route{graph.Goto("team"), graph.Send("check", item.Write(1)), graph.Send("check", item.Write(2)), graph.Send("check", item.Write(3))}
		}, "team", "check").
		AddJoin([]string{"team", "check"}, "report").AddEdge("report", graph.End),
		append(options, graph.WithName("research"))...)
}

func question() state.Update {
	return state.Update{chat.Write([]agent.Message{agent.UserMessage("Go.")})}
}

func decide(p *graph.Paused) []graph.Answer {
	requests := hitl.Requests(p.Interrupts)
	return []graph.Answer{
		requests[0].Edit(json.RawMessage(`{"text":"edited"}`), "editor", ""), requests[1].Reject("editor", "no"),
		confirm.Answer(p.Interrupts[2].ID, true),
	}
}

func TestSpanTreeOfAParallelPausedAndResumedRun(t *testing.T) {
	// The two calls share a file, and no graph, store or provider.
	file := filepath.Join(t.TempDir(), "runs.db")
	open := func(b *backend) *graph.Thread {
		store, err := sqlite.Open(t.Context(), file)
		expect.NoError(t, err)
		t.Cleanup(func() { expect.NoError(t, store.Close()) })
		return research(t, graph.WithCheckpointer(store), b.option()).Thread("t1")
	}
	first, second := newBackend(t), newBackend(t)

	_, err := open(first).Invoke(t.Context(), question())
	p := pause(t, err)
	first.wantTree(`
invoke_workflow research paused
  node check
  node check
  node check paused
  node plan
  node team paused
    node brief
    node write paused
      invoke_agent write paused
        chat scripted
        execute_tool search
`)

	ctx, request := second.traces.Tracer("host").Start(t.Context(), "POST /approve")
	_, err = open(second).Resume(ctx, decide(p)...)
	expect.NoError(t, err)
	request.End()
	second.wantTree(`
POST /approve
  invoke_workflow research linked
    node check linked
    node report
    node team
      node write linked
        invoke_agent write
          chat scripted
          execute_tool publish
`)

	for _, name := range []string{"invoke_workflow research", "node check", "node write"} {
		before, after := first.span(name, "superstep.outcome", "paused"), second.span(name)
		if got, want := after.Links[0].SpanContext, before.SpanContext.WithRemote(true); !got.Equal(want) {
			t.Errorf("%s links to %v, want %v", name, got.SpanID(), want.SpanID())
		}
		expect.Equal(t, attrs(after.Attributes)["superstep.task.key"], attrs(before.Attributes)["superstep.task.key"])
	}
	expect.Equal(t, attrs(first.span("invoke_workflow research").Attributes), map[string]string{
		"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": "research", "gen_ai.conversation.id": "t1",
		"superstep.run": "1", "superstep.outcome": "paused", "superstep.interrupts": "3",
	})
	second.span("node write", "superstep.node", "team/write", "superstep.step", "2", "superstep.attempt", "2", "gen_ai.conversation.id", "t1")
	expect.Equal(t, second.span("chat scripted").SpanKind, trace.SpanKindClient)

	events := func(b *backend) map[string]bool {
		seen := map[string]bool{}
		for _, e := range b.span("node write").Events {
			a := attrs(e.Attributes)
			seen[e.Name+" "+a["gen_ai.tool.name"]+":"+a["superstep.call.action"]+a["superstep.call.status"]] = true
		}
		return seen
	}
	expect.Equal(t, events(first), map[string]bool{"superstep.call_asked publish:": true, "superstep.call_asked wipe:": true, "superstep.call_ended :invalid": true})
	expect.Equal(t, events(second), map[string]bool{"superstep.call_decided publish:edit": true, "superstep.call_decided wipe:reject": true, "superstep.call_ended wipe:rejected": true})
}

func TestEachCallLinksToTheLastOfItsRun(t *testing.T) {
	b, tries := newBackend(t), 0
	thread := compile(t, single(does(func(context.Context) error {
		if tries++; tries < 3 {
			return errBoom
		}
		return nil
	})), b.option()).Thread("t")
	_, _ = thread.Invoke(t.Context(), nil)
	_, _ = thread.Resume(t.Context())
	_, err := thread.Resume(t.Context())
	expect.NoError(t, err)
	_, err = thread.Invoke(t.Context(), nil)
	expect.NoError(t, err)

	var calls, links []trace.SpanID
	for _, s := range b.exporter.GetSpans() {
		if s.Name == "invoke_workflow g" {
			if calls, links = append(calls, s.SpanContext.SpanID()), append(links, trace.SpanID{}); len(s.Links) > 0 {
				links[len(links)-1] = s.Links[0].SpanContext.SpanID()
			}
		}
	}
	expect.Equal(t, links, []trace.SpanID{{}, calls[0], calls[1], {}})
}

func TestBreakpointIsAPause(t *testing.T) {
	b := newBackend(t)
	thread := compile(t, single(idle), b.option(), graph.WithPauseBefore("a")).Thread("t")
	_, err := thread.Invoke(t.Context(), nil)
	_ = pause(t, err)
	_, err = thread.Resume(t.Context())
	expect.NoError(t, err)
	b.wantTree(`
invoke_workflow g linked
  node a
invoke_workflow g paused
`)
}

func TestWaitIsCountedOnceAndWhole(t *testing.T) {
	for name, sampler := range map[string]sdktrace.Sampler{"sampled": sdktrace.AlwaysSample(), "unsampled": sdktrace.NeverSample()} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, store, flaky := newBackend(t, sdktrace.WithSampler(sampler)), checkpoint.NewMemory(), true
				thread := func() *graph.Thread {
					return compile(t, single(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
						_, err := asks(ctx, s)
						if err == nil && flaky {
							flaky, err = false, errBoom
						}
						time.Sleep(time.Second)
						return nil, err
					}, graph.Retry(graph.RetryPolicy{})), graph.WithCheckpointer(store), b.option()).Thread("t")
				}
				_, err := thread().Invoke(t.Context(), nil)
				_ = pause(t, err)
				time.Sleep(time.Hour)
				_, err = thread().Resume(t.Context()) // with no answer, the wait goes on
				p := pause(t, err)
				time.Sleep(time.Hour)
				_, err = thread().Resume(t.Context(), confirm.Answer(p.Interrupts[0].ID, true))
				expect.NoError(t, err)

				const a = "gen_ai.workflow.name=g,superstep.node=a"
				expect.Equal(t, b.points("superstep.wait.duration"), map[string]point{a: {1, 7200}})
				expect.Equal(t, b.points("superstep.node.duration"), map[string]point{
					a + ",superstep.outcome=paused":                        {1, 1},
					"error.type=_OTHER," + a + ",superstep.outcome=failed": {1, 1},
					a + ",superstep.outcome=done":                          {1, 1},
				})
				expect.Equal(t, b.points("superstep.run.duration")["gen_ai.workflow.name=g,superstep.outcome=paused"], point{2, 1})
			})
		})
	}
}
