package server_test

import (
	"strings"
	"testing"
)

// startSlow begins a run that stays in its first node, and returns its path.
func startSlow(c client, thread, members string) string {
	run := at(c.tb, c.ok("POST /threads/"+thread+"/runs", runBody("slow", members)), "run_id")
	path := "/threads/" + thread + "/runs/" + run
	readUntil(c.tb, c.watch("GET "+path+"/stream?stream_mode=custom", ""), `"started"`)
	return path
}

func TestRollbackForgetsTheInput(t *testing.T) {
	ann := newSite(t).as("ann", own)
	const stuck = `"input":{"ms":600000,"log":["forgotten"]}`
	startSlow(ann, "t", stuck)
	done := ann.wait(200, "t", "slow", `"input":{"ms":0},"multitask_strategy":"rollback"`)
	same(t, "the log", at(t, done, "log"), `["one","two","three"]`)

	run := startSlow(ann, "t", stuck)
	ann.want(204, "POST "+run+"/cancel?wait=1&action=rollback", "")
	same(t, "the log", at(t, ann.ok("GET /threads/t/state", ""), "values.log"), `["one","two","three"]`)
}

func TestAQueuedRunCanBeCancelled(t *testing.T) {
	ann := newSite(t).as("ann", own)
	startSlow(ann, "t", `"input":{"ms":600000}`)
	queued := "/threads/t/runs/" + at(t, ann.ok("POST /threads/t/runs", runBody("slow", `"input":{}`)), "run_id")
	stream := ann.watch("GET "+queued+"/stream", "")
	ann.want(204, "POST "+queued+"/cancel?wait=1", "")
	readUntil(t, stream, `"status":"interrupted"`)
	same(t, "the busy threads", ann.ok("POST /threads/count", `{"status":"busy"}`), "1")
}

func TestInputDropsAThreadsQuestions(t *testing.T) {
	ann := newSite(t).as("ann", own)
	old := at(t, ann.wait(200, "t", "approval", `"input":{"messages":"bob"}`), "__interrupt__.0.id")
	next := ann.wait(200, "t", "approval", `"input":{"messages":"cy"},"multitask_strategy":"reject"`)
	same(t, "the call", at(t, next, "__interrupt__.0.value.action_requests.0.args.to"), "cy")
	ann.wait(409, "t", "approval", `"command":{"resume":{"`+old+`":{"decisions":[{"type":"approve"}]}}}`)
}

func TestQuestionsAreAnsweredOneAtATimeAndInSubgraphs(t *testing.T) {
	ann := newSite(t).as("ann", own)
	first := at(t, ann.wait(200, "t", "question", `"input":{"both":true}`), "__interrupt__.0.id")
	ann.wait(422, "t", "question", `"command":{"resume":"Ann"}`)
	left := ann.wait(200, "t", "question", `"command":{"resume":{"`+first+`":"Ann"}}`)
	same(t, "the question left", at(t, left, "__interrupt__.0.value.question"), "city?")
	same(t, "the greeting", at(t, ann.wait(200, "t", "question", `"command":{"resume":"Oslo"}`), "greeting"), "Hello, Ann of Oslo")

	ann.wait(200, "n", "nested", `"input":{"text":"a","ask":true}`)
	task := at(t, ann.ok("GET /threads/n/state", ""), "tasks.0")
	same(t, "the task", at(t, task, "name")+" "+at(t, task, "interrupts.0.value.question"), "inner mark?")
	same(t, "the text", at(t, ann.wait(200, "n", "nested", `"command":{"resume":"?"}`), "text"), "[A?]")
}

func TestAClientsBreakpointsLastForOneRun(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.wait(200, "t", "slow", `"input":{},"interrupt_before":"*"`)
	same(t, "the result", ann.wait(200, "t", "slow", `"input":null`), `{"log":["one","two","three"],"ms":0}`)
}

func TestStateIsEditedBeforeAndAfterRuns(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.ok("POST /threads", `{"thread_id":"t","metadata":{"graph_id":"counter"}}`)
	ann.ok("POST /threads/t/state", `{"values":{"count":5}}`)
	same(t, "the count", at(t, ann.wait(200, "t", "counter", `"input":{}`), "count"), "12")

	old := at(t, ann.ok("POST /threads/t/history", ""), "1.checkpoint")
	ann.ok("POST /threads/t/state", `{"values":{"count":50},"checkpoint":`+old+`}`)
	same(t, "the edit's parent", at(t, ann.ok("GET /threads/t/state", ""), "parent_checkpoint"), old)
	same(t, "the count", at(t, ann.wait(200, "t", "counter", `"input":null`), "count"), "100")
}

func TestHistoryIsPagedToItsRoot(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.wait(200, "t", "counter", `"input":{"count":1}`)
	var counts []string
	for page := ann.ok("POST /threads/t/history", `{"limit":1}`); page != "[]"; {
		counts = append(counts, at(t, page, "0.values.count"))
		page = ann.ok("POST /threads/t/history", `{"limit":1,"before":{"configurable":`+at(t, page, "0.checkpoint")+`}}`)
	}
	same(t, "the counts", strings.Join(counts, " "), "4 2 1 null")
}

func TestWhatIsNotSupportedIsRefused(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.want(404, "POST /threads/t/copy", "")
	ann.want(400, "POST /threads", "{")
	for _, members := range []string{`"webhook":"x"`, `"after_seconds":3`, `"command":{"goto":"inc"}`, `"stream_mode":"x"`, `"input":{"count":"x"}`, `"input":[]`} {
		ann.wait(422, "t", "counter", members)
	}
	same(t, "the threads made", ann.ok("POST /threads/count", ""), "0")
}

func TestTheStoreFiltersWithOperators(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.want(204, "PUT /store/items", `{"namespace":["a"],"key":"old","value":{"age":9}}`)
	ann.want(204, "PUT /store/items", `{"namespace":["a"],"key":"young","value":{"age":1}}`)
	same(t, "the item", at(t, ann.ok("POST /store/items/search", `{"filter":{"age":{"$lt":5}}}`), "items.0.key"), "young")
}

func TestACronIsChangedAndGoesWithItsThread(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.ok("POST /threads", `{"thread_id":"t"}`)
	id := at(t, ann.ok("POST /threads/t/runs/crons", cronBody), "cron_id")
	changed := ann.ok("PATCH /runs/crons/"+id, `{"enabled":false}`)
	same(t, "the cron", at(t, changed, "enabled")+at(t, changed, "payload.input"), `false{"count":1}`)
	ann.want(204, "DELETE /threads/t", "")
	same(t, "the crons", ann.ok("POST /runs/crons/count", ""), "0")
}
