package yamlgraph_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
	"github.com/superstep/superstep/yamlgraph"
)

// Some keys are named like the run's own channels.
const schema = `state_schema:
  files: {type: list, merge: append_list}
  n: {type: integer, merge: sum_int}
  log: {type: string, merge: concat_str}
  task: {type: string, merge: first_write}
  score: {type: float, merge: last_write}
  d: {type: dict, merge: last_write}
  unset: {type: list, merge: first_write}
`

func gives(values string) []agent.Reply {
	return []agent.Reply{agenttest.Text("```json\n{\"content\": \"text\", \"state\": " + values + "}\n```")}
}

func TestMergesAcrossAPause(t *testing.T) {
	const all = "writes_state: [files, n, log, task, score, d]"
	text := flow(schema+"parallel_groups: [{id: g, branches: [c, b], join: e}]",
		[]string{"a, kind: llm, " + all, "b, " + all + ", " + searcher, "c, kind: llm, reads_state: [n], " + all, "e, kind: llm, reads_state: [files, unset]"},
		"a b", "a c", "b e", "c e", "e finalize")
	x := newWorld(t, text, script{
		"a": gives(`{"n": 1, "task": "", "score": 0.5}`),
		"b": append([]agent.Reply{searches("1", "2")}, gives(`{"files": ["b", 9007199254740993], "n": 9007199254740993, "log": "b", "task": "b"}`)...),
		"c": gives(`{"files": [{"c": null}], "log": "c", "score": 2, "d": {"k": [1]}}`),
	}, "web.search")
	requests := x.pauses(x.start())
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeComplete), "a c")
	run := x.ends(x.resume(acceptAll(requests)...))
	got, _ := json.Marshal(run.State)
	expect.Equal(t, string(got), `{"d":{"k":[1]},"files":["b",9007199254740993,{"c":null}],"log":"bc","n":9007199254740994,"score":2,"task":"","unset":null}`)
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeComplete), "a c b e")
	expect.Equal(t, x.nodesOf(yamlgraph.EventParallelJoin), "e")
	expect.Contains(t, x.requests["c"][0].Messages[0].Text, "<state key=\"n\">\n1\n")
	expect.Contains(t, x.requests["e"][0].Messages[0].Text, `["b",9007199254740993,{"c":null}]`, "<state key=\"unset\">\nnull\n")

	stored, err := yamlgraph.StoredRun(t.Context(), &x.thread.StoredThread)
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, stored, run)
	expect.Equal(t, stored.Origin.Source, text)
}

func TestPitfallBadReplyWritesNothing(t *testing.T) {
	for reply, says := range map[string]string{
		`plain text`:                                       "one JSON object",
		`{"state": {"n": 1}}`:                              `no "content"`,
		`{"content": "", "stat": {"n": 1}}`:                `"stat"`,
		`{"content": "", "state": {"n": 1, "nn": 1}}`:      `"nn" is not in the node's writes_state`,
		`{"content": "", "state": {"n": 1, "log": "x"}}`:   `"log" is not in the node's writes_state`,
		`{"content": "", "state": {"n": "1"}}`:             "type integer",
		`{"content": "", "state": {"n": 1.5}}`:             "type integer",
		`{"content": "", "state": {"n": null}}`:            "type integer",
		`{"content": "", "state": {"n": 1, "files": "x"}}`: "type list",
	} {
		x := newWorld(t, flow(schema, []string{"a, kind: llm, writes_state: [n, files]"}, "a finalize"), script{"a": {agenttest.Text(reply)}})
		s, err := x.start()
		if !errors.Is(err, agent.ErrBadOutput) {
			t.Fatalf("%s: got %v", reply, err)
		}
		expect.Contains(t, err.Error(), says)
		expect.Equal(t, len(x.requests["a"]), 3)
		expect.Equal(t, string(x.ends(s, nil).State["n"]), "0")
	}
}

func TestInterruptsFireOnEveryVisit(t *testing.T) {
	text := edit(base, "defaults:", "checkpointer: memory\ndefaults:", "id: check\n", "id: check\n    interrupt_before: true\n    interrupt_after: true\n")
	x := newWorld(t, text, script{"check": {verdict("again", 0)}})
	x.pauses(x.start())
	for range 3 {
		x.pauses(x.resume())
	}
	x.ends(x.resume())
	expect.Equal(t, x.nodesOf(yamlgraph.EventInterruptBefore), "check check")
	expect.Equal(t, x.nodesOf(yamlgraph.EventInterruptAfter), "check check")
	expect.Equal(t, x.nodesOf(yamlgraph.EventNodeComplete), "draft check redo check")
}

func TestFuncMistakesFailByName(t *testing.T) {
	w := load(t, flow(schema, []string{"f, kind: func, reads_state: [n], writes_state: [n, score, files]"}, "f finalize"))
	writing := func(write yamlgraph.Write) yamlgraph.Func {
		return func(context.Context, yamlgraph.FuncInput) (yamlgraph.FuncOutput, error) {
			return yamlgraph.FuncOutput{Writes: []yamlgraph.Write{write}}, nil
		}
	}
	reading := func(key yamlgraph.Key[string]) yamlgraph.Func {
		return func(_ context.Context, in yamlgraph.FuncInput) (yamlgraph.FuncOutput, error) {
			_, err := key.Get(in.State)
			return yamlgraph.FuncOutput{}, err
		}
	}
	for says, f := range map[string]yamlgraph.Func{
		`"log" is not in the node's writes_state`: writing(yamlgraph.Key[string]("log").Write("x")),
		`"n" takes a value of type integer`:       writing(yamlgraph.Key[string]("n").Write("1")),
		`"score": cannot be stored`:               writing(yamlgraph.Key[float64]("score").Write(math.NaN())),
		`"log" was not given`:                     reading("log"),
		`state key "n": json`:                     reading("n"),
		"":                                        writing(yamlgraph.Key[[]string]("files").Write(nil)),
	} {
		g, err := w.Compile(yamlgraph.Host{Funcs: map[string]yamlgraph.Func{"f": f}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err = g.Invoke(t.Context(), w.Input("", nil)); (err == nil) != (says == "") {
			t.Errorf("want %q, got %v", says, err)
		} else if err != nil {
			expect.Contains(t, err.Error(), says)
		}
	}
}

func TestCompileAndStartRefuseWhatIsMissing(t *testing.T) {
	w := load(t, flow("", []string{"a, " + searcher}, "a finalize"))
	host := yamlgraph.Host{}
	if _, err := w.Compile(host); !errors.Is(err, yamlgraph.CodeMissingTool) {
		t.Errorf("with no tool: %v", err)
	}
	host.Tools = toolsNamed("web.search")
	if _, err := w.Compile(host); !errors.Is(err, graph.ErrInvalid) {
		t.Errorf("with no model: %v", err)
	}
	host.Model = agenttest.Script()
	g, err := w.Compile(host)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := g.Invoke(t.Context(), nil); !errors.Is(err, yamlgraph.ErrNoWorkflow) {
		t.Errorf("with no input: %v", err)
	}
	if _, err := yamlgraph.ReadRun(state.Snapshot{}); !errors.Is(err, yamlgraph.ErrNoWorkflow) {
		t.Errorf("reading another graph's state: %v", err)
	}
}

func TestSumDoesNotWrapAround(t *testing.T) {
	text := flow(schema, []string{"a, kind: llm, writes_state: [n]", "b, kind: llm, writes_state: [n]"}, "a b", "b finalize")
	for _, term := range []string{"9223372036854775807", "-9223372036854775808"} {
		reply := gives(`{"n": ` + term + `}`)
		x := newWorld(t, text, script{"a": reply, "b": reply})
		_, err := x.start()
		expect.Contains(t, fmt.Sprint(err), `state key "n"`, "does not fit in 64 bits")
		expect.Equal(t, string(x.stored().State["n"]), term)
	}
}
