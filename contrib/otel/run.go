package otel

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// A call is one Invoke, Stream or Resume that is being reported.
type call struct {
	hooks         *hooks
	graph, thread string

	// Only the observer writes these, and it is called for one event at a time.
	values *state.Snapshot // after the latest superstep
	pauses map[string]mark // by task key

	mu sync.Mutex // guards each scope's open
}

// labels returns what every metric of the call says, with room for more.
func (c *call) labels() []attribute.KeyValue {
	return named(make([]attribute.KeyValue, 0, 4), semconv.GenAIWorkflowNameKey, c.graph)
}

// details returns what every span of the call says.
func (c *call) details(more ...attribute.KeyValue) []attribute.KeyValue {
	return named(more, semconv.GenAIConversationIDKey, c.thread)
}

func (h *hooks) run(ctx context.Context, next func(context.Context) error) error {
	task, _ := graph.Current(ctx)
	// A subgraph or a called graph is part of its caller's run, which reports its nodes.
	if len(task.Path) > 0 || !h.chosen(ctx) {
		return next(ctx)
	}
	c := &call{hooks: h, graph: task.Graph, thread: task.Thread}
	details := c.details(semconv.GenAIOperationNameInvokeWorkflow)
	if c.thread != "" {
		details = append(details, keyRun.Int64(task.Run))
	}
	ctx, op := h.begin(ctx, spanName("invoke_workflow", c.graph), trace.SpanKindInternal, h.meters.run, c.labels(), details)
	if !op.span.IsRecording() && !h.meters.enabled(ctx) {
		defer op.span.End()
		// The nil hides the scope of a node that started this run.
		return next(context.WithValue(ctx, scopeKey{}, nil))
	}
	s := &scope{operation: op, call: c}
	s.linkToLastCall(ctx)
	err := errPanicked
	defer func() { s.endCall(ctx, err) }()
	err = next(context.WithValue(ctx, scopeKey{}, s))
	return err
}

func (s *scope) endCall(ctx context.Context, err error) {
	how := outcomeOf(err, ctx.Err())
	if p, ok := errors.AsType[*graph.Paused](err); ok && p.Thread == s.call.thread {
		how = paused
		s.span.SetAttributes(keyInterrupts.Int(len(p.Interrupts)))
	}
	if s.shows(State) && s.call.values != nil {
		s.span.SetAttributes(encoded(keyState, s.call.values)...)
	}
	if how != done && s.call.thread != "" {
		// A store that has failed cancels the run, and outranks whatever came of that.
		if failure := s.leaveMarks(ctx); failure != nil {
			how, err = failed, failure
		}
	}
	s.close(ctx, how, err)
}
