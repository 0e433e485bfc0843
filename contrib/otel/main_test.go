package otel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/otel"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	item    = state.Value[int]("item")
	note    = state.Value[string]("note")
	confirm = hitl.NewQuestion[int, bool]("confirm")
	errBoom = errors.New("boom")
)

// A backend stands for the providers of one process.
type backend struct {
	t        *testing.T
	exporter *tracetest.InMemoryExporter
	recorder *tracetest.SpanRecorder
	reader   *sdkmetric.ManualReader
	traces   *sdktrace.TracerProvider
	meters   *sdkmetric.MeterProvider
}

func newBackend(t *testing.T, options ...sdktrace.TracerProviderOption) *backend {
	b := &backend{t: t, exporter: tracetest.NewInMemoryExporter(), recorder: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	b.traces = sdktrace.NewTracerProvider(append(options, sdktrace.WithSyncer(b.exporter), sdktrace.WithSpanProcessor(b.recorder))...)
	b.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(b.reader))
	t.Cleanup(func() {
		if started, ended := len(b.recorder.Started()), len(b.recorder.Ended()); started != ended {
			t.Errorf("%d spans started, but %d ended", started, ended)
		}
	})
	return b
}

func (b *backend) option(content ...otel.Content) graph.Option {
	return otel.Instrument(otel.WithTracerProvider(b.traces), otel.WithMeterProvider(b.meters), otel.WithContent(content...))
}

func attrs(list []attribute.KeyValue) map[string]string {
	m := map[string]string{}
	for _, a := range list {
		m[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return m
}

// tree draws the spans. Siblings are sorted, since parallel ones start in any order.
func tree(spans tracetest.SpanStubs, parent trace.SpanID, indent string) string {
	var children []string
	for _, s := range spans {
		if s.Parent.SpanID() != parent {
			continue
		}
		line := indent + s.Name
		if how := attrs(s.Attributes)["superstep.outcome"]; how != "done" && how != "" {
			line += " " + how
		}
		if s.Status.Code == codes.Error {
			line += " !" + s.Status.Description
		}
		children = append(children, line+strings.Repeat(" linked", len(s.Links))+"\n"+tree(spans, s.SpanContext.SpanID(), indent+"  "))
	}
	slices.Sort(children)
	return strings.Join(children, "")
}

func (b *backend) wantTree(want string) {
	b.t.Helper()
	expect.Equal(b.t, "\n"+tree(b.exporter.GetSpans(), trace.SpanID{}, ""), want)
}

// span returns the only span with that name and those attributes, given as pairs.
func (b *backend) span(name string, pairs ...string) tracetest.SpanStub {
	b.t.Helper()
	found := slices.DeleteFunc(b.exporter.GetSpans(), func(s tracetest.SpanStub) bool {
		for pair := range slices.Chunk(pairs, 2) {
			if attrs(s.Attributes)[pair[0]] != pair[1] {
				return true
			}
		}
		return s.Name != name
	})
	if len(found) != 1 {
		b.t.Fatalf("%d spans are named %q and have %q", len(found), name, pairs)
	}
	return found[0]
}

type point struct {
	Count int
	Sum   float64
}

// points returns a metric's points by their attributes.
func (b *backend) points(name string) map[string]point {
	b.t.Helper()
	points := map[string]point{}
	for _, m := range b.metrics() {
		if m.Name != name {
			continue
		}
		switch data := m.Data.(type) {
		case metricdata.Histogram[float64]:
			addHistogram(points, data)
		case metricdata.Histogram[int64]:
			addHistogram(points, data)
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				points[p.Attributes.Encoded(attribute.DefaultEncoder())] = point{Count: int(p.Value)}
			}
		}
	}
	return points
}

func addHistogram[N int64 | float64](points map[string]point, data metricdata.Histogram[N]) {
	for _, p := range data.DataPoints {
		points[p.Attributes.Encoded(attribute.DefaultEncoder())] = point{int(p.Count), float64(p.Sum)}
	}
}

func (b *backend) metrics() (all []metricdata.Metrics) {
	b.t.Helper()
	var data metricdata.ResourceMetrics
	expect.NoError(b.t, b.reader.Collect(context.Background(), &data))
	for _, scope := range data.ScopeMetrics {
		all = append(all, scope.Metrics...)
	}
	return all
}

func pause(t *testing.T, err error) *graph.Paused {
	t.Helper()
	return expect.ErrorAs[*graph.Paused](t, err)
}

func compile(t testing.TB, b *graph.Builder, options ...graph.Option) *graph.Graph {
	t.Helper()
	return subgraph(t, b, append([]graph.Option{graph.WithCheckpointer(checkpoint.NewMemory())}, options...)...)
}

// subgraph compiles a graph with no store of its own.
func subgraph(t testing.TB, b *graph.Builder, options ...graph.Option) *graph.Graph {
	t.Helper()
	g, err := b.Compile(append([]graph.Option{graph.WithName("g")}, options...)...)
	expect.NoError(t, err)
	return g
}

// single describes a graph whose only node is "a".
func single(body graph.NodeFunc, options ...graph.NodeOption) *graph.Builder {
	return graph.New(item, note).AddNode("a", body, options...).AddEdge(graph.Start, "a").AddEdge("a", graph.End)
}

func does(f func(context.Context) error) graph.NodeFunc {
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) { return nil, f(ctx) }
}

func idle(context.Context, state.Snapshot) (state.Update, error) { return nil, nil }

func asks(ctx context.Context, s state.Snapshot) (state.Update, error) {
	_, err := confirm.Ask(ctx, item.Get(s))
	return nil, err
}
