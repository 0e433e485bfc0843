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
	{"POST /assistants/search", Read, (*call).searchAssistants},
	{"POST /assistants/count", Read, (*call).countAssistants},
	{"GET /assistants/{assistant}", Read, (*call).getAssistant},
	{"GET /assistants/{assistant}/graph", Read, (*call).getGraph},
	{"GET /assistants/{assistant}/schemas", Read, (*call).getSchemas},

	{"POST /threads", Chat, (*call).createThread},
	{"POST /threads/search", Read, (*call).searchThreads},
	{"POST /threads/count", Read, (*call).countThreads},
	{"GET /threads/{thread}", Read, (*call).getThread},
	{"PATCH /threads/{thread}", Chat, (*call).patchThread},
	{"DELETE /threads/{thread}", Chat, (*call).deleteThread},

	{"GET /threads/{thread}/state", Read, (*call).getState},
	{"GET /threads/{thread}/state/{checkpoint}", Read, (*call).getState},
	{"POST /threads/{thread}/state/checkpoint", Read, (*call).getStateAt},
	{"POST /threads/{thread}/state", EditState, (*call).editState},
	{"GET /threads/{thread}/history", Read, (*call).getHistory},
	{"POST /threads/{thread}/history", Read, (*call).getHistory},

	{"POST /runs", Chat, (*call).createRun},
	{"POST /runs/wait", Chat, (*call).createAndWait},
	{"POST /runs/stream", Chat, (*call).createAndStream},
	{"POST /threads/{thread}/runs", Read, (*call).createRun},
	{"POST /threads/{thread}/runs/wait", Read, (*call).createAndWait},
	{"POST /threads/{thread}/runs/stream", Read, (*call).createAndStream},
	{"GET /threads/{thread}/runs", Read, (*call).listRuns},
	{"GET /threads/{thread}/runs/{run}", Read, (*call).getRun},
	{"GET /threads/{thread}/runs/{run}/join", Read, (*call).joinRun},
	{"GET /threads/{thread}/runs/{run}/stream", Read, (*call).joinStream},
	{"POST /threads/{thread}/runs/{run}/cancel", Chat, (*call).cancelRun},

	{"POST /threads/{thread}/commands", Read, (*call).command},
	{"POST /threads/{thread}/stream/events", Read, (*call).streamEvents},

	{"GET /store/items", ReadMemory, (*call).getItem},
	{"PUT /store/items", WriteMemory, (*call).putItem},
	{"DELETE /store/items", WriteMemory, (*call).deleteItem},
	{"POST /store/items/search", ReadMemory, (*call).searchItems},
	{"POST /store/namespaces", ReadMemory, (*call).listNamespaces},

	{"POST /runs/crons", Schedule, (*call).createCron},
	{"POST /threads/{thread}/runs/crons", Schedule, (*call).createCron},
	{"POST /runs/crons/search", Schedule, (*call).searchCrons},
	{"POST /runs/crons/count", Schedule, (*call).countCrons},
	{"PATCH /runs/crons/{cron}", Schedule, (*call).patchCron},
	{"DELETE /runs/crons/{cron}", Schedule, (*call).deleteCron},
}

func (h *Handler) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			c := &call{Handler: h, w: w, r: r, ctx: r.Context(), threadID: r.PathValue("thread")}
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
