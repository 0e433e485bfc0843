package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/internal/expect"
)

const (
	counting = `{"assistant_id":"counter","input":{"count":1}}`
	cronBody = `{"assistant_id":"counter","input":{"count":1},"schedule":"0 0 1 1 *"}`
	item     = `{"namespace":["pets"],"key":"k","value":{"name":"private"}}`
	approve  = `"command":{"resume":{"decisions":[{"type":"approve"}]}}`
)

// An access says what a route needs, and what it answers to a user who has every right
// over their own things, and names somebody else's.
type access struct {
	body     string
	right    server.Right
	stranger int
	sees     string // if set, the stranger's whole answer
}

var accesses = map[string]access{
	"POST /assistants/search":             {stranger: 200},
	"POST /assistants/count":              {stranger: 200},
	"GET /assistants/{assistant}":         {stranger: 200},
	"GET /assistants/{assistant}/graph":   {stranger: 200},
	"GET /assistants/{assistant}/schemas": {stranger: 200},

	"POST /threads":            {`{"thread_id":"t","if_exists":"do_nothing"}`, server.Chat, 404, ""},
	"POST /threads/search":     {`{"ids":["t"]}`, server.Read, 200, "[]"},
	"POST /threads/count":      {`{}`, server.Read, 200, "0"},
	"GET /threads/{thread}":    {stranger: 404},
	"PATCH /threads/{thread}":  {`{"metadata":{"a":1}}`, server.Chat, 404, ""},
	"DELETE /threads/{thread}": {"", server.Chat, 404, ""},

	"GET /threads/{thread}/state":              {stranger: 404},
	"GET /threads/{thread}/state/{checkpoint}": {stranger: 404},
	"POST /threads/{thread}/state/checkpoint":  {stranger: 404},
	"POST /threads/{thread}/state":             {`{"values":{"count":9}}`, server.EditState, 404, ""},
	"GET /threads/{thread}/history":            {stranger: 404},
	"POST /threads/{thread}/history":           {stranger: 404},

	"POST /runs":                               {counting, server.Chat, 200, ""},
	"POST /runs/wait":                          {counting, server.Chat, 200, ""},
	"POST /runs/stream":                        {counting, server.Chat, 200, ""},
	"POST /threads/{thread}/runs":              {runBody("counter", `"input":{}`), server.Chat, 404, ""},
	"POST /threads/{thread}/runs/wait":         {runBody("counter", `"input":null`), server.Chat, 404, ""},
	"POST /threads/{thread}/runs/stream":       {counting, server.Chat, 404, ""},
	"GET /threads/{thread}/runs":               {stranger: 404},
	"GET /threads/{thread}/runs/{run}":         {stranger: 404},
	"GET /threads/{thread}/runs/{run}/join":    {stranger: 404},
	"GET /threads/{thread}/runs/{run}/stream":  {stranger: 404},
	"POST /threads/{thread}/runs/{run}/cancel": {"", server.Chat, 404, ""},

	"POST /threads/{thread}/commands":      {`{"id":1,"method":"run.start","params":` + counting + `}`, server.Chat, 404, ""},
	"POST /threads/{thread}/stream/events": {`{"channels":["values"]}`, server.Read, 404, ""},

	"GET /store/items":         {"", server.ReadMemory, 200, "null"},
	"PUT /store/items":         {`{"namespace":["pets"],"key":"k","value":{}}`, server.WriteMemory, 204, ""},
	"DELETE /store/items":      {item, server.WriteMemory, 204, ""},
	"POST /store/items/search": {`{}`, server.ReadMemory, 200, `{"items":[]}`},
	"POST /store/namespaces":   {`{}`, server.ReadMemory, 200, `{"namespaces":[]}`},

	"POST /runs/crons":                  {cronBody, server.Schedule, 200, ""},
	"POST /threads/{thread}/runs/crons": {cronBody, server.Schedule, 404, ""},
	"POST /runs/crons/search":           {`{}`, server.Schedule, 200, "[]"},
	"POST /runs/crons/count":            {`{}`, server.Schedule, 200, "0"},
	"PATCH /runs/crons/{cron}":          {`{"enabled":false}`, server.Schedule, 404, ""},
	"DELETE /runs/crons/{cron}":         {"", server.Schedule, 404, ""},
}

// furnish gives a user one of everything, and returns what fills in a route's pattern.
func furnish(c client) *strings.Replacer {
	c.wait(200, "t", "counter", `"input":{"count":1}`)
	c.want(204, "PUT /store/items", item)
	return strings.NewReplacer(
		"{assistant}", "counter", "{thread}", "t", "GET /store/items", "GET /store/items?namespace=pets&key=k",
		"{run}", at(c.tb, c.ok("GET /threads/t/runs", ""), "0.run_id"),
		"{checkpoint}", at(c.tb, c.ok("GET /threads/t/state", ""), "checkpoint.checkpoint_id"),
		"{cron}", at(c.tb, c.ok("POST /runs/crons", cronBody), "cron_id"),
	)
}

func TestEveryRouteChecksItsUser(t *testing.T) {
	for _, pattern := range server.Routes() {
		t.Run(pattern, func(t *testing.T) {
			a, listed := accesses[pattern]
			if !listed {
				t.Fatal("the route is missing from the table")
			}
			site := newSite(t)
			ann := site.as("ann", own)
			route := furnish(ann).Replace(pattern)
			belongings := func() string {
				return at(t, ann.ok("POST /threads/search", ""), "0.metadata") + ann.ok("POST /threads/count", "") + ann.ok("POST /threads/t/history", "") +
					ann.ok("GET /threads/t/runs", "") + ann.ok("POST /store/items/search", "") + ann.ok("POST /runs/crons/search", "")
			}
			before := belongings()

			if refusal := site.want(401, route, a.body); strings.Contains(refusal, "secret") {
				t.Errorf("the refusal gives the host's reason: %s", refusal)
			}
			site.as("", own).want(401, route, a.body)
			if a.right != server.Read {
				site.as("ann", server.Everything&^a.right).want(403, route, a.body)
			}
			seen := site.as("bob", own).want(a.stranger, route, a.body)
			if a.sees != "" {
				same(t, "what a stranger sees", seen, a.sees)
			}
			same(t, "all that the owner has", belongings(), before)

			status, _, answer := site.as("ann", a.right).open(route, a.body)
			answer.Close()
			if status >= 300 {
				t.Errorf("the owner, with only that right, gets %d", status)
			}
		})
	}
}

func TestACustomerCannotApproveTheirOwnCall(t *testing.T) {
	site := newSite(t)
	customer := site.as("ann", own&^server.Approve)
	id := at(t, customer.wait(200, "t", "approval", `"input":{"messages":"bob"}`), "__interrupt__.0.id")
	decision := `{"decisions":[{"type":"approve"}]}`

	customer.wait(403, "t", "approval", approve)
	customer.want(403, "POST /threads/t/commands", `{"id":1,"method":"input.respond","params":{"interrupt_id":"`+id+`","response":`+decision+`}}`)
	customer.want(403, "POST /threads/t/commands", `{"id":1,"method":"run.start","params":{"assistant_id":"approval","input":`+decision+`}}`)
	customer.want(403, "POST /threads/t/state", `{"values":{},"as_node":"model"}`)
	same(t, "the interrupt after a bare resume", at(t, customer.wait(200, "t", "approval", `"input":null`), "__interrupt__.0.id"), id)

	site.as("sam", server.Approve).wait(404, "t", "approval", approve)
	done := site.as("sam", server.Approve|server.AllThreads).wait(200, "t", "approval", approve)
	same(t, "the chat", transcript(t, done), "human:bob|ai:|tool:sent to bob|ai:Done.")
}

func TestAQuestionNeedsItsOwnRight(t *testing.T) {
	site := newSite(t)
	site.as("ann", server.Chat).wait(200, "t", "question", `"input":{}`)
	site.as("ann", own&^server.Answer).wait(403, "t", "question", `"command":{"resume":"Ann"}`)
	site.as("ann", server.Answer).wait(422, "t", "question", `"command":{"resume":7}`)
	done := site.as("ann", server.Answer).wait(200, "t", "question", `"command":{"resume":"Ann"}`)
	same(t, "the greeting", at(t, done, "greeting"), "Hello, Ann")
}

func TestASubscriptionToAnUnmadeThreadHearsNoOtherUser(t *testing.T) {
	site := newSite(t)
	stream := site.as("bob", own).watch("POST /threads/t/stream/events", `{"channels":["values","lifecycle","messages"]}`)
	site.as("ann", own).wait(200, "t", "chat", `"input":{"messages":"private"}`)
	heard, err := io.ReadAll(stream)
	expect.NoError(t, err)
	if strings.Contains(string(heard), "data:") {
		t.Errorf("the stranger heard %s", heard)
	}
}

func TestMetadataCannotChangeTheOwner(t *testing.T) {
	site := newSite(t)
	site.as("bob", own).ok("POST /threads", `{"thread_id":"t","metadata":{"server/owner":"ann"}}`)
	site.as("ann", own).want(404, "GET /threads/t", "")
}

func TestOnlyNamedOriginsGetIn(t *testing.T) {
	r := startRunner(t, checkpoint.NewMemory())
	const page = "https://chat.example.com"
	from := func(origin string) []string { return []string{"Origin", origin, "Sec-Fetch-Site", "cross-site"} }
	serve(t, r).as("ann", own).want(403, "POST /threads", "", from(page)...)

	open := serve(t, r, server.WithOrigins(page)).as("ann", own)
	open.want(403, "POST /threads", "", from("https://other.example.com")...)
	status, header, body := open.open("POST /runs/wait", counting, from(page)...)
	body.Close()
	if status != 200 || header.Get("Access-Control-Allow-Origin") != page || !strings.Contains(header.Get("Access-Control-Expose-Headers"), "Content-Location") {
		t.Errorf("the named origin gets %d, %v", status, header)
	}
	if _, err := server.New(r, byKey, server.WithOrigins("*")); err == nil {
		t.Error("a wildcard was taken")
	}
}

func TestTheHostSeesEachAction(t *testing.T) {
	var last server.Action
	h, err := server.New(startRunner(t, checkpoint.NewMemory()), func(_ *http.Request, a server.Action) (server.User, error) {
		last = a
		if a.Name == "send_email" {
			return server.User{}, server.ErrForbidden
		}
		return server.User{ID: "ann", Rights: own}, nil
	})
	expect.NoError(t, err)
	var status int
	for _, members := range []string{`"input":{"messages":"bob"}`, approve} {
		answer := httptest.NewRecorder()
		h.ServeHTTP(answer, httptest.NewRequest("POST", "/threads/t/runs/wait", strings.NewReader(runBody("approval", members))))
		status = answer.Code
	}
	if want := (server.Action{Right: server.Approve, Thread: "t", Graph: "approval", Name: "send_email"}); last != want || status != 403 {
		t.Errorf("the last action is %+v with status %d, want %+v with 403", last, status, want)
	}
}

func TestBodiesPagesAndStreamsHaveLimits(t *testing.T) {
	site := serve(t, startRunner(t, checkpoint.NewMemory()), server.WithLimits(server.Limits{Body: 100, Streams: 2, StreamsPerUser: 1}))
	ann := site.as("ann", own)
	ann.want(413, "POST /threads", `{"metadata":{"a":"`+strings.Repeat("x", 100)+`"}}`)
	ann.want(422, "POST /threads/search", `{"limit":1001}`)
	const route, body = "POST /threads/t/stream/events", `{"channels":["values"]}`
	ann.watch(route, body)
	ann.want(429, route, body)
	site.as("bob", own).watch(route, body)
	site.as("cy", own).want(429, route, body)
}
