package otel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/superstep/superstep/graph"
)

// An operation is a span, and the measurement of its duration.
type operation struct {
	hooks    *hooks
	span     trace.Span
	began    time.Time
	duration metric.Float64Histogram
	labels   []attribute.KeyValue // for metrics; the span has them too
}

// begin starts an operation. The details go on its span only.
func (h *hooks) begin(ctx context.Context, name string, kind trace.SpanKind, duration metric.Float64Histogram, labels, details []attribute.KeyValue) (context.Context, operation) {
	ctx, span := h.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(labels...), trace.WithAttributes(details...))
	return ctx, operation{hooks: h, span: span, began: time.Now(), duration: duration, labels: labels}
}

// shows reports whether content of that kind goes on the span.
func (o *operation) shows(kind Content) bool { return o.hooks.content[kind] && o.span.IsRecording() }

// within returns ctx with the operation's span, so that exemplars point to it.
func (o *operation) within(ctx context.Context) context.Context {
	return trace.ContextWithSpan(ctx, o.span)
}

func (o *operation) end(ctx context.Context, how outcome, err error) {
	result := []attribute.KeyValue{keyOutcome.String(string(how))}
	if how == failed {
		kind := errorType(err)
		description := kind.Value.AsString()
		if o.shows(ErrorTexts) {
			description = clip(err.Error(), maxText)
		}
		result = append(result, kind)
		o.span.SetStatus(codes.Error, description)
	}
	if o.duration.Enabled(ctx) {
		o.duration.Record(o.within(ctx), time.Since(o.began).Seconds(), o.hooks.meters.bounded(o.labels, result...))
	}
	o.span.SetAttributes(result...)
	o.span.End()
}

// around runs work that may pause, and ends the operation with it.
func (o *operation) around(ctx context.Context, work func(context.Context) error) error {
	err := errPanicked
	defer func() {
		how := outcomeOf(err, ctx.Err())
		if errors.Is(err, graph.ErrWaiting) {
			how = paused
		}
		o.end(ctx, how, err)
	}()
	err = work(ctx)
	return err
}
