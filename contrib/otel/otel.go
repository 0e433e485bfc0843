// Package otel reports a graph's runs to OpenTelemetry.
//
// [Instrument] is one option for a graph. It makes a span for each call of Invoke,
// Stream or Resume, for each attempt of a node or an agent, and for each model call
// and tool call, by the GenAI conventions. A resume links to the call that paused,
// in whatever process that was. There are metrics for duration, tokens and waiting.
//
// Prompts, arguments, state and error texts are recorded only [WithContent].
package otel

import (
	"context"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

const scopeName = "github.com/superstep/superstep/contrib/otel"

// An Option configures [Instrument].
type Option func(*config)

type config struct {
	traces  trace.TracerProvider
	meters  metric.MeterProvider
	content map[Content]bool
}

// WithTracerProvider sends spans to p. The default, which nil also stands for, is
// the global provider.
func WithTracerProvider(p trace.TracerProvider) Option {
	return func(c *config) { c.traces = p }
}

// WithMeterProvider sends metrics to p. The default, which nil also stands for, is
// the global provider.
func WithMeterProvider(p metric.MeterProvider) Option {
	return func(c *config) { c.meters = p }
}

// WithContent puts the given kinds of users' data on spans. Metrics never hold any.
func WithContent(kinds ...Content) Option {
	return func(c *config) {
		for _, kind := range kinds {
			c.content[kind] = true
		}
	}
}

// Instrument returns the option that reports a graph's runs, subgraphs included.
// Give it to the graph that is run: on a subgraph it does nothing. If a graph is
// given several, the last one counts.
func Instrument(options ...Option) graph.Option {
	c := config{content: map[Content]bool{}}
	for _, option := range options {
		if option != nil {
			option(&c)
		}
	}
	if c.traces == nil {
		c.traces = global.GetTracerProvider()
	}
	if c.meters == nil {
		c.meters = global.GetMeterProvider()
	}
	shared := hooks{
		tracer:  c.traces.Tracer(scopeName, trace.WithSchemaURL(semconv.SchemaURL)),
		meters:  newMeters(c.meters.Meter(scopeName, metric.WithSchemaURL(semconv.SchemaURL))),
		content: c.content,
	}
	return eachUse(func() graph.Option {
		h := new(shared)
		return graph.WithOptions(
			graph.WithSetting(h),
			graph.WithRunMiddleware(h.run),
			graph.WithMiddleware(h.node),
			graph.WithObserver(h.observe),
			agent.WithRunMiddleware(h.agent),
			agent.WithModelMiddleware(h.model),
			hitl.WithCallMiddleware(h.tool),
		)
	})
}

// eachUse builds an option anew for every graph that it is given to.
func eachUse[O ~func(C), C any](build func() O) O {
	return func(c C) { build()(c) }
}

// hooks are one use of [Instrument]. A node may be inside several, as when a graph
// and its subgraph share their options. Only those that began the call act.
type hooks struct {
	tracer  trace.Tracer
	meters  *meters
	content map[Content]bool
}

// chosen reports whether h is the last that the run's graph was given.
func (h *hooks) chosen(ctx context.Context) (last bool) {
	for _, other := range graph.Settings[*hooks](ctx) {
		last = other == h
	}
	return last
}

type scopeKey struct{}

// scope returns the call or node that ctx is in, or nil if h is not reporting it.
func (h *hooks) scope(ctx context.Context) *scope {
	if s, _ := ctx.Value(scopeKey{}).(*scope); s != nil && s.call.hooks == h {
		return s
	}
	return nil
}
