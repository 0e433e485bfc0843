package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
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

func TestRejectedCallDoesNotRun(t *testing.T) {
	var d desk
	model := agenttest.Script(asks("send a", "send b", "search c"), agenttest.Text("done"))
	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(d.tool("send"), d.tool("search").Unattended())})
	_, err := thread.Invoke(t.Context(), says("go"))
	open := waiting(t, err, 2)
	d.ran(t, "search c")
	for _, undecided := range []string{`null`, `{}`, `{"action":""}`} {
		_, err = thread.Resume(t.Context(), graph.Answer{ID: open[0].ID, Value: json.RawMessage(undecided)})
		fails(t, err, graph.ErrBadAnswer, "")
	}
	_, err = thread.Resume(t.Context(), open[1].Reject("ann", "too rude"))
	waiting(t, err, 1)
	out, err := thread.Resume(t.Context(), open[0].Accept("ann", ""))
	expect.NoError(t, err)
	d.ran(t, "search c", "send a")
	equal(t, "results", []string{"found a", "!Not run: it was rejected by ann: too rude", "found c"}, told(chat.Get(out)))
	equal(t, "model calls", 2, len(model.Requests()))
}

func TestModelIsToldOfAnEdit(t *testing.T) {
	var d desk
	model := agenttest.Script(asks("send bob"), agenttest.Text("done"))
	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(d.tool("send")),
		Validate: func(c hitl.Call) error {
			if strings.Contains(string(c.Args), "nobody") {
				return errors.New("no such person")
			}
			return nil
		},
		Policy: func(c hitl.Call, usual hitl.Permission) hitl.Permission {
			if strings.Contains(string(c.Args), "everyone") {
				return hitl.Deny
			}
			return usual
		}})
	_, err := thread.Invoke(t.Context(), says("go"))
	for _, edit := range [][2]string{{`{"query":1}`, "invalid arguments"}, {`{"query":"nobody"}`, "no such person"}, {`{"query":"everyone"}`, "denies"}} {
		_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Edit(json.RawMessage(edit[0]), "", ""))
		holds(t, []string{waiting(t, err, 1)[0].Refusal}, edit[1])
	}
	_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Edit(json.RawMessage(`{"query":"eve"}`), "", ""))
	expect.NoError(t, err)
	d.ran(t, "send eve")
	seen := model.Requests()[1].Messages
	equal(t, "the model's own call", `{"query":"bob"}`, seen[1].Calls[0].Arguments)
	holds(t, told(seen), `A person changed this call's arguments to {"query":"eve"}`)
	holds(t, told(seen), "found eve")
}

func TestApprovedCallIsTheOneThatRuns(t *testing.T) {
	var d desk
	amount := "100"
	model := agenttest.New(func(agent.Request) (agent.Reply, error) { return asks("pay " + amount), nil })
	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(d.tool("pay").Final())})
	_, err := thread.Invoke(t.Context(), says("go"))
	amount = "999"
	expect.NoError(t, thread.Edit(t.Context(), says("make it more")))
	_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
	expect.NoError(t, err)
	d.ran(t, "pay 100")
}

func delegate(name string, sub agent.Agent) *agent.Tool {
	return agent.NewStateTool(name, "", func(ctx context.Context, s state.Snapshot, q query) (string, error) {
		result, err := sub.Run(ctx, "sub", s, prompt(q.Query))
		return result.Text, err
	}, nil).Unattended().Repeatable()
}

// relay passes its prompt to a tool, and answers with the result.
func relay(tool string) *agenttest.Model {
	return agenttest.New(func(req agent.Request) (agent.Reply, error) {
		if len(req.Messages) == 1 {
			return asks(tool + " " + req.Messages[0].Text), nil
		}
		return agenttest.Text(told(req.Messages)[0]), nil
	})
}

func TestApprovalTwoAgentsDeep(t *testing.T) {
	var d desk
	top, middle, inner := agenttest.Script(asks("middle a", "middle b"), agenttest.Text("done")), relay("inner"), relay("pay")
	thread := threadOf(t, agent.Agent{Model: top, Tools: tools(
		delegate("middle", agent.Agent{Model: middle, Tools: tools(
			delegate("inner", agent.Agent{Model: inner, Tools: tools(d.tool("pay"))}))}))})
	_, err := thread.Invoke(t.Context(), says("go"))
	open := waiting(t, err, 2)
	_, err = thread.Resume(t.Context(), open[0].Accept("", ""))
	out, err := thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
	expect.NoError(t, err)
	d.ran(t, "pay a", "pay b")
	equal(t, "results", []string{"found a", "found b"}, told(chat.Get(out)))
	equal(t, "model calls", []int{2, 4, 4}, []int{len(top.Requests()), len(middle.Requests()), len(inner.Requests())})
}

func TestPlanModeAsksAboutEveryCallInEveryRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d desk
		model := agenttest.Script(asks("search a"), asks("search b"), agenttest.Text("done"))
		thread := threadOf(t, agent.Agent{Model: model, Plan: true, ApprovalTimeout: time.Hour, Tools: tools(d.tool("search").Unattended()),
			Policy: func(hitl.Call, hitl.Permission) hitl.Permission { return hitl.Allow }})
		_, err := thread.Invoke(t.Context(), says("go"))
		_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
		waiting(t, err, 1)
		time.Sleep(2 * time.Hour)
		out, err := thread.Resume(t.Context())
		expect.NoError(t, err)
		holds(t, told(chat.Get(out)), "found a", "deadline")
		d.ran(t, "search a")
	})
}

func TestTooFewProposalsAreSentBack(t *testing.T) {
	var d desk
	model := agenttest.Script(agenttest.Text("no need"), asks("search a", "other b"), asks("search a", "search  a ", "search b"), agenttest.Text("done"))
	search := d.tool("search").Deduped(agent.SameField("query"))
	thread := threadOf(t, agent.Agent{Model: model, Plan: true, ForceTool: "search", MinProposals: 3, Tools: tools(search, d.tool("other"))})
	_, err := thread.Invoke(t.Context(), says("go"))
	open := waiting(t, err, 2)
	out, err := thread.Resume(t.Context(), open[0].Accept("", ""), open[1].Accept("", ""))
	expect.NoError(t, err)
	d.ran(t, "search a", "search b")
	holds(t, told(chat.Get(out)), "at least 3 tool calls to search", `no tool "other"`, "found a", "found a", "found b")
	var forced []string
	for _, req := range model.Requests() {
		forced = append(forced, req.ForceTool)
		equal(t, "tools offered", 1, len(req.Tools))
	}
	equal(t, "forced", []string{"search", "search", "search", ""}, forced)
	equal(t, "calls charged", 2, spent(t, thread)[budget.Calls])
}

func TestModelThatNeverProposesFailsResumably(t *testing.T) {
	reply := agenttest.Text("no")
	model := agenttest.New(func(agent.Request) (agent.Reply, error) { return reply, nil })
	thread := threadOf(t, agent.Agent{Model: model, ForceTool: "search", Tools: tools(new(desk).tool("search"))})
	_, err := thread.Invoke(t.Context(), says("go"))
	fails(t, err, agent.ErrTooFewCalls, "1 tool call to search")
	equal(t, "model calls", 3, len(model.Requests()))
	reply = asks("search a")
	_, err = thread.Resume(t.Context())
	waiting(t, err, 1)
	equal(t, "model calls", 4, len(model.Requests()))
}

func TestMinProposalsIsLoweredToTheBudget(t *testing.T) {
	for _, unit := range []string{budget.Calls, budget.CallsTo("search")} {
		a := agent.Agent{Model: agenttest.Script(asks("search a"), agenttest.Text("done")), ForceTool: "search", MinProposals: 3, Tools: tools(new(desk).tool("search"))}
		thread := threadOf(t, a, budget.WithCaps(budget.Amounts{unit: 1}))
		_, err := thread.Invoke(t.Context(), says("go"))
		// The reply stands, although a higher cap would have asked for more.
		out, err := thread.With(budget.WithCaps(budget.Amounts{unit: 9})).Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
		expect.NoError(t, err)
		equal(t, "results", []string{"found a"}, told(chat.Get(out)))

		a.Model = agenttest.Script(agenttest.Text("from memory"))
		out, err = threadOf(t, a, budget.WithCaps(budget.Amounts{unit: 0})).Invoke(t.Context(), says("go"))
		expect.NoError(t, err)
		equal(t, "answer", "from memory", answer(out))
	}
}

func TestHumanGate(t *testing.T) {
	gate := func(t *testing.T, model agent.Model, tool *agent.Tool, options ...graph.Option) *graph.Thread {
		a := agent.Agent{Model: model, Plan: true, ForceTool: "save", MustRun: true, Tools: tools(tool)}
		return compile(t, lone(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			result, err := a.Run(ctx, "gate", s, prompt("save it"))
			if err != nil {
				return nil, err
			}
			for _, c := range result.Final {
				result.Text += string(c.Args)
			}
			return state.Update{notes.Write(result.Text)}, nil
		}), options...).Thread("t")
	}
	save := new(desk).tool("save")
	t.Run("edited", func(t *testing.T) {
		thread := gate(t, agenttest.Script(asks("save draft")), save.Final())
		_, err := thread.Invoke(t.Context(), nil)
		out, err := thread.Resume(t.Context(), waiting(t, err, 1)[0].Edit(json.RawMessage(`{"query":"mine"}`), "", ""))
		expect.NoError(t, err)
		equal(t, "output", `{"query":"mine"}`, notes.Get(out))
	})
	t.Run("rejected", func(t *testing.T) {
		thread := gate(t, agenttest.Script(asks("save a", "save b")), save.Final())
		_, err := thread.Invoke(t.Context(), nil)
		open := waiting(t, err, 2)
		_, err = thread.Resume(t.Context(), open[0].Reject("ann", "no"), open[1].Reject("", ""))
		fails(t, err, agent.ErrRejected, "by ann: no")
	})
	t.Run("partly rejected", func(t *testing.T) {
		thread := gate(t, agenttest.Script(asks("save a", "save b"), agenttest.Text("saved b")), save)
		_, err := thread.Invoke(t.Context(), nil)
		open := waiting(t, err, 2)
		out, err := thread.Resume(t.Context(), open[0].Reject("", ""), open[1].Accept("", ""))
		expect.NoError(t, err)
		equal(t, "output", "saved b", notes.Get(out))
	})
	t.Run("no budget", func(t *testing.T) {
		model := agenttest.Script(asks("save a"))
		thread := gate(t, model, save.Final(), budget.WithCaps(budget.Amounts{budget.CallsTo("save"): 0}))
		_, err := thread.Invoke(t.Context(), nil)
		fails(t, err, budget.ErrExhausted, `"save" must run`)
		equal(t, "model calls", 0, len(model.Requests()))
		_, err = thread.With(budget.WithCaps(budget.Amounts{budget.CallsTo("save"): 1})).Resume(t.Context())
		waiting(t, err, 1)
	})
	t.Run("too dear", func(t *testing.T) {
		dear := save.Priced(func(hitl.Call) budget.Amounts { return budget.Amounts{"bytes": 10} })
		thread := gate(t, agenttest.Script(asks("save a"), asks("save a")), dear, caps("bytes", 9))
		_, err := thread.Invoke(t.Context(), nil)
		fails(t, err, budget.ErrExhausted, `"save" must run`)
		_, err = thread.With(caps("bytes", 10)).Resume(t.Context())
		waiting(t, err, 1)
	})
	t.Run("a failure does not open it", func(t *testing.T) {
		broken := agent.NewTool("save", "", func(context.Context, query) (string, error) { return "", errBoom })
		skip := agenttest.Text("never mind")
		thread := gate(t, agenttest.Script(asks("save a"), skip, skip, skip), broken.Final())
		_, err := thread.Invoke(t.Context(), nil)
		_, err = thread.Resume(t.Context(), waiting(t, err, 1)[0].Accept("", ""))
		fails(t, err, agent.ErrTooFewCalls, "")
	})
}

func TestCallThatWasCutOff(t *testing.T) {
	var keys []string
	tool := agent.NewTool("pay", "", func(ctx context.Context, _ query) (string, error) {
		c, _ := agent.CurrentCall(ctx)
		if keys = append(keys, c.Key); len(keys) == 1 {
			return "", context.DeadlineExceeded
		}
		return "paid", nil
	}).Unattended()
	model := agenttest.Script(asks("pay a"), agenttest.Text("done"))

	thread := threadOf(t, agent.Agent{Model: model, Tools: tools(tool)})
	_, err := thread.Invoke(t.Context(), says("go"))
	out, err := thread.Resume(t.Context(), waiting(t, err, 1)[0].Reject("", ""))
	expect.NoError(t, err)
	holds(t, told(chat.Get(out)), "!The call may or may not have had its effect")

	keys = nil
	out, err = threadOf(t, agent.Agent{Model: model, Tools: tools(tool.Repeatable())}).Invoke(t.Context(), says("go"))
	expect.NoError(t, err)
	if holds(t, told(chat.Get(out)), "paid"); len(keys) != 2 || keys[0] == "" || keys[0] != keys[1] {
		t.Errorf("the attempts had the keys %q", keys)
	}
}
