package otel_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func fails(err error) graph.NodeFunc { return does(func(context.Context) error { return err }) }

func blocks(ctx context.Context, _ state.Snapshot) (state.Update, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func calls(do func(context.Context) error) graph.NodeFunc {
	return does(func(ctx context.Context) error {
		_, err := hitl.Gate[int]{
			Policy: func(hitl.Call) hitl.Permission { return hitl.Allow },
			Do:     func(ctx context.Context, _ hitl.Call) (int, error) { return 0, do(ctx) },
		}.Run(ctx, "batch", hitl.Call{Name: "tool"})
		return err
	})
}

func generates(model agent.ModelFunc) graph.NodeFunc {
	return does(func(ctx context.Context) error {
		_, err := agent.Agent{Model: model}.Run(ctx, "ask", state.NewSnapshot(), []agent.Message{agent.UserMessage("Hello.")})
		return err
	})
}

func TestOutcomes(t *testing.T) {
	bothFail := func(kind string) string {
		return fmt.Sprintf("\ninvoke_workflow g failed !%[1]s\n  node a failed !%[1]s\n", kind)
	}
	for name, c := range map[string]struct {
		graph *graph.Builder
		want  string
	}{
		"plain error":               {single(fails(errBoom)), bothFail("_OTHER")},
		"typed error":               {single(fails(graph.Permanent(errors.Join(errBoom, &fs.PathError{Err: errBoom})))), bothFail("fs.PathError")},
		"panic":                     {single(does(func(context.Context) error { panic("boom") })), bothFail("panic")},
		"timeout":                   {single(blocks, graph.Timeout(time.Second)), bothFail("timeout")},
		"a cancellation of its own": {single(fails(context.Canceled), graph.Timeout(time.Second)), bothFail("_OTHER")},
		"router": {
			graph.New().AddNode("a", idle).AddEdge(graph.Start, "a").AddConditionalEdges("a", func(state.Snapshot) string { panic("boom") }, graph.End),
			bothFail("panic"),
		},
		"swallowed pause": {single(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			_, _ = asks(ctx, s)
			return nil, nil
		}), "\ninvoke_workflow g paused\n  node a paused\n"},
		"retry":       {single(fails(errBoom), graph.Retry(graph.RetryPolicy{Attempts: 2})), bothFail("_OTHER") + "  node a failed !_OTHER\n"},
		"error route": {single(fails(errBoom), graph.OnError(graph.End, nil)), "\ninvoke_workflow g\n  node a failed !_OTHER\n"},
		"cancelled sibling": {single(does(func(context.Context) error {
			time.Sleep(time.Second)
			return errBoom
		})).AddNode("b", blocks).AddEdge(graph.Start, "b").AddEdge("b", graph.End), bothFail("_OTHER") + "  node b stopped\n"},
		"tool error": {single(calls(func(context.Context) error { return errBoom })), "\ninvoke_workflow g\n  node a\n    execute_tool tool failed !_OTHER\n"},
		"tool panic": {single(calls(func(context.Context) error { panic("boom") })), bothFail("panic") + "    execute_tool tool failed !panic\n"},
		"tool that asks": {single(calls(func(ctx context.Context) error {
			_, err := confirm.Ask(ctx, 1)
			return err
		})), "\ninvoke_workflow g paused\n  node a paused\n    execute_tool tool paused\n"},
		"model panic": {single(generates(func(context.Context, agent.Request) (agent.Reply, error) { panic("boom") })), bothFail("panic") + "    invoke_agent a failed !panic\n      chat failed !panic\n"},
		"truncated reply": {single(generates(func(context.Context, agent.Request) (agent.Reply, error) {
			return agent.Reply{Model: "m", Stop: agent.StopTruncated}, nil
		})), bothFail("truncated") + "    invoke_agent a failed !truncated\n      chat m\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBackend(t)
				_, _ = compile(t, c.graph, b.option()).Thread("t").Invoke(t.Context(), nil)
				b.wantTree(c.want)
			})
		})
	}
}

func TestCancellationAndStopAreNotErrors(t *testing.T) {
	b := newBackend(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, _ = compile(t, single(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		cancel()
		return blocks(ctx, s)
	}), b.option()).Thread("t").Invoke(ctx, nil)
	b.wantTree("\ninvoke_workflow g stopped\n  node a stopped\n")

	b, stop := newBackend(t), make(chan struct{})
	sub := subgraph(t, graph.New().AddNode("a", does(func(context.Context) error { close(stop); return nil })).AddNode("b", idle).
		AddEdge(graph.Start, "a").AddEdge("a", "b").AddEdge("b", graph.End))
	_, _ = compile(t, around(sub), b.option(), graph.WithStop(stop)).Invoke(t.Context(), nil)
	b.wantTree("\ninvoke_workflow g stopped\n  node sub stopped\n    node a\n")
}

// A watchedStore counts what is written to it, and can be made to fail.
type watchedStore struct {
	checkpoint.Store
	ops    atomic.Int64
	broken atomic.Bool
}

func (s *watchedStore) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if s.broken.Load() {
		return checkpoint.ErrLeaseLost
	}
	s.ops.Add(int64(len(batch.Ops)))
	return s.Store.Commit(ctx, lease, batch)
}

func TestStoreFailureIsAnErrorAndEndsEverySpan(t *testing.T) {
	for name, body := range map[string]graph.NodeFunc{"at a step": idle, "at a pause": asks} {
		t.Run(name, func(t *testing.T) {
			b, store := newBackend(t), &watchedStore{Store: checkpoint.NewMemory()}
			_, _ = compile(t, single(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				store.broken.Store(true)
				return body(ctx, s)
			}), b.option(), graph.WithCheckpointer(store)).Thread("t").Invoke(t.Context(), nil)
			b.wantTree("\ninvoke_workflow g failed !lease_lost\n  node a failed !lease_lost\n")
		})
	}
}

func TestLeavingAStreamEndsEverySpan(t *testing.T) {
	b := newBackend(t)
	for e := range compile(t, single(blocks), b.option()).Stream(t.Context(), nil) {
		if e.Kind == graph.TaskStart {
			break
		}
	}
	b.wantTree("\ninvoke_workflow g stopped\n  node a stopped\n")
}

func TestOuterMiddlewareThatCallsANodeTwice(t *testing.T) {
	b := newBackend(t)
	twice := graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
		_, _ = next(ctx, s)
		return next(ctx, s)
	})
	_, err := compile(t, single(idle), twice, b.option()).Invoke(t.Context(), nil)
	expect.NoError(t, err)
	b.wantTree("\ninvoke_workflow g\n  node a\n  node a\n")
}
