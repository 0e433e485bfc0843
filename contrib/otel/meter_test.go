package otel_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
)

func TestModelCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, tries := newBackend(t), 0
		_, err := compile(t, single(generates(func(_ context.Context, req agent.Request) (agent.Reply, error) {
			reply := agent.Reply{Provider: "acme", Model: "m1-0501", Requested: "m1"}
			if tries++; tries == 1 {
				return reply, &agent.ModelError{Status: 429, Code: "slow_down", RequestID: "r1", Transient: true}
			}
			for range 3 {
				time.Sleep(time.Second)
				expect.NoError(t, req.OnToken("ha"))
			}
			reply.Message, reply.Stop = agent.Message{Role: agent.RoleAssistant, Text: "hahaha"}, agent.StopEnd
			reply.Usage = agent.Usage{InputTokens: 100, OutputTokens: 7, CachedTokens: 60, CacheWriteTokens: 30, ProviderCalls: 2}
			return reply, nil
		})), b.option()).Invoke(t.Context(), nil)
		expect.NoError(t, err)

		b.wantTree("\ninvoke_workflow g\n  node a\n    invoke_agent a\n      chat m1\n      chat m1 failed !429\n")
		b.span("invoke_agent a", "gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", "a")
		b.span("chat m1", "superstep.provider.error_code", "slow_down", "superstep.provider.request_id", "r1")
		expect.Equal(t, attrs(b.span("chat m1", "superstep.outcome", "done").Attributes), map[string]string{
			"gen_ai.operation.name": "chat", "gen_ai.workflow.name": "g", "gen_ai.provider.name": "acme",
			"gen_ai.request.model": "m1", "gen_ai.response.model": "m1-0501", "gen_ai.response.finish_reasons": "[stop]",
			"gen_ai.usage.input_tokens": "100", "gen_ai.usage.output_tokens": "7", "gen_ai.usage.cache_read.input_tokens": "60",
			"gen_ai.usage.cache_creation.input_tokens": "30", "superstep.provider.calls": "2",
			"gen_ai.response.time_to_first_chunk": "1", "superstep.outcome": "done",
		})
		const model, workflow = "gen_ai.operation.name=chat,gen_ai.provider.name=acme,gen_ai.request.model=m1,", "gen_ai.workflow.name=g"
		expect.Equal(t, b.points("gen_ai.client.token.usage"), map[string]point{
			model + "gen_ai.token.type=input," + workflow:  {1, 100},
			model + "gen_ai.token.type=output," + workflow: {1, 7},
		})
		expect.Equal(t, b.points("gen_ai.client.operation.duration"), map[string]point{
			model + workflow + ",superstep.outcome=done":                       {1, 3},
			"error.type=429," + model + workflow + ",superstep.outcome=failed": {1, 0},
		})
	})
}

func TestResumeCountsNothingAgain(t *testing.T) {
	b := newBackend(t)
	thread := research(t, b.option()).Thread("t")
	_, err := thread.Invoke(t.Context(), question())
	_, err = thread.Resume(t.Context(), decide(pause(t, err))...)
	expect.NoError(t, err)
	const rest = "gen_ai.workflow.name=research,superstep.call.status="
	expect.Equal(t, b.points("superstep.tool.calls"), map[string]point{
		"gen_ai.tool.name=search," + rest + "done":   {Count: 1},
		"gen_ai.tool.name=publish," + rest + "done":  {Count: 1},
		"gen_ai.tool.name=wipe," + rest + "rejected": {Count: 1},
		rest + "invalid": {Count: 1},
	})
	for name, want := range map[string]int{"gen_ai.client.token.usage": 4, "superstep.tool.duration": 2, "superstep.wait.duration": 2} {
		got := 0
		for _, p := range b.points(name) {
			got += p.Count
		}
		if got != want {
			t.Errorf("%s has %d measurements, want %d", name, got, want)
		}
	}
}

func TestCardinalityIsBounded(t *testing.T) {
	b, n := newBackend(t), 0
	g := compile(t, single(does(func(ctx context.Context) error {
		_, err := hitl.Gate[int]{
			Policy: func(hitl.Call) hitl.Permission { return hitl.Allow },
			Do:     func(context.Context, hitl.Call) (int, error) { return 0, fmt.Errorf("error %d", n) },
		}.Run(ctx, "batch", hitl.Call{Name: fmt.Sprint("tool", n), ID: fmt.Sprint(n)})
		return err
	})), b.option())
	for n = range 520 {
		_, err := g.Thread(fmt.Sprint(n)).Invoke(t.Context(), nil)
		expect.NoError(t, err)
	}
	for name, want := range map[string]int{"superstep.run.duration": 1, "superstep.node.duration": 1, "superstep.tool.duration": 501, "superstep.tool.calls": 501} {
		if got := len(b.points(name)); got != want {
			t.Errorf("%s has %d series, want %d", name, got, want)
		}
	}
	expect.Equal(t, b.points("superstep.tool.calls")["gen_ai.tool.name=_OTHER,gen_ai.workflow.name=g,superstep.call.status=failed"].Count, 20)
	b.span("execute_tool tool519", "gen_ai.tool.name", "tool519", "gen_ai.tool.call.id", "519", "gen_ai.operation.name", "execute_tool")
}
