package provider_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/modeltest"
	"github.com/superstep/superstep/state"
)

func wantError(t *testing.T, err, target error, text string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, target, text)
	}
}

func modelError(t *testing.T, err error) *agent.ModelError {
	t.Helper()
	failure, ok := errors.AsType[*agent.ModelError](err)
	if !ok {
		t.Fatalf("got %v, want a ModelError", err)
	}
	return failure
}

// canned answers every request itself, and so dials nothing.
func canned(status int, contentType, body string, seen func(*http.Request)) func(*config) {
	return through(func(r *http.Request) (*http.Response, error) {
		if seen != nil {
			seen(r)
		}
		return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
	})
}

func TestStatusesAreSortedAndNotRetried(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		for status, transient := range map[int]bool{400: false, 403: false, 404: false, 408: true, 429: true, 500: true, 501: false, 503: true, 529: true} {
			model, server := a.start(t, always(modeltest.Reply{Status: status, Error: "No.", Header: http.Header{"Retry-After": {"7"}}}))
			_, err := model.Generate(t.Context(), ask())
			got := modelError(t, err)
			equal(t, "error", &agent.ModelError{
				Provider: a.name, Status: status, Message: "No.", Code: got.Code, RequestID: modeltest.RequestID, Transient: transient, RetryAfter: 7 * time.Second,
			}, got)
			equal(t, "the code of a 429 is "+got.Code, status == 429, strings.HasPrefix(got.Code, "rate_limit"))
			equal(t, "requests", 1, len(server.Requests()))
		}
	})
}

func TestPitfallOnlyTransientFaultsAreRetried(t *testing.T) {
	half := func(s string) string { return s[:len(s)/2] }
	eachAdapter(t, func(t *testing.T, a adapter) {
		for name, c := range map[string]struct {
			first    modeltest.Reply
			requests int
			ok       bool
		}{
			"400":         {modeltest.Reply{Status: 400}, 1, false},
			"429":         {modeltest.Reply{Status: 429, Header: http.Header{"Retry-After-Ms": {"1"}}}, 2, true},
			"429, a date": {modeltest.Reply{Status: 429, Header: http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}}, 1, false},
			"503":         {modeltest.Reply{Status: 503}, 2, true},
			"reset":       {modeltest.Reply{Text: "lost", Rewrite: half, End: modeltest.Abort}, 2, true},
		} {
			var calls atomic.Int32
			model, server := a.start(t, func(modeltest.Request) modeltest.Reply {
				if calls.Add(1) == 1 {
					return c.first
				}
				return modeltest.Reply{Text: "ok"}
			})
			chat := agent.Messages("chat")
			node := agent.Agent{Model: model, Retry: agent.RetryPolicy{Delay: time.Microsecond}}.Node(chat)
			g, err := graph.New(chat).AddNode("agent", node).AddEdge(graph.Start, "agent").AddEdge("agent", graph.End).Compile()
			if err != nil {
				t.Fatal(err)
			}
			out, err := g.Invoke(t.Context(), state.Update{chat.Write(ask().Messages)})
			last := chat.Get(out)[len(chat.Get(out))-1]
			equal(t, name, []any{c.requests, c.ok, c.ok}, []any{len(server.Requests()), err == nil, last.Text == "ok"})
		}
	})
}

func TestOtherAnswers(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		for _, c := range []struct {
			status           int
			kind, body, want string
			transient        bool
		}{
			{429, "application/json", `{"error":{"message":"Pay up","code":"insufficient_quota"}}`, "Pay up", false},
			{404, "application/json", `{"error":"no such model"}`, "no such model", false},
			{502, "text/html", "<h1>Bad gateway</h1>" + strings.Repeat("x", 1<<20), "Bad gateway", true},
			{200, "text/html", "<h1>Welcome</h1>", "check BaseURL", false},
		} {
			model, _ := a.start(t, nil, canned(c.status, c.kind, c.body, nil))
			_, err := model.Generate(t.Context(), ask())
			wantError(t, err, nil, c.want)
			equal(t, c.want, []bool{c.transient, true}, []bool{modelError(t, err).Transient, len(err.Error()) < 3000})
		}
		model, _ := a.start(t, nil, through(func(*http.Request) (*http.Response, error) { return nil, errors.New("connection refused") }))
		_, err := model.Generate(t.Context(), ask())
		equal(t, "a refused connection is transient", true, modelError(t, err).Transient)
	})
}

func TestInvalidRequestIsNotSent(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, nil, canned(500, "", "", func(*http.Request) { t.Error("it was sent") }))
		_, err := model.Generate(t.Context(), ask(agent.Message{Role: agent.RoleAssistant, Calls: busyCalls}, agent.UserMessage("Never mind")))
		wantError(t, err, agent.ErrInvalidRequest, "has no result")
	})
}

func setEnvironment(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"} {
		t.Setenv(name, "secret-"+name)
	}
	t.Setenv("OPENAI_BASE_URL", "")
	t.Setenv("ANTHROPIC_BASE_URL", "")
}

func TestEnvironmentKeyGoesOnlyToItsProvider(t *testing.T) {
	setEnvironment(t)
	homes := map[string][]string{
		"openai":    {"https://api.openai.com/v1/responses", "Bearer secret-OPENAI_API_KEY"},
		"anthropic": {"https://api.anthropic.com/v1/messages", "Bearer secret-ANTHROPIC_API_KEY"},
	}
	eachAdapter(t, func(t *testing.T, a adapter) {
		var sent []string // the URL, then the headers that hold a secret
		record := canned(400, "", "", func(r *http.Request) {
			sent = []string{r.URL.String()}
			for _, values := range r.Header {
				if strings.Contains(values[0], "secret-") {
					sent = append(sent, values[0])
				}
			}
		})
		model, _ := a.start(t, nil, record, func(c *config) { c.APIKey = "" })
		_, _ = model.Generate(t.Context(), ask())
		equal(t, "secrets sent to another server", []string{}, sent[1:])

		home, ok := homes[a.name]
		if !ok {
			_, err := a.open(config{Model: "m"})
			wantError(t, err, nil, "BaseURL")
			return
		}
		model, _ = a.start(t, nil, record, func(c *config) { c.APIKey, c.BaseURL = "", "" })
		_, _ = model.Generate(t.Context(), ask())
		equal(t, "the default", home, sent)

		prefix := strings.ToUpper(a.name)
		t.Setenv(prefix+"_API_KEY", "")
		_, err := a.open(config{Model: "m"})
		wantError(t, err, nil, "set "+prefix+"_API_KEY")
		t.Setenv(prefix+"_BASE_URL", "http://proxy.invalid")
		_, err = a.open(config{Model: "m"})
		wantError(t, err, nil, "names another server")
	})
}

func TestKeyStaysOutOfErrorsAndRedirects(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, nil, func(c *config) { c.APIKey = "wrong-secret" })
		reply, err := model.Generate(t.Context(), ask())
		wantError(t, err, nil, "[redacted]")
		if shown := fmt.Sprintf("%+v %#[1]v %#v %#v", err, reply, model); strings.Contains(shown, "wrong-secret") {
			t.Errorf("the key shows in %s", shown)
		}

		model, server := a.start(t, always(modeltest.Reply{Status: 307, Header: http.Header{"Location": {string(a.format)}}}))
		_, err = model.Generate(t.Context(), ask())
		wantError(t, err, nil, "redirects are not followed")
		equal(t, "requests", 1, len(server.Requests()))
	})
}

func TestBadConfig(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		for want, edit := range map[string]func(*config){
			"set Model":     func(c *config) { c.Model = "" },
			"http or https": func(c *config) { c.BaseURL = "model.invalid:11434" },
			"without user":  func(c *config) { c.BaseURL = "http://me:secret@model.invalid" },
			"printable":     func(c *config) { c.APIKey = "secret\nkey" },
			"negative":      func(c *config) { c.Timeout = -1 },
			"would replace": func(c *config) { c.Extra = map[string]any{"tools.0": 1} },
			"is not JSON":   func(c *config) { c.Extra = map[string]any{"x": t.Log} },
		} {
			c := config{Model: "m", BaseURL: "http://model.invalid"}
			edit(&c)
			_, err := a.open(c)
			if wantError(t, err, nil, want); err != nil && strings.Contains(err.Error(), "secret") {
				t.Errorf("a secret shows in %v", err)
			}
		}
	})
}
