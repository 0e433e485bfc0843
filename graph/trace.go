package graph

import (
	"context"
	"log/slog"
	"strings"

	"github.com/superstep/superstep/checkpoint"
)

// WithTrace logs each step's tasks and each task's writes at level Debug, pauses
// and the end of the run at Info, and failures at Warn and Error. The writes
// include their values, so send Debug output only where the state may go.
func WithTrace(log *slog.Logger) Option {
	if log == nil {
		return func(c *config) { c.require(false, "the trace's logger is nil") }
	}
	return WithObserver(func(ctx context.Context, e Event) {
		level, message := traceLevel(e)
		if message == "" || !log.Enabled(ctx, level) {
			return
		}
		attrs := make([]slog.Attr, 0, 8)
		add := func(ok bool, key string, value func() any) {
			if ok {
				attrs = append(attrs, slog.Any(key, value()))
			}
		}
		add(e.Thread != "", "thread", func() any { return e.Thread })
		add(len(e.Path) > 0, "path", func() any { return strings.Join(e.Path, "/") })
		add(true, "step", func() any { return e.Step })
		add(e.Node != "", "node", func() any { return e.Node })
		add(e.Attempt > 1, "attempt", func() any { return e.Attempt })
		add(e.Note != "", "why", func() any { return e.Note })
		add(e.Nodes != nil, "tasks", func() any { return e.Nodes })
		add(len(e.Update) > 0, "writes", func() any { return e.Update.String() })
		add(len(e.Interrupts) > 0, "questions", func() any { return len(e.Interrupts) })
		add(level >= slog.LevelWarn, "error", func() any { return e.Err })
		log.LogAttrs(ctx, level, message, attrs...)
	})
}

func traceLevel(e Event) (slog.Level, string) {
	switch {
	case e.Kind == StepStart:
		return slog.LevelDebug, "step"
	case e.Note != "":
		return slog.LevelDebug, "task waited"
	case e.Kind == TaskEnd && e.Err == nil:
		return slog.LevelDebug, "task finished"
	case e.Kind == TaskEnd:
		return slog.LevelWarn, "task failed"
	case e.Kind == TaskPause:
		return slog.LevelInfo, "task paused"
	case e.Kind != RunEnd:
		return 0, ""
	}
	status := OutcomeOf(e.Err).Status
	if status == checkpoint.Failed {
		return slog.LevelError, "run failed"
	}
	return slog.LevelInfo, "run " + string(status)
}
