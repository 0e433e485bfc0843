package otel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/superstep/superstep/hitl"
)

func (h *hooks) tool(ctx context.Context, c hitl.Call, next func(context.Context) error) error {
	s := h.scope(ctx)
	if s == nil {
		return next(ctx)
	}
	details := s.call.details(semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolTypeKey.String("function"), keyCall.String(c.Key))
	ctx, op := h.begin(ctx, spanName("execute_tool", c.Name), trace.SpanKindInternal, h.meters.tool,
		named(s.call.labels(), semconv.GenAIToolNameKey, c.Name), named(details, semconv.GenAIToolCallIDKey, c.ID))
	if op.shows(Arguments) && len(c.Args) > 0 {
		op.span.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(clip(string(c.Args), maxValue)))
	}
	return op.around(ctx, next)
}

// noteCall counts a call that has ended, and puts on its node's span the steps in
// its life that no span of its own shows.
func (s *scope) noteCall(ctx context.Context, e *hitl.Event) {
	r, name := &e.Record, e.Record.Name
	if r.Status == hitl.Invalid {
		name = "" // it may be any text that a model made up
	}
	status := keyStatus.String(string(r.Status))
	if e.Kind == hitl.CallEnded && s.hooks.meters.calls.Enabled(ctx) {
		s.hooks.meters.calls.Add(s.within(ctx), 1, s.hooks.meters.bounded(named(s.call.labels(), semconv.GenAIToolNameKey, name), status))
	}
	attrs := []attribute.KeyValue{keyCall.String(r.Key)}
	switch {
	case !s.span.IsRecording():
		return
	case e.Kind == hitl.CallAsked || e.Kind == hitl.CallDeduped:
	case e.Kind == hitl.CallDecided:
		attrs = append(attrs, keyAction.String(string(r.Action)))
		if s.shows(Decisions) {
			attrs = named(attrs, keyBy, r.By)
			attrs = append(attrs, keyReason.String(clip(r.Reason, maxText)))
		}
	case e.Kind == hitl.CallEnded && r.Status != hitl.Done && r.Status != hitl.Failed:
		attrs = append(attrs, status)
	default:
		return
	}
	attrs = named(named(attrs, semconv.GenAIToolNameKey, name), semconv.GenAIToolCallIDKey, r.ID)
	s.span.AddEvent("superstep."+string(e.Kind), trace.WithAttributes(attrs...))
}
