package agent_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
)

// described is a model that says something of itself, as the adapters do.
type described struct {
	agent.Model
	info agent.ModelInfo
}

func (d described) Info() agent.ModelInfo { return d.info }

func TestCacheWritesArePriced(t *testing.T) {
	reply := agenttest.Text("done")
	reply.Usage = agent.Usage{InputTokens: 1111, CachedTokens: 1000, CacheWriteTokens: 110, LongCacheWriteTokens: 10, OutputTokens: 1}
	for want, price := range map[int64]agent.Price{
		4 + 1000 + 100*5 + 10*8: {Input: 4e6, CachedInput: 1e6},
		4 + 1000 + 100*6 + 10*7: {Input: 4e6, CachedInput: 1e6, CacheWrite: 6e6, LongCacheWrite: 7e6},
	} {
		thread := threadOf(t, agent.Agent{Model: agenttest.Script(reply), Price: &price})
		_, err := thread.Invoke(t.Context(), says("go"))
		must(t, err)
		equal(t, "cost", want, spent(t, thread)[budget.Cost])
	}
}

func TestBoundCoversACacheWrite(t *testing.T) {
	model := described{agenttest.Script(agenttest.Text("done")), agent.ModelInfo{WritesCache: true}}
	a := agent.Agent{Model: model, Price: &agent.Price{Input: 1e6}}
	_, err := threadOf(t, a, caps(budget.Cost, 2*goBound-1)).Invoke(t.Context(), says("go"))
	fails(t, err, budget.ErrExhausted, "its input")
	_, err = threadOf(t, a, caps(budget.Cost, 2*goBound)).Invoke(t.Context(), says("go"))
	must(t, err)
}

func TestCapKeepsTheLimitThatAModelCallsFor(t *testing.T) {
	script := agenttest.Script(agenttest.Text("done"))
	a := agent.Agent{Model: described{script, agent.ModelInfo{MaxTokens: 40_000}}}
	_, err := threadOf(t, a, caps(budget.Tokens, math.MaxInt32)).Invoke(t.Context(), says("go"))
	must(t, err)
	equal(t, "limit", 40_000, script.Requests()[0].MaxTokens)
}

func TestProviderToolsCountInTheBudget(t *testing.T) {
	reply := agenttest.Text("done")
	reply.Usage = agent.Usage{InputTokens: 10, OutputTokens: 1, ProviderCalls: 2}
	script := agenttest.Script(reply)
	search := agent.ProviderTool{Definition: json.RawMessage(`{"type":"web_search"}`), MaxUses: 3}
	a := agent.Agent{Model: script, Price: &agent.Price{}, Settings: agent.Settings{ProviderTools: []agent.ProviderTool{search}}}

	_, err := threadOf(t, a, caps(budget.Cost, 300)).Invoke(t.Context(), says("go"))
	fails(t, err, graph.ErrInvalid, "no ProviderCall")

	a.Price.ProviderCall = 100
	for unit, tooLittle := range map[string]int64{budget.Cost: 299, budget.Calls: 2} {
		_, err = threadOf(t, a, caps(unit, tooLittle)).Invoke(t.Context(), says("go"))
		fails(t, err, budget.ErrExhausted, unit)
	}
	equal(t, "model calls", 0, len(script.Requests()))

	thread := threadOf(t, a, caps(budget.Cost, 300))
	_, err = thread.Invoke(t.Context(), says("go"))
	must(t, err)
	equal(t, "spent", budget.Amounts{budget.Tokens: 11, budget.Cost: 200, budget.Calls: 2}, spent(t, thread))
}
