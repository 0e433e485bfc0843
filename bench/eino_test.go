package bench

import (
	"context"
	"testing"
	"time"

	"github.com/cloudwego/eino/compose"
)

// eino passes a value along each edge, which is faster than its shared state.
// It has two schedulers, and a row counts whichever does better.

type einoItems []string

func init() {
	compose.RegisterValuesMergeFunc(func(parts []einoItems) (einoItems, error) {
		all := make(einoItems, 0, len(parts))
		for _, part := range parts {
			all = append(all, part...)
		}
		return all, nil
	})
}

func einoPlusOne(_ context.Context, n int) (int, error) { return n + 1, nil }

func bothSchedulers(steps int, with func(compose.GraphCompileOption) setup) []setup {
	return []setup{with(compose.WithMaxRunSteps(steps + 10)), with(compose.WithNodeTriggerMode(compose.AllPredecessor))}
}

func buildEinoChain(nodes []string, nap time.Duration, scheduler compose.GraphCompileOption) compose.Runnable[int, int] {
	g, last := compose.NewGraph[int, int](), compose.START
	for i, node := range nodes {
		body := einoPlusOne
		if i == 1 && nap > 0 {
			body = func(_ context.Context, n int) (int, error) { time.Sleep(nap); return n + 1, nil }
		}
		check(g.AddLambdaNode(node, compose.InvokableLambda(body)))
		check(g.AddEdge(last, node))
		last = node
	}
	check(g.AddEdge(last, compose.END))
	return must(g.Compile(ctx, scheduler))
}

func einoChain(n int) []setup {
	return bothSchedulers(n, func(scheduler compose.GraphCompileOption) setup {
		return func(testing.TB) func() {
			r := buildEinoChain(names(n), 0, scheduler)
			return func() { expect(must(r.Invoke(ctx, 0)), n) }
		}
	})
}

func einoCompile(n int) []setup {
	return bothSchedulers(n, func(scheduler compose.GraphCompileOption) setup {
		return func(testing.TB) func() {
			nodes := names(n)
			return func() { buildEinoChain(nodes, 0, scheduler) }
		}
	})
}

func einoMany(testing.TB) func() {
	r := buildEinoChain(names(3), nap, compose.WithMaxRunSteps(10))
	return func() { atOnce(func() { expect(must(r.Invoke(ctx, 0)), 3) }) }
}

func einoLoop(n int) []setup {
	return []setup{func(testing.TB) func() {
		g := compose.NewGraph[int, int]()
		check(g.AddLambdaNode("again", compose.InvokableLambda(einoPlusOne)))
		check(g.AddEdge(compose.START, "again"))
		check(g.AddBranch("again", compose.NewGraphBranch(func(_ context.Context, done int) (string, error) {
			if done == n {
				return compose.END, nil
			}
			return "again", nil
		}, map[string]bool{"again": true, compose.END: true})))
		r := must(g.Compile(ctx, compose.WithMaxRunSteps(n+10)))
		return func() { expect(must(r.Invoke(ctx, 0)), n) }
	}}
}

func einoFanOut(n int) []setup {
	return bothSchedulers(3, func(scheduler compose.GraphCompileOption) setup {
		return func(testing.TB) func() {
			g := compose.NewGraph[int, int]()
			check(g.AddLambdaNode("split", compose.InvokableLambda(einoPlusOne)))
			check(g.AddLambdaNode("gather", compose.InvokableLambda(func(_ context.Context, all einoItems) (int, error) { return len(all), nil })))
			for _, node := range names(n) {
				check(g.AddLambdaNode(node, compose.InvokableLambda(func(context.Context, int) (einoItems, error) { return einoItems{node}, nil })))
				check(g.AddEdge("split", node))
				check(g.AddEdge(node, "gather"))
			}
			check(g.AddEdge(compose.START, "split"))
			check(g.AddEdge("gather", compose.END))
			r := must(g.Compile(ctx, scheduler))
			return func() { expect(must(r.Invoke(ctx, 0)), n) }
		}
	})
}

type einoStore map[string][]byte

func (s einoStore) Get(_ context.Context, id string) ([]byte, bool, error) {
	data, ok := s[id]
	return data, ok, nil
}

func (s einoStore) Set(_ context.Context, id string, data []byte) error {
	s[id] = data
	return nil
}

func einoPause(testing.TB) func() {
	store, g := einoStore{}, compose.NewGraph[int, int]()
	check(g.AddLambdaNode("ask", compose.InvokableLambda(func(ctx context.Context, _ int) (int, error) {
		if _, answered, answer := compose.GetResumeContext[int](ctx); answered {
			return answer, nil
		}
		return 0, compose.Interrupt(ctx, "how many?")
	})))
	check(g.AddEdge(compose.START, "ask"))
	check(g.AddEdge("ask", compose.END))
	r := must(g.Compile(ctx, compose.WithCheckPointStore(store)))
	return func() {
		clear(store)
		_, err := r.Invoke(ctx, 0, compose.WithCheckPointID("thread"))
		paused, _ := compose.ExtractInterruptInfo(err)
		resume := compose.ResumeWithData(ctx, paused.InterruptContexts[0].ID, 7)
		expect(must(r.Invoke(resume, 0, compose.WithCheckPointID("thread"))), 7)
	}
}
