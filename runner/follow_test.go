package runner_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

type token string

func (token) Transient() bool { return true }

// A slowStart is a store whose first read takes a minute.
type slowStart struct {
	*checkpoint.Memory
	first func() bool
}

func (s slowStart) Read(ctx context.Context, id string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	if s.first() {
		time.Sleep(time.Minute)
	}
	return s.Memory.Read(ctx, id, ranges...)
}

func TestListenerMissesNoTokenWhileItReadsTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := chatOf(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			graph.Emit(ctx, token("hello"))
			return nil, nil
		})
		var once sync.Once
		store := slowStart{checkpoint.NewMemory(), func() (first bool) {
			once.Do(func() { first = true })
			return first
		}}
		r := must(runner.Start(store, []*graph.Graph{g}))
		defer func() { check(r.Shutdown(t.Context())) }()
		time.AfterFunc(time.Second, func() { must(r.Submit(t.Context(), "t", runner.Request{})) })

		var heard []token
		for e, err := range r.Follow(t.Context(), "t", 0) {
			check(err)
			if text, ok := runner.DataOf[token](e); ok {
				heard = append(heard, text)
			}
			if e.Kind == graph.RunEnd {
				break
			}
		}
		if !slices.Equal(heard, []token{"hello"}) {
			t.Errorf("heard %q", heard)
		}
	})
}
