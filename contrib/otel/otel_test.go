package otel_test

import (
	"context"
	"testing"

	global "go.opentelemetry.io/otel"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/otel"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func around(sub *graph.Graph) *graph.Builder {
	return graph.New().AddSubgraph("sub", sub).AddEdge(graph.Start, "sub").AddEdge("sub", graph.End)
}

func TestNothingIsReportedTwice(t *testing.T) {
	replaced, b := newBackend(t), newBackend(t)
	option := b.option()
	sub := subgraph(t, single(calls(func(context.Context) error { return nil })), option)
	_, err := compile(t, around(sub), replaced.option(), option).With(option).Invoke(t.Context(), nil)
	expect.NoError(t, err)
	b.wantTree("\ninvoke_workflow g\n  node sub\n    node a\n      execute_tool tool\n")
	expect.Equal(t, b.points("superstep.tool.calls"), map[string]point{"gen_ai.tool.name=tool,gen_ai.workflow.name=g,superstep.call.status=done": {Count: 1}})
	replaced.wantTree("\n")
}

func TestWhatANodeStartsNestsInIt(t *testing.T) {
	b := newBackend(t)
	inner := compile(t, single(asks), b.option(), graph.WithName("inner"))
	_, err := compile(t, single(does(func(ctx context.Context) error {
		ctx, span := b.traces.Tracer("host").Start(ctx, "own")
		defer span.End()
		_, err := inner.Thread("t").Invoke(ctx, nil)
		return err
	})), b.option()).Thread("t").Invoke(t.Context(), nil)
	if err == nil {
		t.Fatal("the node returned an error, but the run did not")
	}
	b.wantTree(`
invoke_workflow g failed !_OTHER
  node a failed !_OTHER
    own
      invoke_workflow inner paused
        node a paused
`)
}

func noop() graph.Option {
	return otel.Instrument(otel.WithTracerProvider(tracenoop.NewTracerProvider()), otel.WithMeterProvider(metricnoop.NewMeterProvider()))
}

func TestIdleProvidersWriteNothing(t *testing.T) {
	// A no-op tracer hands on the caller's span context, which is valid.
	ctx := trace.ContextWithRemoteSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled,
	}))
	run := func(option graph.Option) (ops int64, marks int) {
		store := &watchedStore{Store: checkpoint.NewMemory()}
		thread := compile(t, single(asks), graph.WithCheckpointer(store), option).Thread("t")
		_, err := thread.Invoke(ctx, nil)
		_, err = thread.Resume(ctx, confirm.Answer(pause(t, err).Interrupts[0].ID, true))
		expect.NoError(t, err)
		for _, err := range thread.Journal(ctx, 0, "otel/") {
			expect.NoError(t, err)
			marks++
		}
		return store.ops.Load(), marks
	}
	traces, meters := global.GetTracerProvider(), global.GetMeterProvider()
	plain, _ := run(graph.WithOptions())
	for name, c := range map[string]struct {
		option graph.Option
		marks  int
	}{
		"no-op":        {noop(), 0},
		"unset global": {otel.Instrument(nil, otel.WithTracerProvider(nil), otel.WithMeterProvider(nil)), 0},
		"unsampled":    {otel.Instrument(otel.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())))), 0},
		"recording":    {newBackend(t).option(), 2},
	} {
		if ops, marks := run(c.option); marks != c.marks || ops != plain+int64(c.marks) {
			t.Errorf("%s: %d marks and %d more writes than without the option, want %d", name, marks, ops-plain, c.marks)
		}
	}
	if traces != global.GetTracerProvider() || meters != global.GetMeterProvider() {
		t.Error("a global provider was set")
	}
}

// BenchmarkLoop runs 100 supersteps of a node that does next to nothing.
func BenchmarkLoop(b *testing.B) {
	loop := graph.New(item).AddEdge(graph.Start, "a").
		AddNode("a", func(_ context.Context, s state.Snapshot) (state.Update, error) {
			return state.Update{item.Write(item.Get(s) + 1)}, nil
		}).
		AddConditionalEdges("a", func(s state.Snapshot) string {
			if item.Get(s) < 100 {
				return "a"
			}
			return graph.End
		}, "a", graph.End)
	for _, c := range []struct {
		name   string
		option graph.Option
	}{
		{"plain", graph.WithOptions()},
		{"noop", noop()},
		{"recording", otel.Instrument(otel.WithTracerProvider(sdktrace.NewTracerProvider()))},
	} {
		b.Run(c.name, func(b *testing.B) {
			g := compile(b, loop, c.option)
			b.ReportAllocs()
			for b.Loop() {
				_, err := g.Invoke(b.Context(), nil)
				expect.NoError(b, err)
			}
		})
	}
}
