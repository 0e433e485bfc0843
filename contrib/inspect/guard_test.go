package inspect_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
)

// bodies has a valid body for each route that takes one.
func bodies(in graph.Interrupt) map[string]string {
	return map[string]string{"answer": answer(in, "true"), "resume": "{}", "edit": `{"update":{"topic":"x"}}`, "fork": `{"checkpoint":1}`,
		"start": `{"input":{}}`, "cancel": `{"run":1}`, "skip": `{"task":"x"}`, "resend": `{"task":"x","update":{"topic":"x"}}`}
}

func TestEveryRouteRefusesAnUnauthorisedRequest(t *testing.T) {
	store := checkpoint.NewMemory()
	g := asking(t, store)
	body := bodies(pause(t, g, "acme/1")[0])
	before := summary(t, store, "acme/1")
	c := newClient(t, store, inspect.WithGraphs(g))

	routes := c.h.Routes()
	files, err := os.ReadDir("assets")
	expect.NoError(t, err)
	for _, f := range files {
		routes["../assets/"+f.Name()] = http.MethodGet
	}
	for _, route := range []string{"../", "../assets/page.js", "../assets/page.css", "absent"} {
		routes[route] = http.MethodGet
	}
	for route, method := range routes {
		if (method == http.MethodPost) != (body[route] != "") {
			t.Fatalf("the test has no body for %s", route)
		}
		spoilers := map[string]func(*http.Request){
			"no credentials": func(r *http.Request) { r.Header.Del("X-User") },
			"zero user":      func(r *http.Request) { r.Header.Set("X-User", "{}") },
			"foreign host":   func(r *http.Request) { r.Host = "localhost.example" },
		}
		if method == http.MethodPost {
			spoilers["read-only"] = func(r *http.Request) { r.Header.Set("X-User", `{"name":"guest","read_only":true}`) }
			spoilers["cross-site"] = func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") }
			spoilers["same-site"] = func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "same-site") }
			spoilers["other port"] = func(r *http.Request) { r.Header.Set("Origin", "http://localhost:9") }
		}
		if !strings.Contains(route, "/") && !slices.Contains([]string{"user", "threads", "inbox", "decisions", "graphs", "schedules", "absent"}, route) {
			spoilers["other tenant"] = func(r *http.Request) { r.Header.Set("X-User", `{"name":"guest","prefix":"other/"}`) }
		}
		for name, spoil := range spoilers {
			r := c.request(route+"?thread=acme/1", body[route])
			r.URL = r.URL.ResolveReference(&url.URL{Path: r.URL.Path, RawQuery: r.URL.RawQuery})
			spoil(r)
			w := c.do(r)
			if text := w.Body.String(); w.Code != http.StatusForbidden || strings.Contains(text, "secret") || strings.Contains(text, "acme") {
				t.Errorf("%s, %s: status %d: %s", route, name, w.Code, text)
			}
			if policy := w.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s, %s: policy %q", route, name, policy)
			}
		}
		if method == http.MethodPost {
			c.expect(route+"?thread=acme/1", "", http.StatusMethodNotAllowed)
			r := c.request(route+"?thread=acme/1", body[route])
			r.Header.Set("Content-Type", "text/plain")
			equal(t, route+" as a form", c.do(r).Code, http.StatusUnsupportedMediaType)
		}
	}
	equal(t, "thread", summary(t, store, "acme/1"), before)
}

func TestPrefixConfinesLists(t *testing.T) {
	store := checkpoint.NewMemory()
	g := asking(t, store)
	for _, id := range []string{"a/1", "b/1", "b/2", "b/a", "c/1"} {
		pause(t, g, id)
	}
	c := newClient(t, store).as(inspect.User{Name: "guest", Prefix: "b/"})
	for _, route := range []string{"threads", "inbox"} {
		for prefix, want := range map[string][]string{"": {"b/1", "b/2", "b/a"}, "b": {"b/1", "b/2", "b/a"}, "b/2": {"b/2"}, "a": {"b/a"}, "c/": nil} {
			got, _ := listAll(c, route+"?limit=1&prefix="+prefix)
			equal(t, route+" with prefix "+prefix, got, want)
		}
	}
	c.expect("thread?thread=a/1", "", http.StatusForbidden)
	c.expect("thread?thread=a/absent", "", http.StatusForbidden)
	c.expect("thread?thread=b/absent", "", http.StatusNotFound)
	for _, open := range []string{"b", "b/1", "가", "e\u0301"} {
		c.as(inspect.User{Name: "guest", Prefix: open}).expect("threads", "", http.StatusForbidden, "must end in a separator")
	}
}

func TestHosts(t *testing.T) {
	c := newClient(t, checkpoint.NewMemory(), inspect.WithHosts("Admin.Example.com:8443", "2001:db8::1"))
	for host, want := range map[string]int{
		"localhost:8080": 200, "127.0.0.1": 200, "[::1]:80": 200, "admin.example.com": 200, "ADMIN.example.com.:1": 200, "[2001:db8::1]:80": 200,
		"example.com": 403, "127.0.0.1.example.com": 403, "admin.example.com.example": 403, "0.0.0.0": 403, "": 403,
	} {
		r := c.request("user", "")
		r.Host = host
		equal(t, "status for host "+host, c.do(r).Code, want)
	}
}

func TestBadRequestsChangeNothing(t *testing.T) {
	store := checkpoint.NewMemory()
	g := asking(t, store)
	in := pause(t, g, "t")[0]
	before := summary(t, store, "t")
	c := newClient(t, store, inspect.WithGraphs(g))
	for _, bad := range []struct {
		route, body string
		status      int
		says        string
	}{
		{"thread", "", 400, "?thread=ID"},
		{"thread?thread=%ff", "", 400, "UTF-8"},
		{"threads?prefix=%00", "", 400, "NUL"},
		{"threads?status=asleep", "", 400, "running, paused"},
		{"threads?limit=501", "", 400, "at most 500"},
		{"history?thread=t&before=-1", "", 400, "whole number"},
		{"checkpoint?thread=t&checkpoint=99", "", 404, "checkpoint 99"},
		{"answer?thread=t", "{} {}", 400, "one JSON object"},
		{"answer?thread=t", "{}", 400, "at least one"},
		{"answer?thread=t", `{"answers":[{"id":"x","value":true,"by":"someone else"}]}`, 400, "unknown field"},
		{"answer?thread=t", `{"answers":[{"id":"x","value":true}]}`, 409, "not_pending"},
		{"answer?thread=t", answer(in, `"yes"`), 422, "boolean"},
		{"answer?thread=t", answer(in, `"`+strings.Repeat("x", 8<<20)+`"`), 413, "8 MiB"},
		{"edit?thread=t", `{"update":{"scor":1}}`, 400, "score"},
		{"edit?thread=t", `{"update":{}}`, 400, "no channel"},
		{"edit?thread=t", `{"head":1,"update":{"score":1}}`, 409, "stale"},
		{"resume?thread=t", `{"head":1}`, 409, "stale"},
		{"threads?order=size", "", 400, "order must be"},
		{"decisions?before=yesterday", "", 400, "must be a time"},
		{"trail?thread=t&checkpoint=99", "", 404, "checkpoint 99"},
		{"thread?thread=t&in=absent", "", 404, "absent"},
		{"prompt?thread=t", "", 400, "run"},
		{"live?thread=t&run=9", "", 404, "run 9"},
		{"start?thread=t", `{"graph":"absent"}`, 409, "absent"},
		{"start?thread=t", `{"input":{"score":"high"}}`, 400, "score"},
		{"cancel?thread=t", `{"run":9}`, 404, "run 9"},
		{"skip?thread=t", `{"task":"x"}`, 400, "no unfinished task"},
		{"fork?thread=t", `{}`, 400, "checkpoint"},
		{"fork?thread=t", `{"checkpoint":99}`, 404, "checkpoint 99"},
		{"fork?thread=t", `{"checkpoint":1,"update":{"score":"high"}}`, 400, "score"},
	} {
		c.expect(bad.route, bad.body, bad.status, bad.says)
	}
	equal(t, "thread", summary(t, store, "t"), before)
	c.expect("answer?thread=t", "\ufeff"+answer(in, "true")+"\r\n", 200)
}

func TestNewRefusesFaultySetUp(t *testing.T) {
	store := checkpoint.NewMemory()
	g := asking(t, store)
	refused := func(_ *inspect.Handler, err error) {
		t.Helper()
		if !errors.Is(err, graph.ErrInvalid) {
			t.Errorf("got %v, want ErrInvalid", err)
		}
	}
	refused(inspect.New(store, nil))
	refused(inspect.New(nil, byHeader))
	refused(inspect.ForRunner(nil, byHeader))
	refused(inspect.ForRunner(startRunner(t, store, []*graph.Graph{g}), byHeader, inspect.WithGraphs(g)))
	refused(inspect.New(store, byHeader, inspect.WithGraphs(g), inspect.WithGraphs()))
	for _, option := range []inspect.Option{nil, inspect.WithGraphs(nil), inspect.WithGraphs(g, g), inspect.WithGraphFunc(nil), inspect.WithResume(nil), inspect.WithStarters(nil),
		inspect.WithLogger(nil), inspect.WithHosts(""), inspect.WithHosts("*"), inspect.WithHosts("https://example.com")} {
		refused(inspect.New(store, byHeader, option))
	}
}

// fetch returns the status, final address and body of a GET.
func fetch(t *testing.T, address string) (int, *url.URL, string) {
	t.Helper()
	defer http.DefaultClient.CloseIdleConnections()
	response, err := http.Get(address)
	expect.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	return response.StatusCode, response.Request.URL, string(body)
}

func TestAnyPrefix(t *testing.T) {
	h := newHandler(t, checkpoint.NewMemory(), func(*http.Request) (inspect.User, error) { return inspect.User{Name: "approver"}, nil })
	mux := http.NewServeMux()
	for _, pattern := range []string{"/", "/a/b/", "/api/", "/assets/", "/tenant/{id}/"} {
		mux.Handle(pattern, h)
	}
	mux.Handle("/cut/", http.StripPrefix("/cut/", h))
	mux.Handle("/bare", http.StripPrefix("/bare", h))
	mux.Handle("/bare/", http.StripPrefix("/bare", h))
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, path := range []string{"", "/a/b", "/api/", "/assets/", "/tenant/7/", "/cut/", "/bare"} {
		_, page, body := fetch(t, server.URL+path)
		equal(t, "the page at "+path, strings.Contains(body, "<title>superstep"), true)
		for relative, want := range map[string]string{"api/user": "approver", "assets/page.js": "function threadView", "assets/dagre.LICENSE.txt": "Copyright"} {
			_, _, body := fetch(t, page.ResolveReference(&url.URL{Path: relative}).String())
			equal(t, relative+" under "+path, strings.Contains(body, want), true)
		}
	}
}

func TestServeNeedsItsToken(t *testing.T) {
	var tokens []string
	for range 2 {
		ctx, stop := context.WithCancel(t.Context())
		expect.NoError(t, inspect.Serve(ctx, checkpoint.NewMemory(), 0, "me", func(address string) {
			defer stop()
			status, page, _ := fetch(t, strings.TrimSuffix(address, "/"))
			equal(t, "status", status, 200)
			equal(t, "host", page.Hostname(), "127.0.0.1")
			tokens = append(tokens, page.Path)
			_, _, body := fetch(t, address+"api/user")
			equal(t, "user", body, `{"name":"me"}`+"\n")
			for _, path := range []string{"/", "/api/user", "/wrong/api/user", page.Path[:10] + "/api/user", "/x" + page.Path + "api/user"} {
				status, _, _ := fetch(t, "http://"+page.Host+path)
				equal(t, "status of "+path, status, 403)
			}
		}))
	}
	if tokens[0] == tokens[1] || len(tokens[0]) < 26 {
		t.Errorf("weak tokens: %q", tokens)
	}
}
