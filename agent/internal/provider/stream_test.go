package provider_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/internal/modeltest"
)

// choppedBody gives short reads. A server cannot, since TCP may join its writes.
type choppedBody struct {
	io.ReadCloser
	size   func() int
	closed *bool
}

func (b choppedBody) Read(p []byte) (int, error) { return b.ReadCloser.Read(p[:min(len(p), b.size())]) }

func (b choppedBody) Close() error {
	*b.closed = true
	return b.ReadCloser.Close()
}

func chopped(size func() int, closed *bool) func(*config) {
	return through(func(r *http.Request) (*http.Response, error) {
		res, err := http.DefaultTransport.RoundTrip(r)
		if err == nil {
			res.Body = choppedBody{res.Body, size, closed}
		}
		return res, err
	})
}

func TestPitfallTextThenParallelCallsSplitAnywhere(t *testing.T) {
	framings := []func(string) string{
		nil,
		func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		func(s string) string { return strings.ReplaceAll(s, "\n\n", "\n\n: keep-alive\n\n") },
		func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "data: ", "data:") },
	}
	eachAdapter(t, func(t *testing.T, a adapter) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, framing := range framings {
			for _, longest := range []int{1, 3, 50, 1000} {
				scripted := busy
				scripted.Rewrite = framing
				model, _ := a.start(t, always(scripted), chopped(func() int { return 1 + random.IntN(longest) }, new(bool)))
				var tokens []string
				req := ask()
				req.OnToken = func(text string) error {
					tokens = append(tokens, text)
					return nil
				}
				reply := generate(t, model, req)
				equal(t, "tokens", []string{"Looki", "ng: 世", "界 🌍\n"}, tokens)
				equal(t, "reply", []any{agent.StopToolCalls, busy.Text, busyCalls, 10}, []any{reply.Stop, reply.Message.Text, reply.Message.Calls, reply.Usage.InputTokens})
			}
		}
	})
}

func TestEarlyCloseIsNeverAReply(t *testing.T) {
	final := map[modeltest.Format]string{modeltest.Responses: "response.completed", modeltest.Chat: `"finish_reason":"tool_calls"`, modeltest.Anthropic: "message_stop"}
	eachAdapter(t, func(t *testing.T, a adapter) {
		for _, end := range []modeltest.End{modeltest.Close, modeltest.Abort} {
			var cut atomic.Int64
			var last atomic.Bool
			scripted := busy
			scripted.End = end
			// Each event is cut in its middle, before its blank line and after it.
			scripted.Rewrite = func(s string) string {
				events, n := strings.SplitAfter(s, "\n\n"), int(cut.Load())
				next := events[n/3]
				last.Store(n%3 == 2 && strings.Contains(next, final[a.format]))
				return strings.Join(events[:n/3], "") + next[:[]int{0, len(next) / 2, len(next) - 1}[n%3]]
			}
			model, _ := a.start(t, always(scripted))
			for ; !last.Load() && !t.Failed(); cut.Add(1) {
				reply, err := model.Generate(t.Context(), ask())
				equal(t, "transient", true, modelError(t, err).Transient)
				equal(t, "message", agent.Message{}, reply.Message)
			}
		}
	})
}

func TestErrorWithinAStream(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, always(modeltest.Reply{Text: "So far", Error: "Overloaded"}))
		_, err := model.Generate(t.Context(), ask())
		code := "server_error"
		if a.format == modeltest.Anthropic {
			code = "overloaded_error"
		}
		equal(t, "error", &agent.ModelError{
			Provider: a.name, Message: "the stream ended in an error: Overloaded", Code: code, RequestID: modeltest.RequestID, Transient: true,
		}, modelError(t, err))

		model, _ = a.start(t, always(modeltest.Reply{Rewrite: func(string) string { return "event: message_start\ndata: {nope\n\n" }}))
		_, err = model.Generate(t.Context(), ask())
		equal(t, "garbage is transient", false, modelError(t, err).Transient)
	})
}

func TestPitfallInterruptedStreamIsClosed(t *testing.T) {
	// The server stalls after the text, so a token can only arrive live.
	stalled := modeltest.Reply{Text: "first second", End: modeltest.Stall, Rewrite: func(s string) string { return s[:strings.Index(s, `" seco"`)] }}
	eachAdapter(t, func(t *testing.T, a adapter) {
		var closed bool
		model, server := a.start(t, always(stalled), chopped(func() int { return 4096 }, &closed))
		req, errGone := ask(), errors.New("the reader left")
		req.OnToken = func(string) error { return errGone }
		_, err := model.Generate(t.Context(), req)
		wantError(t, err, errGone, "")
		equal(t, "closed after the callback failed", true, closed)

		closed = false
		ctx, cancel := context.WithCancel(t.Context())
		req.OnToken = func(string) error {
			cancel()
			return nil
		}
		_, err = model.Generate(ctx, req)
		wantError(t, err, context.Canceled, "")
		equal(t, "closed after a cancel", true, closed)

		_, err = a.connect(t, server, func(c *config) { c.Timeout = 20 * time.Millisecond }).Generate(t.Context(), ask())
		timeout := modelError(t, err)
		timeout.RequestID = "" // on a busy machine, the timeout comes before the headers
		equal(t, "timeout", &agent.ModelError{Provider: a.name, Message: "no complete reply within the timeout of 20ms", Transient: true}, timeout)
	})
}

func TestWholeReplyDoesNotWaitForTheClose(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, always(modeltest.Reply{Text: "Hi", End: modeltest.Stall}))
		equal(t, "text", "Hi", generate(t, model, ask()).Message.Text)
	})
}
