package server_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

const stuck = `"input":{"ms":600000,"log":["forgotten"]}`

// all returns all that a client can read of a thread's past.
func all(c client, thread string) string {
	path := "/threads/" + thread
	return c.ok("GET "+path+"/state", "") + c.ok("POST "+path+"/history", `{"limit":100}`) + c.ok("GET "+path+"/runs", "") +
		at(c.tb, c.ok("GET "+path, ""), "values")
}

func TestRollbackLeavesTheThreadAsItWas(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.ok("POST /threads", `{"thread_id":"t"}`)
	for range 2 { // before the first input, and after it
		before := all(ann, "t")
		for range 2 {
			run := startSlow(ann, "t", stuck)
			inside := at(t, ann.ok("GET /threads/t/state", ""), "checkpoint.checkpoint_id")
			ann.want(204, "POST "+run+"/cancel?wait=1&action=rollback", "")
			same(t, "the thread", all(ann, "t"), before)
			ann.want(404, "GET "+run, "")
			ann.want(404, "GET /threads/t/state/"+inside, "")
			ann.wait(404, "t", "slow", `"checkpoint_id":"`+inside+`"`)
		}
		ann.wait(200, "t", "slow", `"input":{"ms":0}`)
	}
	history := ann.ok("POST /threads/t/history", `{"limit":100}`)
	for i := range 8 {
		same(t, "a parent", at(t, history, fmt.Sprint(i, ".parent_checkpoint")), at(t, history, fmt.Sprint(i+1, ".checkpoint")))
	}
}

func TestTheRollbackStrategyTakesTheQueueToo(t *testing.T) {
	ann := newSite(t).as("ann", own)
	run := startSlow(ann, "t", stuck)
	ann.ok("POST /threads/t/runs", runBody("slow", stuck))
	ann.want(409, "POST "+run+"/cancel?action=rollback", "")
	same(t, "the run", at(t, ann.ok("GET "+run, ""), "status"), "running")

	done := ann.wait(200, "t", "slow", `"input":{"ms":0},"multitask_strategy":"rollback"`)
	same(t, "the log", at(t, done, "log"), `["one","two","three"]`)
	same(t, "a second run", at(t, ann.ok("GET /threads/t/runs", ""), "1"), "null")
	replay := readUntil(t, ann.watch("POST /threads/t/stream/events", `{"channels":["values"]}`), "three")
	if seen := all(ann, "t") + replay; strings.Contains(seen, "forgotten") {
		t.Errorf("the client still sees the input in:\n%s", seen)
	}
}

func TestRollingBackAnEditReturnsToTheOldBranch(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.wait(200, "t", "slow", `"input":{"ms":0}`)
	before := all(ann, "t")
	run := startSlow(ann, "t", stuck+`,"checkpoint":`+at(t, ann.ok("POST /threads/t/history", ""), "4.checkpoint"))
	ann.want(204, "POST "+run+"/cancel?wait=1&action=rollback", "")
	same(t, "the thread", all(ann, "t"), before)
	ann.wait(200, "t", "slow", `"input":null`)
}

func TestAMessageThatWasRolledBackCanBeSentAgain(t *testing.T) {
	var calls atomic.Int32
	stall := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		if calls.Add(1) == 1 {
			graph.Emit(ctx, "stalled")
			<-ctx.Done()
		}
		return nil, ctx.Err()
	}
	ann := newSite(t, chain(t, "g", []graph.NodeFunc{stall})).as("ann", own)
	const input = `"input":{"messages":{"type":"human","id":"m","content":"hi"}},"multitask_strategy":"rollback","stream_mode":"custom"`
	readUntil(t, ann.watch("POST /threads/t/runs/stream", runBody("g", input)), "stalled")
	same(t, "the chat", transcript(t, ann.wait(200, "t", "g", input)), "human:hi")
}

func TestARollbackDoesNotLetADecisionBeUsedTwice(t *testing.T) {
	askOrStall := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if len(messages.View(s)) == 0 {
			return ask(ctx, s)
		}
		graph.Emit(ctx, "stalled")
		<-ctx.Done()
		return nil, ctx.Err()
	}
	pay := func(context.Context, state.Snapshot) (state.Update, error) { return nil, errors.New("cut off") }
	site := newSite(t, chain(t, "g", []graph.NodeFunc{askOrStall, pay}))
	ann := site.as("ann", server.Chat)
	ann.wait(200, "t", "g", `"input":{}`)
	site.as("sam", server.Answer|server.AllThreads).wait(200, "t", "g", `"command":{"resume":true}`)
	ann.wait(200, "t", "g", `"input":null`) // a retry has the same key

	run := "/threads/t/runs/" + at(t, ann.ok("POST /threads/t/runs", runBody("g", `"input":{"messages":"hi"}`)), "run_id")
	readUntil(t, ann.watch("GET "+run+"/stream?stream_mode=custom", ""), "stalled")
	ann.want(204, "POST "+run+"/cancel?wait=1&action=rollback", "")
	ann.wait(403, "t", "g", `"input":null`)
}
