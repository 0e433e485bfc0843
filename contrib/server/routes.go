package server

import "net/http"

// A route is served only to a user who has its right. Those that start a run have
// Read here, and ask for more once they know what the body wants.
type route struct {
	pattern string
	right   Right
	serve   func(*call) error
}

var routes = []route{
	{"POST /assistants/search", Read, searchAssistants},
	{"POST /assistants/count", Read, countAssistants},
	{"GET /assistants/{assistant}", Read, getAssistant},
	{"GET /assistants/{assistant}/graph", Read, getGraph},
	{"GET /assistants/{assistant}/schemas", Read, getSchemas},

	{"POST /threads", Chat, createThread},
	{"POST /threads/search", Read, searchThreads},
	{"POST /threads/count", Read, countThreads},
	{"GET /threads/{thread}", Read, getThread},
	{"PATCH /threads/{thread}", Chat, patchThread},
	{"DELETE /threads/{thread}", Chat, deleteThread},

	{"GET /threads/{thread}/state", Read, getState},
	{"GET /threads/{thread}/state/{checkpoint}", Read, getState},
	{"POST /threads/{thread}/state/checkpoint", Read, getStateAt},
	{"POST /threads/{thread}/state", EditState, editState},
	{"GET /threads/{thread}/history", Read, getHistory},
	{"POST /threads/{thread}/history", Read, getHistory},

	{"POST /runs", Chat, createRun},
	{"POST /runs/wait", Chat, createAndWait},
	{"POST /runs/stream", Chat, createAndStream},
	{"POST /threads/{thread}/runs", Read, createRun},
	{"POST /threads/{thread}/runs/wait", Read, createAndWait},
	{"POST /threads/{thread}/runs/stream", Read, createAndStream},
	{"GET /threads/{thread}/runs", Read, listRuns},
	{"GET /threads/{thread}/runs/{run}", Read, getRun},
	{"GET /threads/{thread}/runs/{run}/join", Read, joinRun},
	{"GET /threads/{thread}/runs/{run}/stream", Read, joinStream},
	{"POST /threads/{thread}/runs/{run}/cancel", Chat, cancelRun},

	{"POST /threads/{thread}/commands", Read, runCommand},
	{"POST /threads/{thread}/stream/events", Read, streamEvents},

	{"GET /store/items", ReadMemory, getItem},
	{"PUT /store/items", WriteMemory, putItem},
	{"DELETE /store/items", WriteMemory, deleteItem},
	{"POST /store/items/search", ReadMemory, searchItems},
	{"POST /store/namespaces", ReadMemory, listNamespaces},

	{"POST /runs/crons", Schedule, createCron},
	{"POST /threads/{thread}/runs/crons", Schedule, createCron},
	{"POST /runs/crons/search", Schedule, searchCrons},
	{"POST /runs/crons/count", Schedule, countCrons},
	{"PATCH /runs/crons/{cron}", Schedule, patchCron},
	{"DELETE /runs/crons/{cron}", Schedule, deleteCron},
}

func (h *Handler) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			c := &call{Handler: h, exchange: exchange{w, r, h.limits.Body}, ctx: r.Context(), threadID: r.PathValue("thread")}
			if err := c.serve(route); err != nil {
				c.explain(err).send(w)
			}
		})
	}
	// These two tell nothing, and load balancers call them with no key.
	mux.HandleFunc("GET /ok", constant(`{"ok":true}`))
	mux.HandleFunc("GET /info", constant(`{"server":"superstep","flags":{"assistants":true,"crons":true}}`))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(http.StatusNotFound, "this server does not support %.20s %.200s", r.Method, r.URL.Path).send(w)
	})
	return mux
}

func constant(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, http.StatusOK, []byte(body)) }
}
