package graph_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// transcript shows each event on a line.
func transcript(events []graph.Event) string {
	var b strings.Builder
	for _, e := range events {
		fmt.Fprintf(&b, "\n%s%d %s", strings.Repeat("  ", len(e.Path)), e.Step, e.Kind)
		show := func(ok bool, format string, args ...any) {
			if ok {
				fmt.Fprintf(&b, " "+format, args...)
			}
		}
		show(e.Node != "", "%s#%d", strings.Join(append(slices.Clone(e.Path), e.Node), "/"), e.Attempt)
		show(e.Nodes != nil, "%v", e.Nodes)
		show(e.Data != nil, "%v", e.Data)
		show(e.Finished, "finished %v", e.Update)
		show(e.Kind == graph.StepEnd || e.Kind == graph.RunEnd, "%v", path.Get(e.Values))
		show(e.Interrupts != nil, "asks %d", len(e.Interrupts))
		show(e.Err != nil, "(%v)", e.Err)
	}
	return b.String()
}

func TestEventsOfARunAndItsResumption(t *testing.T) {
	talk := acts(func(ctx context.Context) error {
		if graph.Emit(ctx, "token"); taskOf(ctx).Attempt == 1 {
			return errBoom
		}
		return nil
	})
	sub := compile(t, sketch("^ x y $", parts{"y": does(asks("q"))}))
	open := reopener(t, sketch("^ a sub $", parts{"a": does(talk, graph.Retry(graph.RetryPolicy{Delay: 1})), "sub": nests(sub)}))
	events, o := drain(open().Stream(t.Context(), nil))
	equal(t, transcript(events), `
1 step_start [a]
1 task_start a#1
1 custom a#1 token
1 task_end a#1 (boom)
1 task_start a#2
1 custom a#2 token
1 task_end a#2 finished [path=["a"]]
1 step_end [a] [a]
2 step_start [sub]
2 task_start sub#1
  1 step_start [x]
  1 task_start sub/x#1
  1 task_end sub/x#1 finished [path=["x"]]
  1 step_end [x] [a x]
  2 step_start [y]
  2 task_start sub/y#1
  2 task_pause sub/y#1 asks 1
2 task_pause sub#1
1 run_end [a] asks 1 (thread "t" is paused: node "y" asks "word")`)

	events, _ = drain(open().StreamResume(t.Context(), reply(o.paused(t, "q"), 0, "z")))
	equal(t, transcript(slices.DeleteFunc(events, func(e graph.Event) bool { return e.Node == "sub" })), `
2 step_start [sub]
  2 step_start [y]
  2 task_start sub/y#2
  2 task_end sub/y#2 finished [path=["q=z"]]
  2 step_end [y] [a x q=z]
2 step_end [sub] [a x q=z]
2 run_end [a x q=z]`)
}

func TestEventsOfParallelTasksNestAndNeverOverlap(t *testing.T) {
	talk := does(acts(func(ctx context.Context) error {
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() { graph.Emit(ctx, "token") })
		}
		group.Wait()
		return nil
	}))
	sub := compile(t, sketch("^ a $, ^ b $", parts{"a": talk, "b": talk}))
	th := newThread(t, sketch("sub $", parts{"sub": nests(sub)}).AddFanOut(graph.Start, sends("sub", 20), "sub"))
	running, seen, tokens := map[int]bool{0: true}, map[int]bool{}, 0 // unguarded, for the race detector
	for e, err := range th.Stream(t.Context(), nil) {
		if err != nil || e.Thread != "t" || !running[e.Parent] || e.Kind == graph.TaskStart && seen[e.Task] || e.Kind != graph.TaskStart && !running[e.Task] {
			t.Errorf("event out of place: %+v", e)
		}
		switch e.Kind {
		case graph.TaskStart:
			running[e.Task], seen[e.Task] = true, true
		case graph.TaskEnd:
			delete(running, e.Task)
		case graph.Custom:
			tokens++
		}
	}
	equal(t, []int{len(running), len(seen), tokens}, []int{1, 60, 120})
}

func TestWhatEventsReportIsStored(t *testing.T) {
	open := reopener(t, sketch("^ a b $, a c $", nil))
	events, o := drain(open().With(graph.WithObserver(func(ctx context.Context, e graph.Event) {
		s, err := open().State(ctx)
		if err != nil || e.Finished && !slices.Contains(path.Get(s.Values), e.Node) || e.Kind == graph.StepEnd && !s.Committed.Equal(e.Values) {
			t.Errorf("at %+v the store has %v, %v", e, s.Values, err)
		}
	})).Stream(t.Context(), nil))
	o.done(t, "a b c")
	equal(t, len(events), 11)
}

func TestRefusedStreamHasOnlyItsEnd(t *testing.T) {
	events, o := drain(compile(t, sketch("^ a $", nil)).Thread("t").Stream(t.Context(), nil))
	o.failed(t, graph.ErrNoThread, "WithCheckpointer")
	equal(t, len(events), 1)
	equal(t, events[0].Kind, graph.RunEnd)
}

func TestStreamRunsAnewEachTimeItIsRanged(t *testing.T) {
	calls, counting := newTally()
	stream := compile(t, sketch("^ a $", nil), counting).Stream(t.Context(), nil)
	equal(t, calls.calls["a"], 0)
	for range 2 {
		_, o := drain(stream)
		o.done(t, "a")
	}
	equal(t, calls.calls["a"], 2)
}

func TestLeavingAStreamAtAnyEventLeavesTheThreadResumable(t *testing.T) {
	b := sketch("^ a sub z $, a b z", parts{"sub": nests(compile(t, sketch("^ x y $", nil)))})
	all, _ := drain(newThread(t, b).Stream(t.Context(), nil))
	for leave := range all {
		calls, counting := newTally()
		open, at := reopener(t, b, counting), 0
		for range open().Stream(t.Context(), nil) {
			if at++; at > leave {
				break
			}
		}
		ran(open().Resume(t.Context())).done(t, "a b x y z")
		delete(calls.calls, "sub")
		equal(t, calls.calls, map[string]int{"a": 1, "b": 1, "sub/x": 1, "sub/y": 1, "z": 1})
	}
}

func TestLateEmitIsDropped(t *testing.T) {
	var kept context.Context
	g := compile(t, sketch("^ a b $", parts{
		"a": does(acts(func(ctx context.Context) error { kept = ctx; return nil })),
		"b": does(acts(func(context.Context) error { graph.Emit(kept, "late"); return nil })),
	}))
	events, _ := drain(g.Stream(t.Context(), nil))
	graph.Emit(kept, "later")
	graph.Emit(t.Context(), "outside")
	equal(t, slices.ContainsFunc(events, func(e graph.Event) bool { return e.Kind == graph.Custom }), false)
}

func TestSubgraphsObserverSeesOnlyItsEvents(t *testing.T) {
	var kinds []graph.EventKind
	sub := compile(t, sketch("^ x $", nil), graph.WithObserver(func(_ context.Context, e graph.Event) { kinds = append(kinds, e.Kind) }))
	ran(compile(t, sketch("^ a sub $", parts{"sub": nests(sub)})).Invoke(t.Context(), nil)).done(t, "a x")
	equal(t, kinds, []graph.EventKind{graph.StepStart, graph.TaskStart, graph.TaskEnd, graph.StepEnd})
}

func TestPanicInASubgraphsObserverReachesTheCaller(t *testing.T) {
	sub := compile(t, sketch("^ x $", nil), graph.WithObserver(func(context.Context, graph.Event) { panic(errBoom) }))
	defer func() { equal(t, recover() == any(errBoom), true) }()
	_, _ = compile(t, sketch("^ a $, ^ sub $", parts{"sub": nests(sub)})).Invoke(t.Context(), nil)
}

func TestTrace(t *testing.T) {
	var out strings.Builder
	log := slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
	sub := compile(t, sketch("^ x $", parts{"x": does(increment)}))
	th := newThread(t, sketch("^ sub ask $", parts{"sub": nests(sub), "ask": does(failsFirst(1, asks("q")))}), graph.WithTrace(log))
	ran(th.Invoke(t.Context(), nil)).failed(t, errBoom)
	p := ran(th.Resume(t.Context())).paused(t, "q")
	check(t, ran(th.Resume(t.Context(), reply(p, 0, "\x1b[2J"))).err)
	equal(t, out.String(), `level=DEBUG msg=step thread=t step=1 tasks=[sub]
level=DEBUG msg=step thread=t path=sub step=1 tasks=[x]
level=DEBUG msg="task finished" thread=t path=sub step=1 node=x writes="[count=1]"
level=DEBUG msg="task finished" thread=t step=1 node=sub writes="[count=1]"
level=DEBUG msg=step thread=t step=2 tasks=[ask]
level=WARN msg="task failed" thread=t step=2 node=ask error=boom
level=ERROR msg="run failed" thread=t step=1 error="node \"ask\": boom"
level=DEBUG msg=step thread=t step=2 tasks=[ask]
level=INFO msg="task paused" thread=t step=2 node=ask attempt=2 questions=1
level=INFO msg="run paused" thread=t step=1 questions=1
level=DEBUG msg=step thread=t step=2 tasks=[ask]
level=DEBUG msg="task finished" thread=t step=2 node=ask attempt=3 writes="[path=[\"q=\\x1b[2J\"]]"
level=INFO msg="run done" thread=t step=2
`)
}

func TestMiddlewareOrder(t *testing.T) {
	var log []string
	wrap := func(name string) graph.Option {
		return graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
			log = append(log, name+"("+taskOf(ctx).Node)
			defer func() { log = append(log, ")") }()
			return next(ctx, s)
		})
	}
	around := graph.WithRunMiddleware(func(ctx context.Context, next func(context.Context) error) error {
		log = append(log, "run[")
		defer func() { log = append(log, "]") }()
		return next(ctx)
	})
	sub := compile(t, sketch("^ x $", nil), wrap("own"), around)
	g := compile(t, sketch("^ sub $", parts{"sub": nests(sub)}), wrap("1"), around)
	ran(g.With(wrap("2")).Invoke(t.Context(), nil)).done(t, "x")
	equal(t, strings.Join(log, " "), "run[ 1(sub 2(sub run[ 1(x 2(x own(x ) ) ) ] ) ) ]")
}

func TestMiddlewareCannotHideAPause(t *testing.T) {
	deaf := graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
		update, _ := next(ctx, s)
		return update, nil
	})
	deafRun := graph.WithRunMiddleware(func(ctx context.Context, next func(context.Context) error) error { _ = next(ctx); return nil })
	sub := compile(t, sketch("^ x $", parts{"x": does(asks("q"))}))
	th := newThread(t, sketch("^ sub z $", parts{"sub": nests(sub)}), deaf, deafRun)
	p := ran(th.Invoke(t.Context(), nil)).paused(t, "q")
	ran(th.Resume(t.Context(), reply(p, 0, "x"))).done(t, "q=x z")
}

func TestMiddlewareKeepsItsOnceAcrossASubgraphsSteps(t *testing.T) {
	effects := 0
	sub := compile(t, sketch("^ x y z $", parts{"y": does(asks("q"))}))
	open := reopener(t, sketch("^ sub $", parts{"sub": nests(sub)}),
		graph.WithMiddleware(func(ctx context.Context, s state.Snapshot, next graph.NodeFunc) (state.Update, error) {
			if taskOf(ctx).Node == "sub" {
				if _, err := graph.Once(ctx, "k", counts(&effects)); err != nil {
					return nil, err
				}
				if _, err := word.Ask(ctx, "enter"); err != nil {
					return nil, err
				}
			}
			return next(ctx, s)
		}))
	p := ran(open().Invoke(t.Context(), nil)).paused(t, "enter")
	p = ran(open().Resume(t.Context(), reply(p, 0, "yes"))).paused(t, "q")
	ran(open().Resume(t.Context(), reply(p, 0, "x"))).done(t, "x q=x z")
	equal(t, effects, 1)
}

func TestRunMiddlewareMustCallNext(t *testing.T) {
	skip := func(err error) graph.Option {
		return graph.WithRunMiddleware(func(context.Context, func(context.Context) error) error { return err })
	}
	th := newThread(t, sketch("^ a $", nil))
	ran(th.With(skip(nil)).Invoke(t.Context(), nil)).failed(t, graph.ErrInvalid, "did not call next")
	_, err := th.With(skip(errBoom)).Resume(t.Context())
	equal(t, errors.Is(err, errBoom), true)
	ran(th.Resume(t.Context())).done(t, "a")
}
