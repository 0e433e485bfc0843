package server_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

func ask(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	_, err := hitl.NewQuestion[string, bool]("refund").Ask(ctx, "Pay?")
	return nil, err
}

func showCaller(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	caller, _ := server.CallerOf(ctx)
	return state.Update{shown.Write("for " + caller.User.ID)}, nil
}

func TestACommandUpdatesTheStateAsItResumes(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.wait(200, "t", "question", `"input":{}`)
	before := all(ann, "t")
	ann.as("ann", own&^server.EditState).wait(403, "t", "question", `"command":{"resume":"Ann","update":{"city":"Rome"}}`)
	ann.wait(422, "t", "question", `"command":{"resume":7,"update":{"city":"Rome"}}`)
	ann.wait(422, "t", "question", `"command":{"resume":"Ann","update":{"city":7}}`)
	same(t, "the thread after refusals", all(ann, "t"), before)
	id := at(t, ann.ok("GET /threads/t/state", ""), "interrupts.0.id")
	sent := ann.ok("POST /threads/t/commands", `{"id":1,"method":"input.respond","params":{"interrupt_id":"`+id+`","response":"Ann","update":{"city":"Rome"}}}`)
	same(t, "the greeting", at(t, ann.ok("GET /threads/t/runs/"+at(t, sent, "result.run_id")+"/join", ""), "greeting"), "Hello, Ann of Rome")

	ann.wait(200, "c", "counter", `"input":{"count":1},"interrupt_before":"double"`)
	paused := at(t, ann.ok("GET /threads/c/state", ""), "checkpoint")
	done := ann.wait(200, "c", "counter", `"input":{},"command":{"update":[["count",9],["log",["a"]],["log",["b"]],["tools",[]]]}`)
	same(t, "the result", done, `{"count":18,"log":["inc","a","b","double"]}`)
	done = ann.wait(200, "c", "counter", `"command":{"update":{"count":5}},"checkpoint":`+paused)
	same(t, "the result of a fork", done, `{"count":10,"log":["inc","double"]}`)
}

func TestAClientsStepLimitLastsForOneRun(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.wait(200, "t", "slow", `"input":{},"config":{"recursion_limit":1}`)
	same(t, "the log", at(t, ann.wait(200, "t", "slow", `"input":null`), "log"), `["one","two","three"]`)
}

func TestARegeneratedRunHasItsOwnCaller(t *testing.T) {
	site := newSite(t, chain(t, "g", []graph.NodeFunc{showCaller}))
	ann, sam := site.as("ann", server.Chat), site.as("sam", server.Chat|server.AllThreads)
	ann.wait(200, "t", "g", `"input":{"messages":"mine"}`)
	sam.wait(200, "t", "g", `"input":{"messages":"from the staff"}`)
	history := ann.ok("POST /threads/t/history", "")
	ann.wait(403, "t", "g", `"checkpoint":`+at(t, history, "1.checkpoint"))
	for _, user := range []client{ann, sam} {
		same(t, "the caller", at(t, user.wait(200, "t", "g", `"checkpoint":`+at(t, history, "3.checkpoint")), "shown"), "for ann")
	}

	sam.wait(200, "t", "g", `"input":{"messages":"from the staff"}`)
	ann.as("ann", server.EditState).ok("POST /threads/t/state", `{"values":{"messages":"mine"},"as_node":"__start__"}`)
	same(t, "the caller of an edit's input", at(t, ann.wait(200, "t", "g", `"input":null`), "shown"), "for ann")
}

func TestAClientCannotLoosenTheLimitsOfAHostsRun(t *testing.T) {
	r := startRunner(t, checkpoint.NewMemory(), chain(t, "g", []graph.NodeFunc{ask, idle, idle, showCaller}))
	ann := serve(t, r).as("ann", own&^server.Approve)
	for thread, limit := range map[string]graph.Option{"gated": graph.WithPauseBefore("d"), "short": graph.WithStepLimit(2)} {
		run, err := r.Submit(t.Context(), thread, runner.Request{Graph: "g", Limits: []graph.Option{limit}, Labels: map[string]string{server.OwnerLabel: "ann"}})
		expect.NoError(t, err)
		_, err = r.Wait(t.Context(), thread, run.ID)
		expect.NoError(t, err)
	}
	raised := ann.wait(200, "short", "g", `"command":{"resume":true},"config":{"recursion_limit":10}`)
	same(t, "the error", at(t, raised, "__error__.error"), "GraphRecursionError")

	ann.wait(422, "gated", "g", `"command":{"resume":true},"interrupt_before":"a"`)
	ann.wait(200, "gated", "g", `"command":{"resume":true}`)
	ann.wait(403, "gated", "g", `"input":null`)
	gate := at(t, ann.ok("GET /threads/gated/state", ""), "checkpoint")
	ann.wait(200, "gated", "g", `"input":{}`)
	same(t, "the pause after going back", at(t, ann.wait(200, "gated", "g", `"checkpoint":`+gate), "__interrupt__"), "[]")
	ann.wait(403, "gated", "g", `"input":null`)
}

func TestAQueuedResumeDoesNotPassABreakpoint(t *testing.T) {
	release := make(chan struct{})
	hold := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		graph.Emit(ctx, "held")
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil, ctx.Err()
	}
	b := graph.New(shown).Inputs().Outputs(shown).AddNode("ask", ask).AddNode("hold", hold).AddNode("pay", showCaller)
	b.AddEdge(graph.Start, "ask").AddEdge(graph.Start, "hold").AddEdge("ask", "pay").AddEdge("hold", "pay").AddEdge("pay", graph.End)
	g, err := b.Compile(graph.WithName("g"), graph.WithPauseBefore("pay"))
	expect.NoError(t, err)
	r := startRunner(t, checkpoint.NewMemory(), g)
	ann := serve(t, r).as("ann", own&^server.Approve)
	ann.ok("POST /threads/t/runs", runBody("g", `"input":{}`))
	for at(t, ann.ok("GET /threads/t/state", ""), "interrupts.0") == "null" {
		time.Sleep(5 * time.Millisecond) // no event tells of a question while a sibling works
	}
	ann.want(403, "POST /threads/t/runs", runBody("g", `"input":null`))
	answer := at(t, ann.ok("POST /threads/t/runs", runBody("g", `"command":{"resume":true}`)), "run_id")
	close(release)
	ann.ok("GET /threads/t/runs/"+answer+"/join", "")
	same(t, "next", at(t, ann.ok("GET /threads/t/state", ""), "next"), `["pay"]`)
}

func TestATaskKeepsItsID(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.wait(200, "q", "question", `"input":{"both":true}`)
	asked := ann.ok("GET /threads/q/state", "")
	ann.wait(200, "q", "question", `"command":{"resume":{"`+at(t, asked, "tasks.0.interrupts.0.id")+`":"Ann"}}`)
	same(t, "the task left", at(t, ann.ok("GET /threads/q/state", ""), "tasks.0"), at(t, asked, "tasks.1"))

	const inner = `,"stream_mode":"updates","stream_subgraphs":true`
	first := ann.ok("POST /threads/n/runs/stream", runBody("nested", `"input":{"ask":true}`+inner))
	event := "event: updates|inner:" + at(t, ann.ok("GET /threads/n/state", ""), "tasks.0.id")
	second := ann.ok("POST /threads/n/runs/stream", runBody("nested", `"command":{"resume":"?"}`+inner))
	if !strings.Contains(first, event) || !strings.Contains(second, event) {
		t.Errorf("want %q in both of:\n%s\n%s", event, first, second)
	}
}
