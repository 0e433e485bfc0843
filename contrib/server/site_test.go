package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/server"
	"github.com/superstep/superstep/contrib/server/internal/samples"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/runner"
)

var quiet = slog.New(slog.DiscardHandler)

// byKey takes a key for "NAME RIGHTS", with the rights as a number.
func byKey(r *http.Request, _ server.Action) (server.User, error) {
	name, number, _ := strings.Cut(r.Header.Get("X-Api-Key"), " ")
	rights, err := strconv.Atoi(number)
	if err != nil {
		return server.User{}, errors.New("the secret reason")
	}
	return server.User{ID: name, Rights: server.Right(rights)}, nil
}

func startRunner(tb testing.TB, store checkpoint.Store, extra ...*graph.Graph) *runner.Runner {
	graphs, err := samples.Graphs()
	expect.NoError(tb, err)
	r, err := runner.Start(store, append(graphs, extra...), runner.WithLogger(quiet))
	expect.NoError(tb, err)
	tb.Cleanup(func() { stopAtOnce(r) })
	return r
}

func stopAtOnce(r *runner.Runner) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = r.Shutdown(ended) // it reports that tasks were cancelled
}

// serve serves r until the test ends, and returns a client with no key.
func serve(tb testing.TB, r *runner.Runner, options ...server.Option) client {
	h, err := server.New(r, byKey, append(options, server.WithMemory(memory.New()))...)
	expect.NoError(tb, err)
	site := httptest.NewServer(h)
	tb.Cleanup(site.Close)
	return client{tb: tb, base: site.URL}
}

// newSite serves the sample graphs and some more.
func newSite(tb testing.TB, extra ...*graph.Graph) client {
	return serve(tb, startRunner(tb, checkpoint.NewMemory(), extra...))
}

// own is every right over one's own things.
const own = server.Everything &^ server.AllThreads

type client struct {
	tb        testing.TB
	base, key string
	transport http.RoundTripper // nil for the usual one
}

func (c client) as(name string, rights server.Right) client {
	c.key = name + " " + strconv.Itoa(int(rights))
	return c
}

// open makes a request such as "GET /ok". Headers come as names and values in turn.
func (c client) open(route, body string, headers ...string) (int, http.Header, io.ReadCloser) {
	c.tb.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(c.tb.Context(), method, c.base+path, strings.NewReader(body))
	expect.NoError(c.tb, err)
	req.Header.Set("X-Api-Key", c.key)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := (&http.Client{Transport: c.transport}).Do(req)
	expect.NoError(c.tb, err)
	return resp.StatusCode, resp.Header, resp.Body
}

// want makes a request, checks its status, and returns its body.
func (c client) want(status int, route, body string, headers ...string) string {
	c.tb.Helper()
	got, _, answer := c.open(route, body, headers...)
	defer answer.Close()
	data, err := io.ReadAll(answer)
	expect.NoError(c.tb, err)
	if got != status {
		c.tb.Fatalf("%s %.200s: status %d, want %d: %s", route, body, got, status, data)
	}
	return string(data)
}

func (c client) ok(route, body string) string {
	c.tb.Helper()
	return c.want(http.StatusOK, route, body)
}

// wait runs a graph on a thread, which it makes if need be, with more members.
func (c client) wait(status int, thread, graphName, members string) string {
	c.tb.Helper()
	return c.want(status, "POST /threads/"+thread+"/runs/wait", runBody(graphName, members))
}

func runBody(graphName, members string) string {
	return `{"assistant_id":"` + graphName + `","if_not_exists":"create",` + members + `}`
}

// at returns the part of some JSON at a dotted path: a string bare, and else as JSON.
func at(tb testing.TB, data, path string) string {
	tb.Helper()
	var value any
	expect.NoError(tb, json.Unmarshal([]byte(data), &value))
	for step := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		index, err := strconv.Atoi(step)
		if err == nil && index < len(list) {
			value = list[index]
			continue
		}
		object, _ := value.(map[string]any)
		value = object[step]
	}
	if text, ok := value.(string); ok {
		return text
	}
	part, err := json.Marshal(value)
	expect.NoError(tb, err)
	return string(part)
}

// readUntil reads a stream up to the first line that holds text, and returns all it read.
func readUntil(tb testing.TB, stream *bufio.Reader, text string) string {
	tb.Helper()
	var all strings.Builder
	for {
		line, err := stream.ReadString('\n')
		all.WriteString(line)
		if strings.Contains(line, text) {
			return all.String()
		}
		if err != nil {
			tb.Fatalf("the stream ended with %v before %q:\n%s", err, text, &all)
		}
	}
}

// watch opens a stream, which is closed when the test ends.
func (c client) watch(route, body string) *bufio.Reader {
	c.tb.Helper()
	status, _, stream := c.open(route, body)
	c.tb.Cleanup(func() { stream.Close() })
	if status != http.StatusOK {
		c.tb.Fatalf("%s: status %d", route, status)
	}
	return bufio.NewReader(stream)
}

func same(tb testing.TB, what, got, want string) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s is %s, want %s", what, got, want)
	}
}

func transcript(tb testing.TB, values string) string {
	tb.Helper()
	var state struct {
		Messages []struct{ Type, Content string }
	}
	expect.NoError(tb, json.Unmarshal([]byte(values), &state))
	var lines []string
	for _, m := range state.Messages {
		lines = append(lines, m.Type+":"+m.Content)
	}
	return strings.Join(lines, "|")
}
