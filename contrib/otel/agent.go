package otel

import (
	"context"

	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
)

func (h *hooks) agent(ctx context.Context, name string, next func(context.Context) error) error {
	s := h.scope(ctx)
	if s == nil {
		return next(ctx)
	}
	labels := named(s.call.labels(), semconv.GenAIAgentNameKey, name)
	ctx, op := h.begin(ctx, spanName("invoke_agent", name), trace.SpanKindInternal, h.meters.agent, labels, s.call.details(semconv.GenAIOperationNameInvokeAgent))
	return op.around(ctx, next)
}
