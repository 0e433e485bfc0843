package otel

import (
	"cmp"
	"context"
	"errors"
	"sync"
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
	if t := req.Settings.Temperature; t != nil {
		details = append(details, semconv.GenAIRequestTemperature(*t))
	}
	ctx, op := h.begin(ctx, "chat", trace.SpanKindClient, h.meters.model, append(s.call.labels(), semconv.GenAIOperationNameChat), details)
	if op.shows(Prompts) {
		op.span.SetAttributes(prompt(&req)...)
	}
	if op.span.IsRecording() {
		began := sync.OnceFunc(func() {
			op.span.SetAttributes(semconv.GenAIResponseTimeToFirstChunk(time.Since(op.began).Seconds()))
		})
		req.OnToken = after(began, req.OnToken)
		req.OnReasoning = after(began, req.OnReasoning)
		req.OnArguments = after(began, req.OnArguments)
	}
	err := errPanicked
	defer func() {
		op.noteReply(ctx, &reply, err == nil)
		if failure, ok := errors.AsType[*agent.ModelError](err); ok {
			op.span.SetAttributes(named(named(nil, keyErrorCode, failure.Code), keyRequestID, failure.RequestID)...)
		}
		op.end(ctx, outcomeOf(err, ctx.Err()), err)
	}()
	reply, err = next.Generate(ctx, req)
	return reply, err
}

// after returns a callback that calls first before it does its own work, or nil for nil.
func after[Piece any](first func(), callback func(Piece) error) func(Piece) error {
	if callback == nil {
		return nil
	}
	return func(piece Piece) error {
		first()
		return callback(piece)
	}
}

// noteReply also names the span: a model says which one it is only in its reply.
func (o *operation) noteReply(ctx context.Context, reply *agent.Reply, whole bool) {
	requested := cmp.Or(reply.Requested, reply.Model)
	o.labels = named(named(o.labels, semconv.GenAIProviderNameKey, reply.Provider), semconv.GenAIRequestModelKey, requested)
	o.span.SetName(spanName("chat", requested))
	o.span.SetAttributes(o.labels...)
	o.noteTokens(ctx, semconv.GenAIUsageInputTokensKey, semconv.GenAITokenTypeInput, reply.Usage.InputTokens)
	o.noteTokens(ctx, semconv.GenAIUsageOutputTokensKey, semconv.GenAITokenTypeOutput, reply.Usage.OutputTokens)
	for _, count := range []attribute.KeyValue{
		semconv.GenAIUsageCacheReadInputTokens(reply.Usage.CachedTokens),
		semconv.GenAIUsageCacheCreationInputTokens(reply.Usage.CacheWriteTokens),
		keyProviderCalls.Int(reply.Usage.ProviderCalls),
	} {
		if count.Value.AsInt64() > 0 {
			o.span.SetAttributes(count)
		}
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
