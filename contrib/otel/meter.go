package otel

import (
	"context"
	"sync"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
)

// maxValues is how many values one attribute may take in metrics. Names mostly
// come from the program, but a host may take them from its tenants or a model.
const maxValues = 500

type meters struct {
	run, node, agent, tool, model, wait metric.Float64Histogram
	tokens                              metric.Int64Histogram
	calls                               metric.Int64Counter

	mu   sync.Mutex
	seen map[attribute.Key]map[string]bool
}

func newMeters(m metric.Meter) *meters {
	seconds := func(name, description string, bounds ...float64) metric.Float64Histogram {
		h, err := m.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
		return usable[metric.Float64Histogram](h, err, noop.Float64Histogram{})
	}
	const minute, hour, day = 60, 3600, 86400
	work := []float64{0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, minute, 5 * minute, 15 * minute, hour}
	all := &meters{
		run:   seconds("superstep.run.duration", "Duration of one call of Invoke, Stream or Resume.", work...),
		node:  seconds("superstep.node.duration", "Duration of one attempt of a node.", work...),
		agent: seconds("superstep.agent.duration", "Duration of one attempt of an agent's loop.", work...),
		tool:  seconds("superstep.tool.duration", "Duration of one attempt of a tool call.", work...),
		wait: seconds("superstep.wait.duration", "Time from a task's pause until it runs again.",
			1, 5, 15, minute, 5*minute, 15*minute, hour, 4*hour, 12*hour, day, 3*day, 7*day, 30*day),
		// The conventions give the buckets of their own two histograms.
		model: seconds("gen_ai.client.operation.duration", "GenAI operation duration.",
			0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92),
		seen: map[attribute.Key]map[string]bool{},
	}
	tokens, err := m.Int64Histogram("gen_ai.client.token.usage", metric.WithUnit("{token}"), metric.WithDescription("Number of input and output tokens used."),
		metric.WithExplicitBucketBoundaries(1, 4, 16, 64, 256, 1<<10, 1<<12, 1<<14, 1<<16, 1<<18, 1<<20, 1<<22, 1<<24, 1<<26))
	all.tokens = usable[metric.Int64Histogram](tokens, err, noop.Int64Histogram{})
	calls, err := m.Int64Counter("superstep.tool.calls", metric.WithUnit("{call}"), metric.WithDescription("Tool calls that have ended, whether or not they ran."))
	all.calls = usable[metric.Int64Counter](calls, err, noop.Int64Counter{})
	return all
}

// usable hands a provider's error to OpenTelemetry's handler: telemetry never fails a run.
func usable[T comparable](instrument T, err error, fallback T) T {
	if err != nil {
		global.Handle(err)
	}
	if instrument == *new(T) {
		return fallback
	}
	return instrument
}

func (m *meters) enabled(ctx context.Context) bool {
	return m.run.Enabled(ctx) || m.node.Enabled(ctx) || m.agent.Enabled(ctx) || m.tool.Enabled(ctx) ||
		m.model.Enabled(ctx) || m.wait.Enabled(ctx) || m.tokens.Enabled(ctx) || m.calls.Enabled(ctx)
}

// bounded is the only way by which attributes reach a metric. Values past
// maxValues become "_OTHER".
func (m *meters) bounded(labels []attribute.KeyValue, more ...attribute.KeyValue) metric.MeasurementOption {
	attrs := append(append(make([]attribute.KeyValue, 0, len(labels)+len(more)), labels...), more...)
	m.mu.Lock()
	for i, a := range attrs {
		switch values, value := m.seen[a.Key], a.Value.AsString(); {
		case values[value]:
		case values == nil:
			m.seen[a.Key] = map[string]bool{value: true}
		case len(values) < maxValues:
			values[value] = true
		default:
			attrs[i] = a.Key.String("_OTHER")
		}
	}
	m.mu.Unlock()
	return metric.WithAttributeSet(attribute.NewSet(attrs...))
}
