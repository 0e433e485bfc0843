package provider_test

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/internal/modeltest"
)

func content(text string) string { return `{"content":` + quote(text) + `}` }

// spoken returns the text and reasoning of a reply, and then the same as they were streamed.
func spoken(t *testing.T, deltas ...string) (stored, streamed [2]string) {
	t.Helper()
	req := ask()
	collect := func(into *string) func(string) error {
		return func(text string) error {
			*into += text
			return nil
		}
	}
	req.OnToken, req.OnReasoning = collect(&streamed[0]), collect(&streamed[1])
	m := generate(t, replaying(t, chunks("stop", deltas...)), req).Message
	streamed[1] = strings.TrimSpace(streamed[1])
	return [2]string{m.Text, m.Reasoning}, streamed
}

func TestThinkBlockIsReasoningWhereverItIsCut(t *testing.T) {
	for text, want := range map[string][2]string{
		"<think>\n\n</think>\n\nHi":          {"Hi", ""},
		"\n<think>a < b </th</think> Hi <b>": {"Hi <b>", "a < b </th"},
		"<thought>Hm</thought>Hi":            {"Hi", "Hm"},
		"[THINK]Hm[/THINK]Hi":                {"Hi", "Hm"},
		"<think>Hm</":                        {"", "Hm</"},
		" <thin":                             {" <thin", ""},
		"Use <think>\n</think>\n tags":       {"Use <think>\n</think>\n tags", ""},
	} {
		for size := 1; size <= len(text); size++ {
			var deltas []string
			for piece := range slices.Chunk([]byte(text), size) {
				deltas = append(deltas, content(string(piece)))
			}
			stored, streamed := spoken(t, deltas...)
			equal(t, text, [][2]string{want, want}, [][2]string{stored, streamed})
		}
	}
	stored, _ := spoken(t, content("Hm\n</think>\n\nHi"))
	equal(t, "opened by the template", [2]string{"Hi", "Hm"}, stored)
}

func TestShapesOfContentAndReasoning(t *testing.T) {
	for name, deltas := range map[string][]string{
		"typed parts":    {`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]},{"type":"text","text":"It is "}]}`, content("7")},
		"a number":       {`{"reasoning":"Hm","content":null}`, content("It is "), `{"content":7}`},
		"several fields": {`{"reasoning":"Hm","reasoning_content":"Hm","reasoning_details":[{"type":"reasoning.text","text":"Hm"}]}`, content("It is 7")},
		"only details":   {`{"reasoning_details":[{"type":"reasoning.summary","summary":"Hm"}],"tool_calls":null}`, content("It is 7")},
	} {
		stored, streamed := spoken(t, deltas...)
		equal(t, name, [][2]string{{"It is 7", "Hm"}, {"It is 7", "Hm"}}, [][2]string{stored, streamed})
	}
}

func TestSignedReasoningGoesBackWhole(t *testing.T) {
	for want, deltas := range map[string][]string{
		`"reasoning_details":[{"index":0,"signature":"s","text":"ab","type":"reasoning.text"},{"data":"x","index":0,"type":"reasoning.encrypted"},{"data":"y","index":0,"type":"reasoning.encrypted"}]`: {
			`{"reasoning_details":[{"type":"reasoning.text","text":"a","index":0,"signature":""}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","text":"b","index":0,"signature":null}]}`,
			`{"reasoning_details":[{"type":"reasoning.text","signature":"s","index":0}]}`,
			`{"reasoning_details":[{"type":"reasoning.encrypted","data":"x","index":0},{"type":"reasoning.encrypted","data":"y","index":0}]}`,
		},
		`"thinking_blocks":[{"signature":"s","thinking":"ab","type":"thinking"}]`: {
			`{"thinking_blocks":[{"type":"thinking","thinking":"a"},{"type":"thinking","thinking":"b"}]}`,
			`{"thinking_blocks":[{"type":"thinking","thinking":"ab","signature":"s"}]}`,
		},
		`"provider_specific_fields":{"thought_signature":"s"}`: {`{"tool_calls":[{"provider_specific_fields":{"thought_signature":"s"}}]}`},
		`"content":` + quote("<think>Hm</think>\n\nWait."):     {content("<think>Hm</think>Wait.")},
	} {
		var body []byte
		stream := chunks("tool_calls", append(deltas, fragment(0, "a", "web__search", "{}"))...)
		model, _ := compatible.start(t, nil, canned(200, "text/event-stream", stream, func(r *http.Request) { body, _ = io.ReadAll(r.Body) }))
		m := generate(t, model, ask()).Message
		generate(t, model, ask(m, answers(m)))
		contains(t, string(body), want)
	}
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%s is missing from %s", want, text)
		}
	}
}

func TestServerThatGivesUpIsRetried(t *testing.T) {
	for _, stream := range []string{
		chunks("error", content("So")),
		chunks("insufficient_system_resource", content("So")),
		chunks("function_call_filter: MALFORMED_FUNCTION_CALL"),
		chunks("tool_calls"),
		strings.Replace(chunks("error"), "data: [DONE]\n\n", chunks("stop"), 1),
		`data: {"choices":[{"error":{"code":502,"message":"Upstream left"}}]}` + "\n\n",
		"event: error\n" + `data: {"message":"Busy","code":"503"}` + "\n\n",
	} {
		_, err := replaying(t, stream).Generate(t.Context(), ask())
		equal(t, stream, true, modelError(t, err).Transient)
	}
}

func TestShapesOfUsage(t *testing.T) {
	want := agent.Usage{InputTokens: 9, OutputTokens: 2, CachedTokens: 4, CacheWriteTokens: 3}
	const usage = `"usage":{"prompt_tokens":9.0,"total_tokens":11,"prompt_cache_hit_tokens":4,"cache_creation_input_tokens":3}`
	for _, chunk := range []string{`{` + usage + `}`, `{"x_groq":{` + usage + `}}`, `{"choices":[{` + usage + `}]}`} {
		equal(t, chunk, want, generate(t, replaying(t, "data: "+chunk+"\n\n"+chunks("stop")), ask()).Usage)
	}
}

func TestPromptThatWasSilentlyCutIsAnOverflow(t *testing.T) {
	for counted, cut := range map[int]bool{10: false, 3000: false, 2050: true, 4096: true, 8192: false} {
		model, _ := compatible.start(t, always(modeltest.Reply{Text: "Hi", Usage: modeltest.Usage{Input: counted, Output: 1}}))
		_, err := model.Generate(t.Context(), ask(agent.UserMessage(strings.Repeat("word ", 8000))))
		if cut {
			wantError(t, err, agent.ErrContextOverflow, "cut the prompt")
		} else if err != nil {
			t.Error(counted, err)
		}
	}
}

// A strictServer refuses, in the words of a real one, until a request has what it wants.
func strictServer(status int, refusal string, accepts func(body string) bool, bodies *[]string) func(*config) {
	return through(func(r *http.Request) (*http.Response, error) {
		data, _ := io.ReadAll(r.Body)
		*bodies = append(*bodies, string(data))
		if accepts(string(data)) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(chunks("stop", content("{}"))))}, nil
		}
		return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(refusal))}, nil
	})
}

func TestRefusalsAreWorkedRound(t *testing.T) {
	has := func(text string) func(string) bool {
		return func(body string) bool { return strings.Contains(body, text) }
	}
	lacks := func(text string) func(string) bool { return func(body string) bool { return !has(text)(body) } }
	message := func(text string) string { return `{"error":{"message":` + quote(text) + `}}` }
	own := agent.Message{Role: agent.RoleAssistant, Text: "Hi", Opaque: []agent.Opaque{{Provider: "openai-compatible/m", Data: `{"text":2,"data":"{\"reasoning\":\"Hm\"}"}`}}}
	foreign := agent.Message{Role: agent.RoleAssistant, Calls: busyCalls}
	for _, c := range []struct {
		status  int
		refusal string
		accepts func(string) bool
		lasting bool
	}{
		{400, message("This response_format type is unavailable now"), has(`"json_object"`), true},
		{400, message("Invalid schema for response_format 'output'"), lacks("response_format"), false},
		{400, message("Thinking mode does not support this tool_choice"), has("Reply by calling"), false},
		{400, message("The `reasoning_content` in the thinking mode must be passed back to the API."), has(`"reasoning_content":" "`), true},
		{400, `[{"error":{"code":400,"message":"Function call is missing a thought_signature in functionCall parts."}}]`, has("skip_thought_signature"), true},
		{400, message("'messages.1' : property 'reasoning' is unsupported"), lacks("Hm"), true},
		{400, `{"object":"error","message":"Tool call id was call_a but must be a-z, A-Z, 0-9, with a length of 9."}`, lacks("call_a"), true},
		{400, message("Unexpected role 'user' after role 'tool'"), has("I have the results"), true},
		{400, message(`Unknown name "type" at tools[0]: Proto field is not repeating, cannot start list.`), has(`{"properties":{"l":{"type":"array"}},"type":"object"}`), true},
		{500, message("System role not supported"), lacks(`"system"`), true},
		{422, `{"message":{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}}`, lacks("stream_options"), true},
		{400, message("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."), has(`"max_completion_tokens":8192`), true},
		{400, message("max_tokens is too large: 8192. This model supports at most 4096 completion tokens"), has(`"max_tokens":4096`), false},
		{400, message("This model's maximum context length is 6048 tokens. However, you requested 8760 tokens (568 in the messages, 8192 in the completion)."), has(`"max_tokens":5480`), false},
		{400, message("This model's maximum context length is 9000 tokens. However, you requested 8192 output tokens and your prompt contains at least 809 input tokens"), has(`"max_tokens":4096`), false},
	} {
		var bodies []string
		model, err := compatible.open(configured(strictServer(c.status, c.refusal, c.accepts, &bodies)))
		if err != nil {
			t.Fatal(err)
		}
		req := ask(own, agent.UserMessage("Search"), foreign, answers(foreign), agent.UserMessage("And?"))
		req.Tools[0].Schema = json.RawMessage(`{"type":"object","properties":{"l":{"type":["null", "array"]}},"additionalProperties":false}`)
		req.ForceTool, req.MaxTokens, req.OutputSchema, req.AnswerNow = "web.search", 8192, json.RawMessage(`{"type":"object"}`), true
		generate(t, model, req)
		equal(t, c.refusal+": requests", 2, len(bodies))
		generate(t, model, req)
		equal(t, c.refusal+": remembered", c.lasting, len(bodies) == 3)
	}
}

func TestRefusalThatCannotBeWorkedRoundIsReturned(t *testing.T) {
	for refusal, requests := range map[string]int{
		"bad tool_choice and stream_options": 3,
		"This model's maximum context length is 9000 tokens. However, you requested 8192 output tokens and your prompt contains at least 809 input tokens": 6,
	} {
		var bodies []string
		model, _ := compatible.start(t, nil, strictServer(400, refusal, func(string) bool { return false }, &bodies))
		_, err := model.Generate(t.Context(), agent.Request{Messages: ask().Messages, MaxTokens: 8192})
		wantError(t, err, nil, refusal)
		equal(t, "requests", requests, len(bodies))
	}
}

func TestReplyThatTheWindowEndedIsAnOverflow(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, func(r modeltest.Request) modeltest.Reply {
			if r.MaxTokens > 1000 {
				return modeltest.Reply{Status: 400, Error: "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000"}
			}
			return modeltest.Reply{Text: "So", Stop: modeltest.Truncated}
		})
		reply, err := model.Generate(t.Context(), agent.Request{Messages: ask().Messages, MaxTokens: 8192})
		wantError(t, err, agent.ErrContextOverflow, "")
		equal(t, "input paid for", 10, reply.Usage.InputTokens)
	})
}
