package yamlgraph_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/agenttest"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/yamlgraph"
)

func ExampleWorkflow_Compile() {
	ctx, store := context.Background(), checkpoint.NewMemory()
	model := agenttest.New(func(req agent.Request) (agent.Reply, error) {
		if req.ForceTool == "file.write" {
			return agenttest.Calls(agenttest.Call("file.write", `{"path": "status_update.md", "content": "Logins work again."}`)), nil
		}
		return agenttest.Text("Logins work again."), nil
	})
	w, err := yamlgraph.LoadFS(os.DirFS("../examples/workflows"), "human_gate.yaml")
	if err != nil {
		log.Fatal(err)
	}

	g, err := w.Compile(yamlgraph.Host{Model: model}, graph.WithCheckpointer(store))
	if err != nil {
		log.Fatal(err)
	}
	thread := g.Thread("incident-7")
	out, err := thread.Invoke(ctx, w.Input("Logins failed from 9:00 to 9:20.", nil))
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		request := hitl.Requests(paused.Interrupts)[0]
		out, err = thread.Resume(ctx, request.Accept("ann", ""))
	}
	if err != nil {
		log.Fatal(err)
	}
	run, err := yamlgraph.ReadRun(out)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Result, "says:", run.Files[run.Result])
	// Output: status_update.md says: Logins work again.
}

const words = yamlgraph.Key[int]("words")

func countWords(_ context.Context, in yamlgraph.FuncInput) (yamlgraph.FuncOutput, error) {
	n := len(strings.Fields(in.Task))
	return yamlgraph.FuncOutput{Text: fmt.Sprint(n, " words"), Writes: []yamlgraph.Write{words.Write(n)}}, nil
}

func ExampleFunc() {
	w, err := yamlgraph.Load("count.yaml", []byte(`id: text.count
version: 1
category: text
description: Count words in Go.
state_schema:
  words: {type: integer, merge: sum_int}
nodes:
  - {id: count, kind: func, func: count_words, writes_state: [words], artifacts: {primary: count.txt}}
edges:
  - {from: count, to: finalize, when: true}
finalize: {artifact: count.txt}
`))
	if err != nil {
		log.Fatal(err)
	}
	host := yamlgraph.Host{Funcs: map[string]yamlgraph.Func{"count_words": countWords}}
	g, err := w.Compile(host, w.WithEvents(func(e yamlgraph.Event) { fmt.Println(e.Name) }))
	if err != nil {
		log.Fatal(err)
	}
	out, err := g.Invoke(context.Background(), w.Input("one two three", nil))
	if err != nil {
		log.Fatal(err)
	}
	run, err := yamlgraph.ReadRun(out)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Files["count.txt"])
	fmt.Println(words.Get(run.State))
	// Output:
	// run.start
	// node.start
	// node.complete
	// run.end
	// 3 words
	// 3 <nil>
}
