package provider_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/superstep/superstep/agent"
)

func quote(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// chunks returns a Chat Completions stream of deltas that ends for that reason.
func chunks(reason string, deltas ...string) string {
	var stream strings.Builder
	for _, delta := range deltas {
		stream.WriteString(`data: {"error":null,"choices":[{"delta":` + delta + "}]}\n\n")
	}
	return stream.String() + `data: {"choices":[{"delta":{},"finish_reason":` + quote(reason) + "}]}\n\ndata: [DONE]\n\n"
}

// replaying returns a compatible model whose server always sends stream.
func replaying(t *testing.T, stream string) agent.Model {
	model, err := compatible.open(configured(canned(200, "text/event-stream", stream, nil)))
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func configured(edit func(*config)) config {
	c := config{Model: "m", BaseURL: "http://model.invalid"}
	edit(&c)
	return c
}

func fragment(index int, id, name, arguments string) string {
	return fmt.Sprintf(`{"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q,"arguments":%s}}]}`, index, id, name, quote(arguments))
}

// assembled returns the calls of a stream, and those that its pieces showed, as text.
func assembled(t *testing.T, stream string) (calls, shown []string) {
	t.Helper()
	req := agent.Request{Messages: ask().Messages, Tools: []agent.ToolSpec{tool("f"), tool("g"), tool("get_time")}}
	req.OnArguments = func(p agent.CallPiece) error {
		if p.Index == len(shown) {
			shown = append(shown, p.ID+" "+p.Name+" ")
		}
		shown[p.Index] += p.Text
		return nil
	}
	for _, c := range generate(t, replaying(t, stream), req).Message.Calls {
		calls = append(calls, c.ID+" "+c.Name+" "+c.Arguments)
	}
	return calls, shown
}

func TestCallsAreAssembled(t *testing.T) {
	const n1, n2 = `{"n":1}`, `{"n":2}`
	f := fragment
	one, two := []string{"a f " + n1}, []string{"a f " + n1, "a_2 f " + n2}
	for name, c := range map[string]struct{ deltas, want []string }{
		"no index":                    {[]string{f(0, "a", "f", n1), f(0, "a_2", "f", n2)}, two},
		"no index, in fragments":      {[]string{f(0, "a", "f", ""), f(0, "", "", n1), f(0, "a_2", "f", ""), f(0, "", "", n2)}, two},
		"no index, interleaved by ID": {[]string{f(0, "a", "f", ""), f(0, "b", "g", ""), f(0, "a", "", n1), f(0, "b", "", n2)}, []string{"a f " + n1, "b g " + n2}},
		"one index and one ID":        {[]string{f(0, "a", "f", n1), f(0, "a", "f", n2)}, two},
		"one ID, interleaved":         {[]string{f(0, "a", "f", `{"n"`), f(1, "a", "f", `{"n"`), f(0, "a", "", ":1}"), f(1, "a", "", ":2}")}, two},
		"odd indexes, changing IDs":   {[]string{f(-1, "a", "f", `{"n"`), f(-1, "x", "f", ":1}"), f(1, "a_2", "f", ""), f(1, "y", "", n2)}, two},
		"twins with their own IDs":    {[]string{f(0, "a", "f", n1), f(0, "b", "f", n1)}, []string{"a f " + n1, "b f " + n1}},
		"twins without IDs":           {[]string{f(0, "", "f", n1), f(1, "", "f", n1)}, []string{"call f " + n1, "call_2 f " + n1}},
		"two without arguments":       {[]string{f(0, "", "f", ""), f(0, "", "g", "")}, []string{"call f ", "call_2 g "}},
		"no index and no arguments":   {[]string{f(0, "a", "f", "{}"), f(0, "b", "f", "{}")}, []string{"a f {}", "b f {}"}},
		"again, under a new index":    {[]string{f(0, "a", "f", n1), f(1, "a", "f", `{ "n": 1 }`)}, one},
		"again, as a summary":         {[]string{f(0, "a", "f", `{"n"`), f(0, "", "", ":1}"), f(0, "a", "f", n1)}, one},
		"again, with no ID":           {[]string{f(0, "a", "f", n1), f(0, "", "", n1)}, one},
		"named, then whole":           {[]string{f(0, "a", "f", ""), f(1, "a", "f", n1)}, one},
		"whole, then named":           {[]string{f(0, "a", "f", n1), f(1, "a", "f", "")}, one},
		"cumulative":                  {[]string{f(0, "a", "f", `{"n`), f(0, "a", "f", `{"n":`), f(0, "a", "f", n1)}, one},
		"restarted":                   {[]string{f(0, "a", "f", `{"n":`), f(0, "a", "f", `{"n`), f(0, "", "", `":1}`)}, one},
		"empty object last":           {[]string{f(0, "a", "f", n1), f(0, "", "", "{}")}, one},
		"an index for each fragment":  {[]string{f(0, "a", "f", ""), f(1, "", "", `{"n"`), f(2, "", "", ":1}")}, one},
		"a name in pieces":            {[]string{f(0, "a", "g", ""), f(0, "", "et_time", ""), f(0, "", "", n1)}, []string{"a get_time " + n1}},
		"a name with notation":        {[]string{f(0, "a", "functions.f<|channel|>json", n1)}, one},
		"a name that comes late":      {[]string{f(0, "a", "", n1), f(0, "", "f", "")}, one},
		"an object, not its text":     {[]string{`{"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"n":1}}}]}`}, one},
		"the old function_call":       {[]string{`{"function_call":{"name":"f"}}`, `{"function_call":{"arguments":"{}"}}`}, []string{"call f {}"}},
		"nested like its parent":      {[]string{f(0, "a", "f", `{"n":`), f(0, "", "", `{"n":1}`), f(0, "", "", "}")}, []string{`a f {"n":{"n":1}}`}},
		"unfinished, and nested":      {[]string{f(0, "a", "f", `{"n":`), f(0, "", "", n1)}, []string{`a f {"n":{"n":1}`}},
		"broken is not guessed at":    {[]string{f(0, "a", "f", `{"to":`), f(0, "", "", n1)}, []string{`a f {"to":{"n":1}`}},
	} {
		calls, shown := assembled(t, chunks("stop", c.deltas...))
		equal(t, name, c.want, calls)
		equal(t, name+", as shown", c.want, shown)
	}
	// What has been shown of these cannot be taken back.
	for name, deltas := range map[string][]string{
		"empty object first": {f(0, "a", "f", "{}"), f(0, "", "", `{"n"`), f(0, "", "", ":1}")},
		"encoded twice":      {f(0, "a", "f", quote(n1))},
	} {
		calls, _ := assembled(t, chunks("stop", deltas...))
		equal(t, name, one, calls)
	}
	calls, _ := assembled(t, chunks("", f(0, "a", "f", n1)))
	equal(t, "no reason", one, calls)
	calls, _ = assembled(t, chunks("stop", f(0, "a", "f", "null")))
	equal(t, "null", []string{"a f {}"}, calls)
	calls, _ = assembled(t, chunks("stop", f(0, "a", "f", n1+n2)))
	equal(t, "two objects run together", two, calls)
}

func TestCallsSurviveAnyCutAndAnyResend(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	samples := []string{`{}`, `{"a":{"a":{"a":1}}}`, `{"s":"{\"s\":\"{}\"}","l":[{},{}]}`, `{"n": 1, "m": {"n": 1}}`}
	for range 500 {
		var deltas, want []string
		for i := range 1 + random.IntN(3) {
			id, whole := fmt.Sprint("c", i), samples[random.IntN(len(samples))]
			want = append(want, id+" f "+whole)
			send := func(index int, text string, cumulative bool) {
				for from, to := 0, 0; to < len(text); from = to {
					to = min(len(text), to+1+random.IntN(6))
					if cumulative {
						from = 0
					}
					deltas = append(deltas, fragment(index, id, "f", text[from:to]))
				}
			}
			switch random.IntN(5) {
			case 0: // a false start
				send(i, whole[:random.IntN(len(whole)+1)], false)
			case 1: // the same, under another index
				send(i+10, whole[:random.IntN(len(whole)+1)], false)
			}
			send(i, whole, random.IntN(3) == 0)
		}
		calls, _ := assembled(t, chunks("tool_calls", deltas...))
		equal(t, strings.Join(deltas, "\n"), want, calls)
		if t.Failed() {
			return
		}
	}
}

func TestArgumentsStreamUnderTheirFinalIDs(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		model, _ := a.start(t, always(busy))
		earlier := agent.Message{Role: agent.RoleAssistant, Calls: busyCalls}
		req := ask(earlier, answers(earlier))
		shown, pieces := make([]agent.ToolCall, 2), 0
		req.OnArguments = func(p agent.CallPiece) error {
			pieces++
			shown[p.Index] = agent.ToolCall{ID: p.ID, Name: p.Name, Arguments: shown[p.Index].Arguments + p.Text}
			return nil
		}
		equal(t, "calls", generate(t, model, req).Message.Calls, shown)
		equal(t, "pieces", 2+3+5, pieces)
	})
}
