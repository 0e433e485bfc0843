package otel

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/superstep/superstep/agent"
)

func (h *hooks) model(ctx context.Context, req agent.Request, next agent.Model) (reply agent.Reply, _ error) {
	s := h.scope(ctx)
	if s == nil {
		return next.Generate(ctx, req)
	}
	details := s.call.details()
	if req.MaxTokens > 0 {
		details = append(details, semconv.GenAIRequestMaxTokens(req.MaxTokens))
	}
	if req.OutputSchema != nil {
		details = append(details, semconv.GenAIOutputTypeJSON)
	}
	ctx, op := h.begin(ctx, "chat", trace.SpanKindClient, h.meters.model, append(s.call.labels(), semconv.GenAIOperationNameChat), details)
	if op.shows(Prompts) {
		op.span.SetAttributes(prompt(&req)...)
	}
	if onToken, first := req.OnToken, true; onToken != nil && op.span.IsRecording() {
		req.OnToken = func(text string) error {
			if first {
				first = false
				op.span.SetAttributes(semconv.GenAIResponseTimeToFirstChunk(time.Since(op.began).Seconds()))
			}
			return onToken(text)
		}
	}
	err := errPanicked
	defer func() {
		op.noteReply(ctx, &reply, err == nil)
		op.end(ctx, outcomeOf(err, ctx.Err()), err)
	}()
	reply, err = next.Generate(ctx, req)
	return reply, err
}

// noteReply also names the span: a model says which one it is only in its reply.
func (o *operation) noteReply(ctx context.Context, reply *agent.Reply, whole bool) {
	o.labels = named(named(o.labels, semconv.GenAIProviderNameKey, reply.Provider), semconv.GenAIRequestModelKey, reply.Model)
	o.span.SetName(spanName("chat", reply.Model))
	o.span.SetAttributes(o.labels...)
	o.noteTokens(ctx, semconv.GenAIUsageInputTokensKey, semconv.GenAITokenTypeInput, reply.Usage.InputTokens)
	o.noteTokens(ctx, semconv.GenAIUsageOutputTokensKey, semconv.GenAITokenTypeOutput, reply.Usage.OutputTokens)
	if reply.Usage.CachedTokens > 0 {
		o.span.SetAttributes(semconv.GenAIUsageCacheReadInputTokens(reply.Usage.CachedTokens))
	}
	if !whole {
		return
	}
	o.span.SetAttributes(named(nil, semconv.GenAIResponseModelKey, reply.Model)...)
	if reply.Stop != "" {
		o.span.SetAttributes(semconv.GenAIResponseFinishReasons(finishReason(reply.Stop)))
	}
	if o.shows(Prompts) {
		o.span.SetAttributes(completion(reply)...)
	}
}

// noteTokens skips a count of zero, which means that the provider did not say.
func (o *operation) noteTokens(ctx context.Context, key attribute.Key, kind attribute.KeyValue, count int) {
	if count <= 0 {
		return
	}
	o.span.SetAttributes(key.Int(count))
	if m := o.hooks.meters; m.tokens.Enabled(ctx) {
		m.tokens.Record(ctx, int64(count), m.bounded(o.labels, kind))
	}
}

func finishReason(stop agent.StopReason) string {
	switch stop {
	case agent.StopEnd:
		return "stop"
	case agent.StopToolCalls:
		return "tool_call"
	case agent.StopTruncated:
		return "length"
	case agent.StopRefused:
		return "content_filter"
	}
	return clip(string(stop), maxName)
}
