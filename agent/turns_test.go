package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func TestTurnsSayWhatEachCallCostAndTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script, calls := agenttest.Script(asks("helper a"), agenttest.Text("done")), 0
		flaky := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
			time.Sleep(time.Second)
			calls++
			if calls == 1 {
				return agent.Reply{}, &agent.ModelError{Status: 429, Message: "slow down", Transient: true}
			}
			return script.Generate(ctx, req)
		})
		price := &agent.Price{Input: 1_000_000, Output: 2_000_000}
		helper := agent.Agent{Name: "helper", Model: always("helped"), Price: price}
		store := checkpoint.NewMemory()
		thread := threadOf(t, agent.Agent{Model: flaky, Price: price, Tools: tools(delegate("helper", helper))}, graph.WithCheckpointer(store))
		out, err := thread.Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		messages := chat.Get(out)

		turns, err := agent.Turns(t.Context(), graph.Stored(store, "t"), 0)
		expect.NoError(t, err)
		var lines []string
		var cost int64
		for _, turn := range turns {
			lines = append(lines, fmt.Sprintf("%s %d.%d %v %q %q", turn.Author, turn.Turn, turn.Attempt, turn.Ended.Sub(turn.Started), turn.Reply.Message.Text, turn.Error))
			cost += turn.Charged[budget.Cost]
		}
		equal(t, "turns", []string{`agent 1.1 1s "" "status 429: slow down"`, `agent 1.2 1s "" ""`, `helper 1.1 0s "helped" ""`, `agent 2.1 1s "done" ""`}, lines)
		equal(t, "cost", spent(t, thread)[budget.Cost], cost)
		equal(t, "IDs", []string{messages[1].ID, messages[1].ID, messages[1].Calls[0].ID, messages[3].ID}, []string{turns[0].MessageID, turns[1].MessageID, turns[2].CallID, turns[3].MessageID})
		equal(t, "the reply's stamp", []any{turns[3].Reply.Usage, turns[3].Charged[budget.Cost]}, []any{messages[3].Stamp.Usage, messages[3].Stamp.Cost})
	})
}

func TestPromptIsWhatTheModelWasTold(t *testing.T) {
	remind := func(_ context.Context, _ state.Snapshot, req *agent.Request) error {
		req.System = fmt.Sprint(len(req.Messages), " messages")
		req.Messages = append(req.Messages, agent.Message{Role: agent.RoleAssistant, Text: req.System})
		return nil
	}
	for name, a := range map[string]agent.Agent{"plain": {}, "window": {Window: agent.Window{Tokens: 300}}, "hook": {BeforeModel: remind}} {
		t.Run(name, func(t *testing.T) {
			model := looker()
			a.Model, a.System, a.Tools = model, "Be brief.", tools(returning(strings.Repeat("fact ", 20)))
			thread := threadOf(t, a)
			var logged []agent.Turn
			for range 12 {
				converse(t, thread, 1)
				turns, err := agent.Turns(t.Context(), &thread.StoredThread, 0)
				expect.NoError(t, err)
				logged = append(logged, turns...)
			}
			equal(t, "turns", len(model.Requests()), len(logged))
			for i, want := range model.Requests() {
				got, err := agent.Prompt(t.Context(), &thread.StoredThread, logged[i])
				expect.NoError(t, err)
				want.Ongoing = false
				for j := range want.Messages {
					want.Messages[j].Stamp = nil
				}
				same(t, "prompt", want, got)
			}
		})
	}
}

func TestPromptOfAnEditedOrCopiedConversation(t *testing.T) {
	model := always("ok")
	g := compile(t, lone(agent.Agent{Model: model}.Node(chat)))
	messages := chat.Get(converse(t, g.Thread("t"), 3))
	check := func(thread *graph.Thread) {
		t.Helper()
		_, err := thread.Invoke(t.Context(), state.Update{chat.Replace(append(messages, agent.UserMessage("more")))})
		expect.NoError(t, err)
		turns, err := agent.Turns(t.Context(), &thread.StoredThread, 0)
		expect.NoError(t, err)
		got, err := agent.Prompt(t.Context(), &thread.StoredThread, turns[0])
		expect.NoError(t, err)
		equal(t, "prompt", outline(lastRequest(model).Messages), outline(got.Messages))
	}
	check(g.Thread("copy"))
	messages[0].Text = "edited"
	check(g.Thread("t"))
}

func latestPrompt(t *testing.T, thread *graph.Thread) (agent.Request, error) {
	turns, err := agent.Turns(t.Context(), &thread.StoredThread, 0)
	expect.NoError(t, err)
	return agent.Prompt(t.Context(), &thread.StoredThread, turns[len(turns)-1])
}

func TestPromptIsWholeAfterAPrune(t *testing.T) {
	remind := func(_ context.Context, _ state.Snapshot, req *agent.Request) error {
		req.Messages = append(req.Messages, agent.Message{Role: agent.RoleAssistant, Text: "A reminder."})
		return nil
	}
	for name, a := range map[string]agent.Agent{"plain": {}, "window": {Window: agent.Window{Tokens: 300}}, "hook": {BeforeModel: remind}, "cut results": {MaxResult: 20}} {
		t.Run(name, func(t *testing.T) {
			flatAndNested(t, func(t *testing.T, open func(agent.Agent) *graph.Thread) {
				model := looker()
				a.Model, a.Tools = model, tools(returning(strings.Repeat("fact ", 20)))
				thread := open(a)
				for i := range 12 {
					converse(t, thread, 1)
					_, err := thread.Prune(t.Context(), graph.Retention{Count: 1 + i%4})
					expect.NoError(t, err)
					got, err := latestPrompt(t, thread)
					expect.NoError(t, err)
					equal(t, "prompt", outline(lastRequest(model).Messages), outline(got.Messages))
				}
			})
		})
	}
}

func TestPromptSaysWhenItsStartHasBeenPrunedAndEdited(t *testing.T) {
	thread := threadOf(t, agent.Agent{Model: always("ok")})
	first := chat.Get(converse(t, thread, 3))[0]
	first.Text = "edited"
	expect.NoError(t, thread.Edit(t.Context(), state.Update{chat.Write([]agent.Message{first})}))
	_, err := thread.Prune(t.Context(), graph.Retention{Count: 1})
	expect.NoError(t, err)
	got, err := latestPrompt(t, thread)
	fails(t, err, checkpoint.ErrNotFound, "pruned")
	equal(t, "what is left", []string{"assistant: ok", "user: question 2"}, outline(got.Messages))
}

func TestEventsArePlainDataUnderTheStoredIDs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := asks("search a")
		first.Message.Reasoning = "Hmm."
		script, broke := agenttest.Script(first, agenttest.Text("Found it.")), false
		model := agent.ModelFunc(func(ctx context.Context, req agent.Request) (agent.Reply, error) {
			if len(req.Messages) > 1 && !broke {
				broke = true
				return agent.Reply{}, errors.Join(req.OnToken("Fo"), &agent.ModelError{Message: "reset", Transient: true})
			}
			return script.Generate(ctx, req)
		})
		shown, said := map[string]string{}, map[string]string{}
		var last graph.Event
		for e, err := range threadOf(t, agent.Agent{Model: model, Tools: tools(returning("x"))}).Stream(t.Context(), says("go")) {
			expect.NoError(t, err)
			_, err = json.Marshal(e.Data)
			expect.NoError(t, err)
			_, transient := e.Data.(interface{ Transient() bool })
			switch data := e.Data.(type) {
			case agent.StartEvent:
				shown[data.MessageID] = ""
			case agent.ReasoningEvent:
				shown[data.MessageID] += data.Text
			case agent.TokenEvent:
				equal(t, "a token is transient", true, transient)
				shown[data.MessageID] += data.Text
			case agent.ArgumentsEvent:
				shown[data.MessageID] += data.Piece.Name + data.Piece.Text
			case agent.ReplyEvent:
				equal(t, "a reply is transient", false, transient)
				said[data.Reply.Message.ID] = outline([]agent.Message{data.Reply.Message})[0]
			case agent.MessageEvent:
				said[data.MessageID] = outline([]agent.Message{data.Message})[0]
			}
			last = e
		}
		m := chat.Get(last.Values)
		equal(t, "streamed", map[string]string{m[1].ID: `Hmm.search{"query":"a"}`, m[3].ID: "Found it."}, shown)
		equal(t, "announced", map[string]string{m[1].ID: "assistant: search", m[2].ID: "tool: x", m[3].ID: "assistant: Found it."}, said)
		equal(t, "reasoning", "Hmm.", m[1].Reasoning)
	})
}
