package server_test

import (
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/contrib/server/internal/samples"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/memory"
)

// startSlow begins a run that stays in its first node, and returns its path.
func startSlow(c client, thread, members string) string {
	run := at(c.tb, c.ok("POST /threads/"+thread+"/runs", runBody("slow", members)), "run_id")
	path := "/threads/" + thread + "/runs/" + run
	readUntil(c.tb, c.watch("GET "+path+"/stream?stream_mode=custom", ""), `"started"`)
	return path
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

func TestNamespacesAreListedBySuffixAndWildcard(t *testing.T) {
	ann := newSite(t).as("ann", own)
	for _, namespace := range []string{`["a"]`, `["a","b","x"]`, `["a","c","x"]`, `["a","c","y"]`} {
		ann.want(204, "PUT /store/items", `{"namespace":`+namespace+`,"key":"k","value":{}}`)
	}
	for query, want := range map[string]string{
		`{"suffix":["c","*"]}`:                `[["a","c","x"],["a","c","y"]]`,
		`{"prefix":["a","*","x"],"offset":1}`: `[["a","c","x"]]`,
		`{"suffix":["x"],"max_depth":1}`:      `[["a"]]`,
	} {
		same(t, query, at(t, ann.ok("POST /store/namespaces", query), "namespaces"), want)
	}
}

func TestASearchMatchesPartOfAnObjectOrList(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.ok("POST /threads", `{"metadata":{"n":1,"user":{"id":7,"tags":["a","b"]}}}`)
	for filter, want := range map[string]string{
		`{"user":{"id":7}}`: "1", `{"n":1,"user":{"tags":["b"]}}`: "1",
		`{"user":{"id":8}}`: "0", `{"user":{"tags":["c"]}}`: "0", `{"user":[]}`: "0", `{"n":{}}`: "0", `{"user":{"tags":"a"}}`: "0",
	} {
		same(t, filter, ann.ok("POST /threads/count", `{"metadata":`+filter+`}`), want)
	}
	ann.want(422, "POST /threads/count", `{"values":{"log":[0`+strings.Repeat(",0", 100)+`]}}`)
}

func TestANewThreadIsEditedAsItsFirstNode(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.ok("POST /threads", `{"thread_id":"t","metadata":{"graph_id":"counter"}}`)
	ann.want(409, "POST /threads/t/state", `{"values":{"count":3},"as_node":"double"}`)
	ann.ok("POST /threads/t/state", `{"values":{"count":3},"as_node":"inc"}`)
	same(t, "the result", ann.wait(200, "t", "counter", `"input":null`), `{"count":6,"log":["double"]}`)
}

func TestAMessagesFileCanBeChanged(t *testing.T) {
	ann := newSite(t).as("ann", own)
	for _, data := range []string{"AQID", "BAUG"} {
		done := ann.wait(200, "t", "chat", `"input":{"messages":{"type":"human","id":"m","content":[{"type":"image","data":"`+data+`","mime_type":"image/png"}]}}`)
		same(t, "the image", at(t, done, "messages.0.content.0.data"), data)
	}
}

func TestAFailureIsWordedByTheHost(t *testing.T) {
	h, err := samples.Handler(startRunner(t, checkpoint.NewMemory()), memory.New())
	expect.NoError(t, err)
	anyone := client{tb: t, base: "http://site", transport: direct{h}}
	same(t, "the message", at(t, anyone.wait(200, "t", "failing", `"input":{"fail":true}`), "__error__.message"), "kaboom")
}

func TestAnAssistantCanHaveAnotherNameThanItsGraph(t *testing.T) {
	r := startRunner(t, checkpoint.NewMemory())
	ann := serve(t, r, server.WithAssistantName("question", "agent")).as("ann", own)
	ann.wait(404, "t", "question", `"input":{}`)
	id := at(t, ann.wait(200, "t", "agent", `"input":{}`), "__interrupt__.0.id")
	sent := ann.ok("POST /threads/t/commands", `{"id":1,"method":"input.respond","params":{"interrupt_id":"`+id+`","response":"Ann"}}`)
	same(t, "the answer", at(t, sent, "type"), "success")
	uuid := at(t, ann.ok("GET /assistants/agent", ""), "assistant_id")
	same(t, "the thread's", at(t, ann.ok("POST /threads/search", `{"metadata":{"graph_id":"agent"}}`), "0.metadata.assistant_id"), uuid)
	same(t, "the run's", at(t, ann.ok("GET /threads/t/runs", ""), "0.assistant_id"), uuid)
	same(t, "the cron's", at(t, ann.ok("POST /threads/t/runs/crons", `{"assistant_id":"agent","schedule":"0 0 1 1 *"}`), "assistant_id"), uuid)

	for graphName, name := range map[string]string{"question": "chat", "missing": "agent"} {
		if _, err := server.New(r, byKey, server.WithAssistantName(graphName, name)); err == nil {
			t.Errorf("the name %q was taken for %q", name, graphName)
		}
	}
}
