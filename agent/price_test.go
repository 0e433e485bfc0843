package agent_test

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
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
		expect.NoError(t, err)
		equal(t, "cost", want, spent(t, thread)[budget.Cost])
	}
}

func TestBoundCoversACacheWrite(t *testing.T) {
	model := described{agenttest.Script(agenttest.Text("done")), agent.ModelInfo{WritesCache: true}}
	a := agent.Agent{Model: model, Price: &agent.Price{Input: 1e6}}
	_, err := threadOf(t, a, caps(budget.Cost, 2*goBound-1)).Invoke(t.Context(), says("go"))
	fails(t, err, budget.ErrExhausted, "its input")
	_, err = threadOf(t, a, caps(budget.Cost, 2*goBound)).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
}

func TestCapKeepsTheLimitThatAModelCallsFor(t *testing.T) {
	script := agenttest.Script(agenttest.Text("done"))
	a := agent.Agent{Model: described{script, agent.ModelInfo{MaxTokens: 40_000}}}
	_, err := threadOf(t, a, caps(budget.Tokens, math.MaxInt32)).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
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
	expect.NoError(t, err)
	equal(t, "spent", budget.Amounts{budget.Tokens: 11, budget.Cost: 200, budget.Calls: 2}, spent(t, thread))
}

// greedy reports as much input as a model with that context can.
func greedy(context int) described {
	return described{agenttest.New(func(req agent.Request) (agent.Reply, error) {
		reply := agenttest.Text("done")
		reply.Usage = agent.Usage{InputTokens: 200_000 * (1 + req.Settings.MaxProviderCalls()), OutputTokens: 1}
		return reply, nil
	}), agent.ModelInfo{ContextTokens: context}}
}

func TestCapHoldsForInputThatOnlyTheContextLimits(t *testing.T) {
	search := agent.ProviderTool{Definition: json.RawMessage(`{"type":"web_search"}`), MaxUses: 1}
	for name, c := range map[string]struct {
		files   []agent.File
		tools   []agent.ProviderTool
		refusal error
	}{
		"a small PDF":       {files: []agent.File{{MediaType: "Application/PDF", Data: []byte("%PDF")}}, refusal: agent.ErrUnsupportedFile},
		"text by URL":       {files: []agent.File{{MediaType: "text/plain", URL: "https://example.com/a"}}, refusal: agent.ErrUnsupportedFile},
		"a zipped document": {files: []agent.File{{MediaType: "application/vnd.oasis.opendocument.text", Data: []byte("PK")}}, refusal: agent.ErrUnsupportedFile},
		"a search":          {tools: []agent.ProviderTool{search}, refusal: graph.ErrInvalid},
	} {
		for _, unit := range []string{budget.Tokens, budget.Cost} {
			t.Run(name+"/"+unit, func(t *testing.T) {
				run := func(context int, options ...graph.Option) (used int64, err error) {
					a := agent.Agent{Model: greedy(context), Price: &agent.Price{Input: 1e6, ProviderCall: 1}, Settings: agent.Settings{ProviderTools: c.tools}}
					thread := threadOf(t, a, options...)
					_, err = thread.Invoke(t.Context(), state.Update{chat.Write([]agent.Message{agent.UserMessage("go", c.files...)})})
					return spent(t, thread)[unit], err
				}
				used, err := run(0, caps(unit, 1e9))
				fails(t, err, c.refusal, "ContextTokens")
				equal(t, "used", 0, used)
				used, err = run(200_000, caps(unit, 199_000))
				fails(t, err, budget.ErrExhausted, "its input")
				equal(t, "used", 0, used)
				_, err = run(200_000, caps(unit, 700_000))
				expect.NoError(t, err)
				_, err = run(0)
				expect.NoError(t, err)
			})
		}
	}
}

func TestFileWithNoBoundDoesNotWedgeACappedThread(t *testing.T) {
	for _, context := range []int{0, 200_000} {
		model := always("ok")
		thread := threadOf(t, agent.Agent{Model: described{model, agent.ModelInfo{ContextTokens: context}}}, caps(budget.Tokens, 50_000), graph.WithAbandon())
		_, err := thread.Invoke(t.Context(), state.Update{chat.Write([]agent.Message{agent.UserMessage("Read it.", agent.File{MediaType: "application/pdf", Data: []byte("%PDF")})})})
		equal(t, "refused", true, err != nil)
		equal(t, "answer", "ok", answer(converse(t, thread, 3)))
		equal(t, "model calls", 3, len(model.Requests()))
	}
}

func TestCountedDocumentIsReservedAtItsCount(t *testing.T) {
	first, second := asks("search a"), agenttest.Text("done")
	first.Usage, second.Usage = agent.Usage{InputTokens: 80_000, OutputTokens: 1}, agent.Usage{InputTokens: 80_010, OutputTokens: 1}
	input := state.Update{chat.Write([]agent.Message{agent.UserMessage("go", agent.File{MediaType: "application/pdf", Data: []byte("%PDF")})})}
	a := agent.Agent{Model: described{agenttest.Script(first, second), agent.ModelInfo{ContextTokens: 120_000}}, Tools: tools(returning("x"))}
	_, err := threadOf(t, a, caps(budget.Tokens, 160_000)).Invoke(t.Context(), input)
	fails(t, err, budget.ErrExhausted, "its input")
	_, err = threadOf(t, a, caps(budget.Tokens, 185_000)).Invoke(t.Context(), input)
	expect.NoError(t, err)
}

func TestBoundCoversImagesAndTextThatGrowsAsUTF8(t *testing.T) {
	for tokens, f := range map[int64]agent.File{
		48_169: {MediaType: "image/jpg", Data: []byte("x")},
		30_000: {MediaType: "text/plain; charset=windows-874", Data: bytes.Repeat([]byte{0xa1}, 10_000)},
	} {
		_, err := threadOf(t, agent.Agent{Model: always("ok")}, caps(budget.Tokens, tokens)).Invoke(t.Context(), state.Update{chat.Write([]agent.Message{agent.UserMessage("go", f)})})
		fails(t, err, budget.ErrExhausted, "its input")
	}
}
