package graph_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

func ExampleGraph_Stream() {
	talk := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		graph.Emit(ctx, "halfway")
		return visit(ctx, s)
	}
	g, ctx := must(only(talk).Compile()), context.Background()
	for event, err := range g.Stream(ctx, nil) {
		switch event.Kind {
		case graph.Custom:
			fmt.Println(event.Node, "says", event.Data)
		case graph.TaskEnd:
			fmt.Println(event.Node, "wrote", event.Update)
		case graph.RunEnd:
			fmt.Println("result:", event.Values, err)
		}
	}
	// Output:
	// work says halfway
	// work wrote [visited=["work"]]
	// result: {visited=["work"]} <nil>
}

func ExampleWithObserver() {
	g := must(uneven().Compile(graph.WithObserver(func(_ context.Context, e graph.Event) {
		if e.Kind == graph.StepStart {
			fmt.Println(e.Step, e.Nodes)
		}
	})))
	must(g.Invoke(context.Background(), nil))
	// Output:
	// 1 [short long1]
	// 2 [long2]
	// 3 [merge]
}

func ExampleWithTrace() {
	noTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	log := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: noTime}))
	must(must(only(visit).Compile(graph.WithTrace(log))).Invoke(context.Background(), nil))
	// Output:
	// level=DEBUG msg=step step=1 tasks=[work]
	// level=DEBUG msg="task finished" step=1 node=work writes="[visited=[\"work\"]]"
	// level=INFO msg="run done" step=1
}

func ExampleWithMiddleware() {
	logged := graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
		task, _ := graph.Current(ctx)
		update, err := next(ctx, s)
		fmt.Println(task.Node, "returned", update, err)
		return update, err
	})
	must(must(only(visit).Compile(logged)).Invoke(context.Background(), nil))
	// Output: work returned [visited=["work"]] <nil>
}

func ExampleWithRunMiddleware() {
	bracket := graph.WithRunMiddleware(func(ctx context.Context, next func(context.Context) error) error {
		run, _ := graph.Current(ctx)
		fmt.Println("begin", run.Graph)
		defer fmt.Println("end", run.Graph)
		return next(ctx)
	})
	must(must(uneven().Compile(graph.WithName("orders"), bracket)).Invoke(context.Background(), nil))
	// Output:
	// begin orders
	// end orders
}

func ExampleSettings() {
	type Region string
	show := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		for path, region := range graph.Settings[Region](ctx) {
			fmt.Println(path, region)
		}
		return nil, nil
	}
	g := must(only(show, graph.Setting(Region("north"))).Compile(graph.WithSetting(Region("anywhere"))))
	must(g.Invoke(context.Background(), nil))
	// Output:
	// [] anywhere
	// [work] north
}

func ExampleLock() {
	balance := 0
	deposit := func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		unlock, err := graph.Lock(ctx, "account")
		if err != nil {
			return nil, err
		}
		defer unlock()
		balance++
		return nil, nil
	}
	g := must(graph.New().AddNode("a", deposit).AddNode("b", deposit).
		AddEdge(graph.Start, "a").AddEdge(graph.Start, "b").AddJoin([]string{"a", "b"}, graph.End).
		Compile())
	must(g.Invoke(context.Background(), nil))
	fmt.Println(balance)
	// Output: 2
}
