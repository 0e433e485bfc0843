package yamlgraph_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/yamlgraph"
)

func lines(n int, line func(i int) string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(line(i) + "\n")
	}
	return b.String()
}

type excess struct{ text, says string }

func pastLimits() map[string]excess {
	levels := func(n int, first, next string) string {
		return "l0: &l0 " + first + "\n" + lines(n, func(i int) string {
			return fmt.Sprintf("l%d: &l%d ", i+1, i+1) + strings.ReplaceAll(next, "*", fmt.Sprintf("*l%d", i))
		})
	}
	return map[string]excess{
		"alias bomb":  {levels(30, "x", "[*, *, *, *, *, *, *, *, *]"), "aliases expand"},
		"merge bomb":  {levels(25, "{a: 1}", "{<<: [*, *, *, *]}"), "aliases expand"},
		"text bomb":   {levels(3, strings.Repeat("x", 1<<20), "[*, *, *, *]"), "aliases expand"},
		"alias depth": {levels(100, "x", "[*]"), "64 levels"},
		"flow depth":  {"a: " + strings.Repeat("[", 1<<18), "64 levels"},
		"block depth": {"a:\n" + strings.Repeat("- ", 1<<18), "64 levels"},
		"flow values": {"a: {" + strings.Repeat("a,", 1<<20) + "}", "500000 separators"},
		"list values": {"a:\n" + strings.Repeat("-\n", 1<<20), "500000 separators"},
		"map values":  {strings.Repeat("a:\n", 1<<20), "500000 separators"},
		"mixed depth": {"a:\n" + strings.Repeat("- ", 40) + strings.Repeat("[", 40) + strings.Repeat("]", 40), "64 levels"},
		"size":        {base + strings.Repeat("#", 4<<20-len(base)+1), "4 MiB"},
	}
}

// allocated stands in for time, which a test cannot measure reliably.
func allocated(work func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestFilesPastALimitAreRefusedCheaply(t *testing.T) {
	for name, c := range pastLimits() {
		var r yamlgraph.Report
		cost := allocated(func() { r = report(t, c.text) })
		if len(r.Errors) != 1 || r.Errors[0].Code != yamlgraph.CodeYAMLParseError || !strings.Contains(r.Errors[0].Message, c.says) {
			t.Errorf("%s: want one error that says %q, got:\n%s", name, c.says, r)
		}
		if cost > float64(1<<20+20*len(c.text)) {
			t.Errorf("%s: refusing %d bytes allocated %.0f", name, len(c.text), cost)
		}
	}
}

func TestSizeLimitIgnoresTheEncoding(t *testing.T) {
	text := base + strings.Repeat("#", 4<<20-len(base))
	load(t, utf16Of(binary.LittleEndian, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))
}

type endless struct{ fs.File }

func (e endless) Open(string) (fs.File, error) { return e, nil }
func (endless) Read(p []byte) (int, error)     { return len(p), nil }
func (endless) Close() error                   { return nil }

func TestEndlessFileIsRefused(t *testing.T) {
	if _, err := yamlgraph.LoadFS(endless{}, "a.yaml"); !errors.Is(err, yamlgraph.CodeYAMLParseError) || !strings.Contains(err.Error(), "4 MiB") {
		t.Errorf("got %v", err)
	}
}

// shapes are files of n nodes that could each make a careless check quadratic.
func shapes(n int) map[string]string {
	file := func(node, edge string) string {
		fill := func(line string) func(int) string {
			return func(i int) string {
				return strings.NewReplacer("THIS", fmt.Sprint("n", i), "NEXT", fmt.Sprint("n", i+1)).Replace(line)
			}
		}
		return "id: a\nversion: 1\ncategory: a\ndescription: a\ndefaults: {max_iterations: 2}\nfinalize: {artifact: a}\n" +
			"state_schema:\n" + lines(n, fill("  THIS: {type: list, merge: append_list}")) +
			"nodes:\n- {id: start, kind: llm}\n" + lines(n, fill(node)) + fmt.Sprintf("- {id: n%d, kind: llm, artifacts: {primary: a}}\n", n) +
			"edges:\n- {from: start, to: n0, when: true}\n" + lines(n, fill(edge)) + fmt.Sprintf("- {from: n%d, to: finalize, when: true}\n", n)
	}
	const llm, next = "- {id: THIS, kind: llm, writes_state: [THIS]}", "- {from: THIS, to: NEXT, when: true}"
	return map[string]string{
		"chain": file(llm, next),
		"fan":   file(llm, "- {from: n0, to: NEXT, when: true}\n- {from: THIS, to: finalize, when: true}"),
		"loops": file("- {id: THIS, kind: judge, judge: {schema: evaluator_v1, route_values: [a]}}", next+"\n- {from: THIS, to: n0, when: judge.route == a}"),
		"typos": file(llm, "- {from: THISx, to: NEXT, when: true}"),
	}
}

func TestCostIsLinear(t *testing.T) {
	large := shapes(10_000)
	for name, small := range shapes(1000) {
		var r yamlgraph.Report
		ratio := allocated(func() { r = report(t, large[name]) }) / allocated(func() { report(t, small) })
		if ratio > 15 {
			t.Errorf("%s: ten times the nodes allocated %.1f times as much", name, ratio)
		}
		if name != "typos" && len(findings(r)) > 0 {
			t.Errorf("%s: %v", name, findings(r)[0])
		}
		if name == "typos" && (len(r.Errors) != 1000 || r.Omitted != 9000) {
			t.Errorf("%d errors and %d omitted, want 1000 and 9000", len(r.Errors), r.Omitted)
		}
	}
}

// Validation is linear if ns/node does not grow with the nodes.
func BenchmarkLoad(b *testing.B) {
	for _, name := range []string{"chain", "fan", "loops", "typos"} {
		for _, n := range []int{100, 1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				text := shapes(n)[name]
				for b.Loop() {
					report(b, text)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/node")
			})
		}
	}
}

func BenchmarkLoadSmall(b *testing.B) {
	for b.Loop() {
		load(b, everything)
	}
}

// Suggestions must not read a huge name once for each typo.
func BenchmarkTyposBesideALongName(b *testing.B) {
	text := edit(base, "id: redo", "id: "+strings.Repeat("x", 1<<20), "edges:\n", "edges:\n"+strings.Repeat("  - {from: a, to: b, when: true}\n", 10_000))
	for b.Loop() {
		report(b, text)
	}
}

func BenchmarkRefuse(b *testing.B) {
	for name, c := range pastLimits() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				report(b, c.text)
			}
		})
	}
}

func FuzzLoad(f *testing.F) {
	for _, path := range append(glob(f, "testdata/*/*.yaml"), glob(f, "../examples/workflows/*.yaml")...) {
		f.Add(read(f, path))
	}
	for _, text := range []string{everything, utf16Of(binary.BigEndian, base), "a: &a {<<: [*a]}", "? [a]\n: !!set {b}", "a:\n\t- \"\u2028"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := report(t, text)
		for _, f := range findings(r) {
			if f.Line < 1 || f.Column < 1 || f.Message == "" || f.Fix == "" {
				t.Errorf("incomplete finding: %#v", f)
			}
		}
		asJSON, err := json.Marshal(r)
		if err != nil {
			t.Fatal(err)
		}
		checkPrintable(t, r.String()+string(asJSON))
		if r.Err() != nil {
			return
		}
		w := load(t, text)
		ir, err := w.IR(yamlgraph.IRGraph, time.Time{})
		if err != nil || !json.Valid(ir) {
			t.Fatalf("IR = %s, %v", ir, err)
		}
		checkPrintable(t, string(ir)+w.CheckHost(yamlgraph.Host{}).String())
	})
}
