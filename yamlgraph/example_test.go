package yamlgraph_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/superstep/superstep/yamlgraph"
)

func ExampleLoadFS() {
	w, err := yamlgraph.LoadFS(os.DirFS("../examples/workflows"), "web_research_blog.yaml")
	if err != nil {
		log.Fatal(err) // names the line, the cause and the fix
	}
	fmt.Println(w.ID, "starts at", w.Entry, "and needs", w.Tools())
	// Output: writing.web_research_blog starts at find_sources and needs [web.search]
}

const wordCount = `id: text.count
version: 1
category: text
description: Count words in Go.
nodes:
  - {id: count, kind: func, func: count_words, artifacts: {primary: count.txt}}
edges:
  - {from: count, to: finalize, when: true}
finalize: {artifact: count.txt}
`

func ExampleLoad() {
	source := []byte(strings.Replace(wordCount, "from: count", "from: cuont", 1))
	_, err := yamlgraph.Load("count.yaml", source)
	if invalid, ok := errors.AsType[*yamlgraph.InvalidError](err); ok {
		fmt.Println(invalid.Report)
	}
	fmt.Println(errors.Is(err, yamlgraph.CodeUnknownNode))
	// Output:
	// stage 1 (schema): ok
	// stage 2 (structure): failed
	// stage 3 (flow): skipped
	//
	// count.yaml:8:12: error UNKNOWN_NODE: "cuont" is the start of an edge, but no node has that id
	//   8 |   - {from: cuont, to: finalize, when: true}
	//     |            ^
	//   fix: did you mean "count"? If not, add it to nodes
	//
	// count.yaml is not valid: 1 error, 0 warnings
	// true
}

func ExampleReport_MarshalJSON() {
	w, err := yamlgraph.Load("count.yaml", []byte(wordCount+"max_iterations: 3\n"))
	if err != nil {
		log.Fatal(err)
	}
	text, err := json.MarshalIndent(w.Report, "", "  ")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(text))
	// Output:
	// {
	//   "valid": true,
	//   "file": "count.yaml",
	//   "stage": 3,
	//   "errors": [],
	//   "warnings": [
	//     {
	//       "code": "UNKNOWN_FIELD",
	//       "stage": 1,
	//       "message": "the workflow has the unknown field \"max_iterations\", which has no effect",
	//       "fix": "move it to defaults.max_iterations, or remove it",
	//       "node": "",
	//       "file": "count.yaml",
	//       "line": 10,
	//       "column": 1,
	//       "source": "max_iterations: 3",
	//       "source_column": 1
	//     }
	//   ],
	//   "omitted": 0
	// }
}

func ExampleWorkflow_CheckHost() {
	w, err := yamlgraph.Load("count.yaml", []byte(wordCount))
	if err != nil {
		log.Fatal(err)
	}
	report := w.CheckHost(yamlgraph.Host{Funcs: map[string]yamlgraph.Func{"count_word": countWords}})
	fmt.Println(report.Errors[0].Message)
	// Output: "count" runs the func "count_words", which this program has not registered
}

func ExampleWorkflow_IR() {
	w, err := yamlgraph.Load("count.yaml", []byte(wordCount))
	if err != nil {
		log.Fatal(err)
	}
	ir, err := w.IR(yamlgraph.IRGraph, time.Date(2026, 2, 23, 11, 0, 0, 0, time.UTC))
	if err != nil {
		log.Fatal(err)
	}
	head, _, _ := strings.Cut(string(ir), `"version"`)
	fmt.Println(head)
	// Output:
	// {
	//   "graph_type": "graph",
	//   "id": "text.count",
	//   "compiled_at": "2026-02-23T11:00:00Z",
}
