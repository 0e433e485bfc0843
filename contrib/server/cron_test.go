package server_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
)

func TestACronIsChangedAndGoesWithItsThread(t *testing.T) {
	ann := newSite(t).as("ann", own)
	ann.ok("POST /threads", `{"thread_id":"t"}`)
	id := at(t, ann.ok("POST /threads/t/runs/crons", cronBody), "cron_id")
	changed := ann.ok("PATCH /runs/crons/"+id, `{"enabled":false}`)
	same(t, "the cron", at(t, changed, "enabled")+at(t, changed, "payload.input"), `false{"count":1}`)
	ann.want(204, "DELETE /threads/t", "")
	same(t, "the crons", ann.ok("POST /runs/crons/count", ""), "0")
}

func TestACronFiresForItsUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRunner(t, checkpoint.NewMemory(), chain(t, "g", []graph.NodeFunc{showCaller}))
		h, err := server.New(r, byKey)
		expect.NoError(t, err)
		site := client{tb: t, base: "http://site", transport: direct{h}}
		ann := site.as("ann", own)
		const body = `{"assistant_id":"g","schedule":"0 * * * *","input":{"messages":{"type":"human","id":"m","content":"tick"}}}`
		ann.ok("POST /threads", `{"thread_id":"t"}`)
		ann.ok("POST /threads/t/runs/crons", body)
		loose := at(t, ann.ok("POST /runs/crons", body), "cron_id")

		time.Sleep(2*time.Hour + time.Minute)
		values := at(t, ann.ok("GET /threads/t", ""), "values")
		same(t, "the thread", transcript(t, values)+" "+at(t, values, "shown"), "human:tick|human:tick for ann")
		same(t, "her threads", ann.ok("POST /threads/count", `{"values":{"shown":"for ann"}}`), "3")
		same(t, "a stranger's threads", site.as("bob", own).ok("POST /threads/count", ""), "0")

		ann.want(204, "DELETE /runs/crons/"+loose, "")
		expect.NoError(t, r.Delete(t.Context(), "t")) // as retention does
		time.Sleep(time.Hour)
		same(t, "the thread made again", transcript(t, at(t, ann.ok("GET /threads/t", ""), "values")), "human:tick")
		same(t, "her threads", ann.ok("POST /threads/count", ""), "3")
	})
}

// direct calls a handler with no socket, which virtual time cannot wait on.
type direct struct{ http.Handler }

func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	d.ServeHTTP(answer, req)
	return answer.Result(), nil
}
