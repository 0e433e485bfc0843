package modeltest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/superstep/superstep/internal/modeltest"
)

// A rule that the server did not enforce would let the adapters pass for nothing.
// Each case breaks one in a request that is otherwise accepted.
func TestRulesAreEnforced(t *testing.T) {
	const schema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	valid := map[modeltest.Format]string{
		modeltest.Responses: `{"model":"m","stream":true,"tools":[{"name":"find","parameters":{"type":"object","properties":{}}}],
			"text":{"format":{"name":"o","strict":true,"schema":` + schema + `}},"input":[{"role":"user","content":"Hi"},
			{"type":"function_call","call_id":"c1","name":"old","arguments":"{}"},{"type":"function_call_output","output":"r","call_id": "c1"}]}`,
		modeltest.Chat: `{"model":"m","stream":true,"tools":[{"function":{"name":"find","parameters":{"type":"object","properties":{}}}}],
			"response_format":{"json_schema":{"name":"o","strict":true,"schema":` + schema + `}},"messages":[{"role":"user","content":"Hi"},
			{"role":"assistant","tool_calls":[{"id":"c1","function":{"name":"old","arguments":"{}"}}]},{"role":"tool","content":"r","tool_call_id": "c1"}]}`,
		modeltest.Anthropic: `{"model":"m","stream":true,"max_tokens":9,"tools":[{"name":"find","input_schema":{"type":"object","properties":{}}}],
			"output_config":{"format":{"schema":` + schema + `}},"messages":[{"role":"user","content":[{"type":"text","text":"Hi"}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"old","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id": "c1"}]}]}`,
	}
	breaks := []struct {
		only           modeltest.Format
		from, to, want string
	}{
		{"", `"find"`, `"web.search"`, "must be unique and match"},
		{"", `"old"`, `"web.search"`, "must match"},
		{"", `: "c1"`, `: "c2"`, "no call found"},
		{"", `"properties":{}`, `"anyOf":[]`, "at the top"},
		{"", `,"additionalProperties":false`, ``, "additionalProperties"},
		{"", `"stream":true`, `"stream":false`, "only streams"},
		{modeltest.Responses, `{"type":"function_call",`, `{"type":"reasoning","id":"r","summary":[]},{"type":"function_call",`, "could not be verified"},
		{modeltest.Responses, `"c1"}]`, `"c1"},{"type":"function_call","call_id":"c3","name":"f","arguments":"{}"}]`, "needs a result"},
		{modeltest.Chat, `"tool_calls"`, `"reasoning_content":"hm","tool_calls"`, "thought_signature"},
		{modeltest.Chat, `"arguments":"{}"`, `"arguments":"{"`, "JSON object"},
		{modeltest.Anthropic, `"max_tokens":9,`, ``, "max_tokens"},
		{modeltest.Anthropic, `"Hi"`, `" "`, "non-whitespace"},
		{modeltest.Anthropic, `"integer"`, `"integer","minimum":0`, "minimum is not supported"},
		{modeltest.Anthropic, `{"type":"tool_result"`, `{"type":"text","text":"x"},{"type":"tool_result"`, "directly after"},
		{modeltest.Anthropic, `{"type":"tool_use"`, `{"type":"thinking","thinking":"","signature":"x"},{"type":"tool_use"`, "invalid `signature`"},
	}
	server := modeltest.Start(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Fine"} })
	defer server.Close()
	for format, body := range valid {
		post := func(key, body string, status int, want string) {
			t.Helper()
			req, err := http.NewRequest(http.MethodPost, server.BaseURL(modeltest.Anthropic)+string(format), strings.NewReader(body))
			if err != nil {
				t.Fatal(err)
			}
			req.Header = http.Header{"Authorization": {"Bearer " + key}, "Anthropic-Version": {"2023-06-01"}}
			res, err := http.DefaultClient.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			defer res.Body.Close()
			if got, _ := io.ReadAll(res.Body); res.StatusCode != status || !strings.Contains(string(got), want) {
				t.Errorf("%s: got %d %.200s, want %d %q", format, res.StatusCode, got, status, want)
			}
		}
		post(modeltest.Key, body, 200, "Fine")
		post("wrong", body, 401, "API key")
		for _, b := range breaks {
			if b.only == "" || b.only == format {
				post(modeltest.Key, strings.Replace(body, b.from, b.to, 1), 400, b.want)
			}
		}
	}
}
