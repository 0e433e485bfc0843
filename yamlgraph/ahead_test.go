package yamlgraph_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

func TestNarrowedBranchesRunAhead(t *testing.T) {
	funcs := map[string]yamlgraph.Func{}
	node := func(id string, takes time.Duration) string {
		funcs[id] = func(_ context.Context, in yamlgraph.FuncInput) (yamlgraph.FuncOutput, error) {
			time.Sleep(takes * time.Second)
			return yamlgraph.FuncOutput{Text: fmt.Sprint(id, " saw ", in.Outputs)}, nil
		}
		return id + ", kind: func, func: " + id
	}
	w := load(t, flow("",
		[]string{node("a", 1), node("b", 1), node("c", 8) + ", reads_outputs: [b]", node("slow", 9), node("after", 1), node("join", 1)},
		"a b", "b c", "a slow", "slow after", "c join", "after join", "join finalize"))
	run := func(options ...graph.Option) (outputs []yamlgraph.Output, took time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			options = append(options, graph.WithCheckpointer(checkpoint.NewMemory()))
			g, err := w.Compile(yamlgraph.Host{Funcs: funcs}, options...)
			if err != nil {
				t.Fatal(err)
			}
			start := time.Now()
			outputs = (&world{T: t}).ends(g.Thread("t").Invoke(t.Context(), w.Input("task", nil))).Outputs
			took = time.Since(start)
		})
		return outputs, took
	}
	want, atBarrier := run()
	got, ahead := run(graph.WithRunAhead())
	expect.Equal(t, got, want)
	expect.Equal(t, []time.Duration{atBarrier, ahead}, []time.Duration{19 * time.Second, 12 * time.Second})
}
