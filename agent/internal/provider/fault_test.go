package provider_test

import (
	"errors"
	"testing"

	"github.com/superstep/superstep/agent"
)

func failureOf(t *testing.T, a adapter, status int, body string) *agent.ModelError {
	t.Helper()
	model, _ := a.start(t, nil, canned(status, "application/json", body, nil))
	_, err := model.Generate(t.Context(), ask())
	return modelError(t, err)
}

func TestShapesOfErrors(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		for body, want := range map[string][3]string{
			`{"error":{"message":"No.","type":"invalid_request_error","code":"model_not_found"}}`: {"No.", "model_not_found"},
			`{"type":"error","error":{"type":"billing_error","message":"No."},"request_id":"r1"}`: {"No.", "billing_error", "r1"},
			`[{"error":{"code":400,"message":"No.","status":"INVALID_ARGUMENT"}}]`:                {"No.", "INVALID_ARGUMENT"},
			`{"detail":"No."}`:                        {"No."},
			`{"error":"Bad Request","message":"No."}`: {"No."},
			`{"error":{"message":"Upstream","code":400,"metadata":{"raw":"{\"error\":{\"message\":\"No.\",\"code\":\"bad\"}}"}}}`: {"Upstream: No.", "bad"},
		} {
			got := failureOf(t, a, 400, body)
			equal(t, body, want, [3]string{got.Message, got.Code, got.RequestID})
		}
		got := failureOf(t, a, 200, `{"error":{"message":"Busy","code":503}}`)
		equal(t, "an error under status 200", []any{"Busy", true}, []any{got.Message, got.Transient})
	})
}

func TestOverflowIsTyped(t *testing.T) {
	type size = agent.OverflowError
	for text, want := range map[string]*size{
		"prompt is too long: 213462 tokens > 200000 maximum":                                                     {Tokens: 213462, Limit: 200000},
		"This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens.":    {Tokens: 8545, Limit: 8192},
		"The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)":                 {Tokens: 1196265, Limit: 1048575},
		"This model's maximum prompt length is 131072 but the request contains 537812 tokens":                    {Tokens: 537812, Limit: 131072},
		"Prompt contains 65673 tokens and 0 draft tokens, too large for model with 32768 maximum context length": {Tokens: 65673, Limit: 32768},
		"Your input exceeds the context window of this model":                                                    {},
		"Input is too long for requested model.":                                                                 {},
		"Please reduce the length of the messages or completion.":                                                {},
		"litellm.ContextWindowExceededError: it failed":                                                          {},
		"Invalid 'tools[0].name': string too long":                                                               nil,
	} {
		got, _ := errors.AsType[*size](failureOf(t, compatible, 400, `{"error":{"message":`+quote(text)+`}}`))
		equal(t, text, want, got)
	}
	limited := failureOf(t, compatible, 429, `{"error":{"message":"Input tokens exceed your limit per minute"}}`)
	equal(t, "a rate limit", []any{nil, true}, []any{limited.Cause, limited.Transient})

	_, err := replaying(t, `data: {"error":{"code":"context_length_exceeded","message":"No."}}`+"\n\n").Generate(t.Context(), ask())
	wantError(t, err, agent.ErrContextOverflow, "")
}
