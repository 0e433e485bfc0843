package graph_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/testenv"
)

func everyShape(t *testing.T) graph.Topology {
	t.Helper()
	b := sketch("^ a b, fix $, z $", parts{
		"b": marked(graph.OnError("fix", nil)), "sub": nests(compile(t, sketch("^ x $", nil))), "z": marked(graph.Deferred()),
	})
	return compile(t, b.AddConditionalEdges("a", always("sub"), "sub", graph.End).AddJoin([]string{"b", "sub"}, "z")).Topology()
}

func TestMermaid(t *testing.T) {
	equal(t, everyShape(t).Mermaid(), `flowchart TD
  n_start(["start"])
  n_1["a"]
  n_2["b"]
  n_3["fix"]
  subgraph n_4["sub"]
    n_4_start(["start"])
    n_4_1["x"]
    n_4_end(["end"])
    n_4_start --> n_4_1
    n_4_1 --> n_4_end
  end
  n_5["z #40;deferred#41;"]
  n_end(["end"])
  n_start --> n_1
  n_1 --> n_2
  n_1 -.-> n_end
  n_1 -.-> n_4_start
  n_2 -. error .-> n_3
  n_3 --> n_end
  n_5 --> n_end
  n_join1(("all"))
  n_join1 ==> n_5
  n_2 ==> n_join1
  n_4_end ==> n_join1
`)
}

func TestTopologySurvivesJSON(t *testing.T) {
	data, err := json.Marshal(everyShape(t))
	check(t, err)
	var back graph.Topology
	check(t, json.Unmarshal(data, &back))
	equal(t, back, everyShape(t))
}

// rendered is what Graphviz made of a drawing.
type rendered struct {
	Groups []struct {
		Class string   `xml:"class,attr"`
		Text  []string `xml:"text"`
	} `xml:"g>g"`
}

func render(t *testing.T, dot string) (labels map[string][]string) {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "dot"), "-Tsvg")
	cmd.Stdin, cmd.Stderr = strings.NewReader(dot), &complaints
	svg, err := cmd.Output()
	if err != nil {
		t.Fatalf("dot: %v: %.300s", err, &complaints)
	}
	var r rendered
	check(t, xml.Unmarshal(svg, &r))
	labels = map[string][]string{}
	for _, g := range r.Groups {
		labels[g.Class] = append(labels[g.Class], strings.Join(g.Text, "\n"))
		slices.Sort(labels[g.Class])
	}
	return labels
}

func TestDOT(t *testing.T) {
	labels := render(t, everyShape(t).DOT())
	equal(t, labels["node"], []string{"a", "all", "b", "end", "end", "fix", "start", "start", "x", "z (deferred)"})
	equal(t, labels["cluster"], []string{"sub"})
	equal(t, labels["edge"], append(make([]string, 11), "error"))
}

// awkwardNames maps each name to the label that a reader should see, if that differs.
var awkwardNames = map[string]string{
	`say "hi"`: "", `ends\`: "", `\N \G \l \n`: "", `"]; x -> y; //`: "", `<b>bold</b>`: "", `&amp; &#65; #quot;`: "",
	"end": "", "subgraph": "", "n_1": "", "a --> b": "", "%%{init: {}}%%": "", "`**md**`": "", "fa:fa-car": "", "%s %d": "",
	"_a_": "", "{a|b}": "", "語 😀 é": "", "$$x$$": "",
	"two\r\nlines": `two\u000d\u000alines`, "\x1b[2J": `\u001b[2J`, "\u202eabc": `\u202eabc`, "\ufffe": `\ufffe`,
}

// awkward has each name once as a node, and once as a subgraph.
func awkward(t *testing.T) (_ graph.Topology, labels []string) {
	t.Helper()
	inner, outer := graph.New(), graph.New()
	empty := compile(t, graph.New().AddEdge(graph.Start, graph.End))
	for name, label := range awkwardNames {
		inner.AddNode(name, returns()).AddEdge(graph.Start, name).AddEdge(name, graph.End)
		outer.AddSubgraph(name, empty).AddEdge(graph.Start, name).AddEdge(name, graph.End)
		if label == "" {
			label = name
		}
		labels = append(labels, label)
	}
	outer.AddSubgraph("inner", compile(t, inner)).AddEdge(graph.Start, "inner").AddEdge("inner", graph.End)
	return compile(t, outer).Topology(), labels
}

func TestDOTShowsAnyNameAsText(t *testing.T) {
	top, want := awkward(t)
	labels := render(t, top.DOT())
	equal(t, labels["cluster"], slices.Sorted(slices.Values(append(want, "inner"))))
	terminals := slices.Repeat([]string{"start", "end"}, len(want)+2)
	equal(t, labels["node"], slices.Sorted(slices.Values(append(terminals, want...))))
}

func TestDOTWithAVeryLongName(t *testing.T) {
	labels := render(t, compile(t, sketch("^ "+strings.Repeat("x", 20_000)+" $", nil)).Topology().DOT())
	equal(t, len(labels["node"]), 3)
}

func TestMermaidShowsAnyNameAsText(t *testing.T) {
	top, want := awkward(t)
	labelled := regexp.MustCompile(`^(?:subgraph )?n[_0-9]+\["((?:[\w ]|[^\x00-\x7f]|#\d+;)+)"\]$`)
	other := regexp.MustCompile(`^(flowchart TD|end|n\w+\(\["(start|end)"\]\)|n\w+ --> n\w+)$`)
	var got []string
	for line := range strings.Lines(top.Mermaid()) {
		line = strings.TrimSpace(line)
		if m := labelled.FindStringSubmatch(line); m != nil {
			got = append(got, regexp.MustCompile(`#\d+;`).ReplaceAllStringFunc(m[1], func(entity string) string {
				code, _ := strconv.Atoi(strings.Trim(entity, "#;"))
				return string(rune(code))
			}))
		} else if !other.MatchString(line) {
			t.Errorf("a name has leaked into the syntax: %q", line)
		}
	}
	equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(slices.Concat(want, want, []string{"inner"}))))
}
