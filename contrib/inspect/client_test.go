package inspect_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
)

var quiet = slog.New(slog.DiscardHandler)

// byHeader admits the user whom the X-User header describes, in JSON.
func byHeader(r *http.Request) (u inspect.User, err error) {
	if json.Unmarshal([]byte(r.Header.Get("X-User")), &u) != nil {
		return u, errors.New("secret reason")
	}
	return u, nil
}

func newHandler(t testing.TB, store checkpoint.Store, authorize func(*http.Request) (inspect.User, error), options ...inspect.Option) *inspect.Handler {
	t.Helper()
	h, err := inspect.New(store, authorize, append([]inspect.Option{inspect.WithLogger(quiet)}, options...)...)
	expect.NoError(t, err)
	t.Cleanup(h.Close)
	return h
}

// A client calls the API as one user, with no network.
type client struct {
	t    testing.TB
	h    *inspect.Handler
	user inspect.User
}

func newClient(t testing.TB, store checkpoint.Store, options ...inspect.Option) client {
	return client{t, newHandler(t, store, byHeader, options...), inspect.User{Name: "approver"}}
}

func (c client) as(user inspect.User) client { return client{c.t, c.h, user} }

// request is a GET if body is empty, and otherwise a POST.
func (c client) request(route, body string) *http.Request {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	r := httptest.NewRequest(method, "http://localhost/runs/api/"+route, strings.NewReader(body))
	user, err := json.Marshal(c.user)
	expect.NoError(c.t, err)
	r.Header.Set("X-User", string(user))
	r.Header.Set("Content-Type", "application/json")
	return r
}

func (c client) do(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	c.h.ServeHTTP(w, r)
	return w
}

// expect makes a request, and checks its status and that its body has each of parts.
func (c client) expect(route, body string, status int, parts ...string) {
	c.t.Helper()
	w := c.do(c.request(route, body))
	if w.Code != status {
		c.t.Fatalf("%.80s %.80s: status %d, want %d: %s", route, body, w.Code, status, w.Body)
	}
	for _, part := range parts {
		if !strings.Contains(w.Body.String(), part) {
			c.t.Fatalf("%.80s %.80s: no %q in %s", route, body, part, w.Body)
		}
	}
}

func get[T any](c client, route string) (result T) {
	c.t.Helper()
	w := c.do(c.request(route, ""))
	if w.Code != http.StatusOK {
		c.t.Fatalf("%s: status %d: %s", route, w.Code, w.Body)
	}
	expect.NoError(c.t, json.Unmarshal(w.Body.Bytes(), &result))
	return result
}

func answer(in graph.Interrupt, value string) string {
	return fmt.Sprintf(`{"answers":[{"id":%q,"value":%s}]}`, in.ID, value)
}

const accept = `{"action":"accept"}`

// listAll follows a list of threads to its end.
func listAll(c client, route string) (ids []string, requests int) {
	c.t.Helper()
	for after := ""; requests == 0 || after != ""; requests++ {
		page := get[struct {
			Threads []checkpoint.Thread
			Next    string
		}](c, route+"&after="+after)
		for _, thread := range page.Threads {
			ids = append(ids, thread.ID)
		}
		after = page.Next
	}
	return ids, requests
}

func summary(t testing.TB, store checkpoint.Store, id string) graph.Summary {
	t.Helper()
	s, err := graph.Stored(store, id).Summary(t.Context())
	expect.NoError(t, err)
	return s
}

func value(t testing.TB, store checkpoint.Store, id, channel string) string {
	t.Helper()
	values, err := graph.Stored(store, id).Values(t.Context(), 0)
	expect.NoError(t, err)
	return string(values[channel])
}
