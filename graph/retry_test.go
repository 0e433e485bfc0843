package graph_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

type statusError int

func (e statusError) Error() string   { return fmt.Sprint("status ", int(e)) }
func (e statusError) Retryable() bool { return e == 429 || e >= 500 }

func TestRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		filtered := errors.New("filtered")
		policy := graph.Retry(graph.RetryPolicy{If: func(err error) bool { return !errors.Is(err, filtered) }})
		for cause, want := range map[error]int{
			statusError(400): 1, statusError(429): 3, statusError(503): 3, errBoom: 3, context.DeadlineExceeded: 3,
			graph.Permanent(errBoom): 1, filtered: 1,
		} {
			calls, counting := newTally()
			body := acts(func(context.Context) error { return fmt.Errorf("call: %w", cause) })
			out := ran(compile(t, sketch("^ a $", parts{"a": does(body, policy)}), counting).Invoke(t.Context(), nil)).failed(t, cause)
			wantPath(t, out, "")
			equal(t, calls.calls["a"], want)
		}
		ran(compile(t, sketch("^ a $", parts{"a": does(failsFirst(2, says("kept")), policy)})).Invoke(t.Context(), nil)).done(t, "kept")

		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		g := compile(t, sketch("^ a $", parts{"a": does(fails, graph.Retry(graph.RetryPolicy{Delay: time.Hour}))}))
		ran(g.Invoke(ctx, nil)).failed(t, context.DeadlineExceeded)
		equal(t, time.Since(began), time.Second)
	})
}

func TestErrorRouteTakesAValueThatCannotBeStored(t *testing.T) {
	anything := state.Value[any]("anything")
	bad := anything.Write(make(chan int))
	inner := compile(t, sketch("^ a $", parts{"a": does(returns(bad))}, anything))
	for name, node := range map[string]part{
		"write": does(returns(bad)),
		"Send":  does(returns(graph.Send("z", bad)), graph.Targets("z")),
		"draft": does(acts(func(ctx context.Context) error {
			return graph.Draft(ctx, "k", graph.Progress{Writes: state.Update{bad}})
		})),
		"subgraph": nests(inner),
		"call":     does(invokes(inner)),
	} {
		t.Run(name, func(t *testing.T) {
			node.options = append(node.options, graph.OnError("z", func(_ state.Snapshot, err error) state.Update {
				return mark(graph.OutcomeOf(err).Code)
			}))
			th := newThread(t, sketch("^ n $, ^ o $, z $", parts{"n": node}, anything))
			ran(th.Invoke(t.Context(), nil)).done(t, "unstorable o z")
		})
	}
}
