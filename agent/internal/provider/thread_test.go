package provider_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/modeltest"
	"github.com/superstep/superstep/state"
)

var chat = agent.Messages("chat")

func says(text string) state.Update {
	return state.Update{chat.Write([]agent.Message{agent.UserMessage(text)})}
}

func chatThread(t *testing.T, model agent.Model, store checkpoint.Store) *graph.Thread {
	spec := agent.ToolSpec{Name: "web.search", Schema: json.RawMessage(`{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer"}}}`)}
	search, err := agent.NewRawTool(spec, func(_ context.Context, args json.RawMessage) (string, error) { return string(args), nil })
	expect.NoError(t, err)
	a := agent.Agent{Model: model, Tools: []*agent.Tool{search}, MaxTokens: 500, Retry: agent.RetryPolicy{Delay: time.Microsecond}}
	g, err := graph.New(chat).AddNode("agent", a.Node(chat)).AddEdge(graph.Start, "agent").AddEdge("agent", graph.End).
		Compile(graph.WithCheckpointer(store), budget.WithCaps(budget.Amounts{budget.Tokens: 100_000}))
	expect.NoError(t, err)
	return g.Thread("t")
}

func TestReasoningIsSentBackAfterAThreadResumes(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		_, server := a.start(t, func(req modeltest.Request) modeltest.Reply {
			if len(req.Messages) == 1 {
				return busy
			}
			return modeltest.Reply{Reasoning: "That will do.", Text: "Done."}
		})
		file := filepath.Join(t.TempDir(), "runs.db")
		process := func(run func(*graph.Thread) (state.Snapshot, error)) error {
			store, err := sqlite.Open(t.Context(), file)
			expect.NoError(t, err)
			defer store.Close()
			_, err = run(chatThread(t, a.connect(t, server), store))
			return err
		}
		err := process(func(th *graph.Thread) (state.Snapshot, error) { return th.Invoke(t.Context(), says("Hello")) })
		paused, ok := errors.AsType[*graph.Paused](err)
		if !ok {
			t.Fatalf("got %v, want a pause", err)
		}
		open := hitl.Requests(paused.Interrupts)
		expect.NoError(t, process(func(th *graph.Thread) (state.Snapshot, error) {
			return th.Resume(t.Context(), open[0].Reject("", ""), open[1].Accept("", ""))
		}))
		expect.NoError(t, process(func(th *graph.Thread) (state.Snapshot, error) { return th.Invoke(t.Context(), says("Thanks")) }))

		requests := server.Requests()
		equal(t, "requests", 3, len(requests))
		for _, req := range requests[1:] {
			equal(t, "first turn", modeltest.Message{Role: "assistant", Text: busy.Text, Reasoning: busy.Reasoning, Calls: busy.Calls}, req.Messages[1])
			equal(t, "second result", busy.Calls[1].Arguments, req.Messages[3].Text)
			equal(t, "token limit", 500, req.MaxTokens)
		}
		equal(t, "second turn's reasoning", "That will do.", requests[2].Messages[4].Reasoning)
	})
}

func TestPitfallLeavingAThreadsStreamEndsTheCall(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, always(modeltest.Reply{Text: "one two three", End: modeltest.Stall,
			Rewrite: func(stream string) string { return stream[:strings.LastIndex(stream[:len(stream)*2/3], "\n\n")+2] }}))
		thread, tokens := chatThread(t, model, checkpoint.NewMemory()), 0
		for e := range thread.Stream(t.Context(), says("Hello")) {
			if _, ok := e.Data.(agent.TokenEvent); ok {
				tokens++
				break
			}
		}
		st, err := thread.State(t.Context())
		expect.NoError(t, err)
		equal(t, "tokens and messages", []int{1, 1}, []int{tokens, len(chat.Get(st.Values))})
	})
}

func TestThreadRetriesAndKeepsTheKeyOutOfItsRecords(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		var calls atomic.Int32
		model, _ := a.start(t, func(modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Error: "bad key " + modeltest.Key,
				Status: []int{http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusUnauthorized}[calls.Add(1)-1]}
		})
		store := checkpoint.NewMemory()
		var seen strings.Builder
		for e, err := range chatThread(t, model, store).Stream(t.Context(), says("Hello")) {
			fmt.Fprintf(&seen, "%+v %v", e, err)
		}
		_, records, err := store.Read(t.Context(), "t", checkpoint.Range{To: "\xff"})
		expect.NoError(t, err)
		stored := fmt.Sprintf("%s", records)
		for _, text := range []string{seen.String(), stored} {
			if !strings.Contains(text, "status 401") || strings.Contains(text, modeltest.Key) {
				t.Errorf("want the failure without the key, got %q", text)
			}
		}
		equal(t, "requests", 3, calls.Load())
	})
}
