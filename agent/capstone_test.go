package agent_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/graph/graphtest"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

type plan struct {
	Queries map[string]string `json:"queries" jsonschema:"a query for each source"`
}

var (
	planOutput = agent.NewOutput[plan](nil)
	queries    = state.Value[map[string]string]("queries")
	findings   = state.Reduced("findings", reducer.Append[string]())
)

// research plans, searches three sources at once, merges what they found, and has
// the draft judged and revised. Only the search of the web needs approval.
func research(model agent.Model, search func(context.Context, query) (string, error)) (*graph.Graph, error) {
	a := agent.Agent{Model: model}
	polish, err := agent.ReviseLoop{Judge: agent.Judge{Model: model}, Writer: a, Task: task, Draft: draft, Review: review}.Compile()
	if err != nil {
		return nil, err
	}
	b := graph.New(task, queries, findings, draft, review).
		AddNode("plan", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			p, _, err := planOutput.Run(ctx, a, "plan", s, prompt("Plan: "+task.Get(s)))
			if err != nil {
				return nil, err
			}
			return state.Update{queries.Write(p.Queries)}, nil
		})
	for _, source := range []string{"docs", "web", "notes"} {
		tool := agent.NewTool(source+".search", "Search.", search).Unattended().Repeatable()
		searcher := agent.Agent{Model: model, Tools: tools(tool), ForceTool: source + ".search", Plan: source == "web"}
		b.AddNode(source, func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			result, err := searcher.Run(ctx, "search", s, prompt(queries.Get(s)[source]))
			return state.Update{findings.Write([]string{result.Text})}, err
		}).AddEdge("plan", source).AddEdge(source, "merge")
	}
	return b.AddNode("merge", func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		result, err := a.Run(ctx, "merge", s, prompt("Merge: "+strings.Join(findings.Get(s), ", ")))
		return state.Update{draft.Write(result.Text)}, err
	}).AddSubgraph("polish", polish).
		AddEdge(graph.Start, "plan").AddEdge("merge", "polish").AddEdge("polish", graph.End).
		Compile(budget.WithCaps(budget.Amounts{budget.Tokens: 200_000, budget.Calls: 10}))
}

// A world is the model and the search service. Each thing that they say has a mark
// of its own, which they report to paid.
type world struct{ paid func(mark string) }

func (w world) build() (*graph.Graph, error) { return research(agenttest.New(w.reply), w.search) }

func (w world) search(_ context.Context, q query) (string, error) {
	w.paid("[hit " + q.Query + "]")
	return "[hit " + q.Query + "]", nil
}

func (w world) reply(req agent.Request) (agent.Reply, error) {
	asked := req.Messages[0].Text
	var reply agent.Reply
	switch {
	case strings.HasPrefix(asked, "Plan"):
		reply = agenttest.Text(`{"queries":{"docs":"moon","web":"sun","notes":"wind","unused":"[plan]"}}`)
	case req.ForceTool != "":
		reply = asks(req.ForceTool + " " + asked)
		reply.Message.Text = "[call " + asked + "]"
	case len(req.Tools) > 0:
		reply = agenttest.Text("[summary " + asked + "] " + told(req.Messages)[0])
	case strings.HasPrefix(asked, "Merge"):
		reply = agenttest.Text("[draft] " + asked)
	case req.OutputSchema == nil:
		reply = agenttest.Text("[revision]")
	case strings.Contains(asked, "[revision]"):
		reply = agenttest.Text(`{"score":0.9,"route":"pass","reason":"[good]"}`)
	case len(req.Messages) == 1:
		reply = agenttest.Text("[prose] Not bad.")
	default:
		reply = agenttest.Text(`{"score":0.5,"route":"revise","reason":"[thin]"}`)
	}
	text := reply.Message.Text
	w.paid(text[strings.Index(text, "[") : strings.Index(text, "]")+1])
	return reply, nil
}

var errCrash = errors.New("the process has died")

// A mortal is a store as one process sees it. It dies at a commit, just before or
// just after that takes effect, and keeps a copy of all that was stored.
type mortal struct {
	checkpoint.Store
	at    int
	after bool

	mu      sync.Mutex
	commits int
	lease   checkpoint.Lease
	stored  []byte
}

func (m *mortal) dead() bool { return m.at > 0 && m.commits >= m.at }

func (m *mortal) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead() {
		return errCrash
	}
	if m.commits, m.lease = m.commits+1, lease; !m.dead() || m.after {
		err = m.Store.Commit(ctx, lease, batch)
		for _, op := range batch.Ops {
			m.stored = append(m.stored, op.Value...)
		}
	}
	if m.dead() {
		return errCrash
	}
	return err
}

// runCapstone takes a thread to its end, with a new graph after each pause or crash.
func runCapstone(t *testing.T, store *mortal) (out state.Snapshot, paid []string, crashed bool) {
	w := world{func(mark string) {
		store.mu.Lock()
		defer store.mu.Unlock()
		if paid = append(paid, mark); bytes.Contains(store.stored, []byte(mark)) {
			t.Errorf("%s was recorded, and is paid for again", mark)
		}
	}}
	var answers []graph.Answer
	for {
		g, err := w.build()
		expect.NoError(t, err)
		thread := g.With(graph.WithCheckpointer(store)).Thread("t")
		if out, err = thread.Resume(t.Context(), answers...); errors.Is(err, checkpoint.ErrNotFound) {
			out, err = thread.Invoke(t.Context(), state.Update{task.Write("tides")})
		}
		switch answers = nil; {
		case store.dead():
			crashed, store.at = true, 0
			expect.NoError(t, store.Store.Commit(t.Context(), store.lease, checkpoint.Batch{Release: true}))
		case err != nil:
			request := waiting(t, err, 1)[0]
			if request.Call.Name != "web.search" || slices.Contains(paid, "[hit sun]") || !slices.Contains(paid, "[summary moon]") || !slices.Contains(paid, "[summary wind]") {
				t.Fatalf("%s waits after %q", request.Call.Name, paid)
			}
			answers = append(answers, request.Accept("ann", ""))
		default:
			return out, paid, crashed
		}
	}
}

func TestCapstoneSurvivesACrashAtEveryCommit(t *testing.T) {
	want, paid, _ := runCapstone(t, &mortal{Store: checkpoint.NewMemory()})
	equal(t, "findings", []string{"[summary moon] [hit moon]", "[summary sun] [hit sun]", "[summary wind] [hit wind]"}, findings.Get(want))
	equal(t, "draft", "[revision]", draft.Get(want))
	equal(t, "review", agent.Review{Verdict: agent.Verdict{Score: 0.9, Route: "pass", Reason: "[good]"}, Round: 2}, review.Get(want))
	equal(t, "model and tool calls", 12+3, len(paid))

	for at, crashed := 1, true; crashed; at++ {
		for _, after := range []bool{false, true} {
			t.Run(fmt.Sprintf("commit %d, stored %v", at, after), func(t *testing.T) {
				crashed = false
				got, again, died := runCapstone(t, &mortal{Store: checkpoint.NewMemory(), at: at, after: after})
				equal(t, "state", want, got)
				// Only a call under way is lost, and there is at most one in each branch.
				if crashed = died; len(again) > len(paid)+3 {
					t.Errorf("paid for %q", again)
				}
			})
		}
		if !crashed && at < 2*len(paid) {
			t.Fatalf("the crashes ended at commit %d", at)
		}
	}
}

func TestCapstoneUnderGraphtestCrash(t *testing.T) {
	expect.NoError(t, graphtest.Crash(t.Context(), world{func(string) {}}.build, state.Update{task.Write("tides")},
		graphtest.Answers(func(in graph.Interrupt) graph.Answer {
			return hitl.Requests([]graph.Interrupt{in})[0].Accept("ann", "")
		})))
}
