package agent

import (
	"context"
	"iter"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// These stand in for parts of package graph that are about to land.

type draftProgress struct{ Writes, Closing state.Update }

func txDraft(*graph.Tx, string, draftProgress) {}

func memoOf[T any](context.Context, string) *T { return new(T) }

func halted(ctx context.Context) error { return ctx.Err() }

type turnLimitSetting int

func withSafeguard(_ string, n int) graph.Option { return graph.WithSetting(turnLimitSetting(n)) }

func safeguards(ctx context.Context, key string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for _, n := range graph.Settings[turnLimitSetting](ctx) {
			if !yield(key, int(n)) {
				return
			}
		}
	}
}
