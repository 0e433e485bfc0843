package yamlgraph_test

import (
	"context"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

func TestACachedNodeRunsOnceForEachTask(t *testing.T) {
	w := load(t, flow("", []string{"fetch, kind: func, cache_seconds: 60"}, "fetch finalize"))
	calls := 0
	host := yamlgraph.Host{Funcs: map[string]yamlgraph.Func{"fetch": func(_ context.Context, in yamlgraph.FuncInput) (yamlgraph.FuncOutput, error) {
		calls++
		return yamlgraph.FuncOutput{Text: "about " + in.Task}, nil
	}}}
	expect.Contains(t, w.CheckHost(host).Warnings[len(w.Report.Warnings)].Message, "runs every time")

	host.Cache.Scope = graph.Everyone
	g, err := w.Compile(host)
	expect.Equal(t, err, nil)
	for _, task := range []string{"cats", "cats", "dogs"} {
		final, err := g.Invoke(t.Context(), w.Input(task, nil))
		expect.Equal(t, err, nil)
		run, err := yamlgraph.ReadRun(final)
		expect.Equal(t, err, nil)
		expect.Equal(t, run.Files["out.md"], "about "+task)
	}
	expect.Equal(t, calls, 2)
}

func TestANodeWithAnArtifactCannotBeCached(t *testing.T) {
	expect.Equal(t, codes(report(t, draftWith("cache_seconds: 60")).Errors), []string{"SCHEMA_ERROR"})
}
