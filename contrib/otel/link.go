package otel

import (
	"context"
	"fmt"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/superstep/superstep/graph"
)

// A mark is what a span leaves in the run's journal for the one that takes up its
// work, perhaps in another process.
type mark struct {
	Span    propagation.MapCarrier `json:"span,omitzero"` // W3C Trace Context
	At      int64                  `json:"at,omitzero"`   // in Unix microseconds
	Attempt int                    `json:"attempt,omitzero"`
}

func callMark() graph.Entry[mark] { return graph.RunEntry[mark]("otel/call") }

// taskMark belongs to the run, since a pause is known only once its task has ended.
func taskMark(key string) graph.Entry[mark] { return graph.RunEntry[mark]("otel/task/" + key) }

func (s *scope) mark() mark {
	m := mark{At: time.Now().UnixMicro(), Attempt: s.task.Attempt}
	if s.span.IsRecording() {
		m.Span = propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(s.within(context.Background()), m.Span)
	}
	return m
}

func (s *scope) link(m mark) {
	if link := trace.LinkFromContext(propagation.TraceContext{}.Extract(context.Background(), m.Span)); link.SpanContext.IsValid() {
		s.span.AddLink(link)
	}
}

// followsPauses reports whether a task's mark would serve a link or a metric.
func (s *scope) followsPauses(ctx context.Context) bool {
	return s.call.thread != "" && (s.span.IsRecording() || s.hooks.meters.wait.Enabled(ctx))
}

func (s *scope) linkToLastCall(ctx context.Context) {
	if s.call.thread != "" && s.span.IsRecording() {
		s.link(read(ctx, callMark()))
	}
}

// linkToPause ties an attempt to the one before, if that paused.
func (s *scope) linkToPause(ctx context.Context) {
	if s.task.Attempt == 1 || !s.followsPauses(ctx) {
		return
	}
	m := read(ctx, taskMark(s.task.Key))
	if m.Attempt != s.task.Attempt-1 {
		return
	}
	waited := max(s.began.Sub(time.UnixMicro(m.At)).Seconds(), 0) // another machine's clock may be ahead
	s.link(m)
	s.span.SetAttributes(keyWaited.Float64(waited))
	s.hooks.meters.wait.Record(ctx, waited, s.hooks.meters.bounded(s.labels))
}

func (s *scope) notePause(ctx context.Context) {
	if !s.followsPauses(ctx) {
		return
	}
	if s.call.pauses == nil {
		s.call.pauses = map[string]mark{}
	}
	s.call.pauses[s.task.Key] = s.mark()
}

// leaveMarks stores the marks of an unfinished call, in one transaction.
func (s *scope) leaveMarks(ctx context.Context) error {
	return graph.Journal(ctx, func(tx *graph.Tx) error {
		if s.span.IsRecording() {
			callMark().Put(tx, s.mark())
		}
		for key, m := range s.call.pauses {
			taskMark(key).Put(tx, m)
		}
		return nil
	})
}

// read leaves it to the engine to stop the run if the store has failed.
func read(ctx context.Context, entry graph.Entry[mark]) (m mark) {
	err := graph.Journal(ctx, func(tx *graph.Tx) error {
		m, _ = entry.Get(tx)
		return nil
	})
	if err != nil {
		global.Handle(fmt.Errorf("superstep: linking spans across a pause: %w", err))
	}
	return m
}
