package graph_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func showHistory(t *testing.T, th *graph.Thread) string {
	t.Helper()
	var b strings.Builder
	for _, c := range historyOf(t, th) {
		fmt.Fprintf(&b, "\n%d<%d run %d %s %d %v>%v", c.ID, c.Parent, c.Run, c.Kind, c.Step, c.Ran, c.Next)
		for _, change := range c.Changes {
			fmt.Fprintf(&b, " %s %s %s", change.Op, change.Channel, change.Value)
		}
	}
	return b.String()
}

func TestHistory(t *testing.T) {
	ctx, open := t.Context(), reopener(t, sketch("^ a b $", nil))
	ran(open().Invoke(ctx, mark("in"))).done(t, "in a b")
	check(t, open().Fork(ctx, 2))
	check(t, open().Edit(ctx, state.Update{count.Write(5)}))
	check(t, open().Update(ctx, "b", mark("B")))
	ran(open().Invoke(ctx, nil)).done(t, "in a B a b")
	equal(t, showHistory(t, open()), `
1<0 run 1 input 0 []>[a] set path ["in"]
2<1 run 1 step 1 [a]>[b] append path ["a"]
3<2 run 1 step 2 [b]>[] append path ["b"]
4<2 run 1 fork 1 []>[b]
5<4 run 1 edit 1 []>[b] set count 5
6<5 run 1 update 2 [b]>[] append path ["B"]
7<6 run 7 input 0 []>[a]
8<7 run 7 step 1 [a]>[b] append path ["a"]
9<8 run 7 step 2 [b]>[] append path ["b"]`)
	for id, want := range map[int64]string{1: "in", 3: "in a b", 4: "in a", 6: "in a B", 0: "in a B a b"} {
		ran(open().StateAt(ctx, id)).done(t, want)
	}
	values, err := open().Values(ctx, 5)
	check(t, err)
	equal(t, values, map[string]json.RawMessage{"count": []byte(`5`), "path": []byte(`["in","a"]`)})
	ran(open().StateAt(ctx, 10)).failed(t, checkpoint.ErrNotFound)
	for c, err := range open().History(ctx, 4) {
		check(t, err)
		equal(t, c.ID, 3)
		break
	}
}

func TestThreadThatNeverHadInput(t *testing.T) {
	ctx, th := t.Context(), newThread(t, sketch("^ a $", nil))
	for range 2 {
		for _, err := range []error{
			errorOf(th.Resume(ctx)), errorOf(th.State(ctx)), errorOf(th.Summary(ctx)), errorOf(th.Values(ctx, 0)),
			th.Update(ctx, "a", nil), th.Edit(ctx, nil), th.Fork(ctx, 1), th.Answer(ctx),
		} {
			wantError(t, err, checkpoint.ErrNotFound, `thread "t"`)
		}
		ran(th.Invoke(ctx, state.Update{stray.Write(1)})).failed(t, state.ErrUnknownChannel) // refused input does not count
	}
	ran(th.Invoke(ctx, nil)).done(t, "a")
}

func TestThreadIDs(t *testing.T) {
	g := compile(t, sketch("^ a $", nil), graph.WithCheckpointer(checkpoint.NewMemory()))
	for _, id := range []string{"", "a\x00", "\xff", strings.Repeat("x", checkpoint.MaxThreadID+1)} {
		ran(g.Thread(id).Invoke(t.Context(), nil)).failed(t, graph.ErrInvalid, "ID")
	}
	for _, id := range []string{"a", "a/b", "語 ' \n", strings.Repeat("x", checkpoint.MaxThreadID)} {
		ran(g.Thread(id).Invoke(t.Context(), nil)).done(t, "a")
	}
}

func TestRunningThreadIsBusyButReadable(t *testing.T) {
	var th *graph.Thread
	th = newThread(t, sketch("^ a b $", parts{"b": does(acts(func(ctx context.Context) error {
		for _, err := range []error{errorOf(th.Invoke(ctx, nil)), errorOf(th.Resume(ctx)), th.Edit(ctx, nil), th.Fork(ctx, 1), th.Delete(ctx)} {
			wantError(t, err, checkpoint.ErrBusy)
		}
		s := stateOf(t, th)
		equal(t, []any{s.Status, s.Next, path.Get(s.Values)}, []any{checkpoint.Running, []string{"b"}, []string{"a"}})
		return nil
	}))}))
	ran(th.Invoke(t.Context(), nil)).done(t, "a b")
}

func TestThreadDoesNotShareMemoryWithItsInput(t *testing.T) {
	list := state.Value[[]string]("list")
	th := newThread(t, sketch("^ a $", nil, list))
	given := []string{"kept"}
	ran(th.Invoke(t.Context(), state.Update{list.Write(given)})).done(t, "a")
	given[0] = "changed"
	equal(t, list.Get(ran(th.Resume(t.Context())).done(t, "a")), []string{"kept"})
}

func TestTwoGraphsTakeTurnsOnAThread(t *testing.T) {
	open := reopener(t, sketch("^ a $", parts{"a": does(increment)}))
	threads := []*graph.Thread{open(), open()}
	for turn, which := range []int{0, 0, 1, 0, 1, 1} {
		equal(t, count.Get(ran(threads[which].Invoke(t.Context(), nil)).done(t, "")), turn+1)
	}
	check(t, threads[0].Delete(t.Context()))
	equal(t, count.Get(ran(threads[1].Invoke(t.Context(), nil)).done(t, "")), 1)
}

func TestUpdateRoutesAgain(t *testing.T) {
	ctx := t.Context()
	open := reopener(t, sketch("^ a, high $, low $", nil).AddConditionalEdges("a", func(s state.Snapshot) string {
		return []string{"low", "high"}[count.Get(s)]
	}, "low", "high"), graph.WithPauseAfter("a"))
	ran(open().Invoke(ctx, nil)).paused(t)
	check(t, open().Edit(ctx, state.Update{count.Write(1)}))
	equal(t, stateOf(t, open()).Next, []string{"low"})
	check(t, open().Update(ctx, "a", nil))
	equal(t, stateOf(t, open()).Next, []string{"high"})
	ran(open().Resume(ctx)).done(t, "a high")
}

func TestRoutingAgainKeepsWhatOthersTriggered(t *testing.T) {
	ctx := t.Context()
	open := reopener(t, sketch("^ a j $, ^ b c, other $", nil).AddConditionalEdges("c", func(s state.Snapshot) string {
		return []string{"j", "other"}[count.Get(s)]
	}, "j", "other"), graph.WithPauseAfter("c"))
	ran(open().Invoke(ctx, nil)).paused(t)
	check(t, open().Update(ctx, "c", state.Update{count.Write(1)}))
	ran(open().Resume(ctx)).done(t, "a b c j other")
}

func TestRefusedChangesLeaveTheThreadAsItWas(t *testing.T) {
	ctx := t.Context()
	dynamic := state.Value[any]("dynamic")
	b := sketch("^ first, first ask last $, first writer $, many $", parts{"ask": does(asks("q")), "writer": does(increment), "many": does(asks("m"))}, dynamic).
		AddFanOut("first", sends("many", 2), "many")
	th := newThread(t, b)
	p := ran(th.Invoke(ctx, nil)).paused(t, "q", "m", "m")
	update := func(as string, writes ...state.Write) func() error {
		return func() error { return th.Update(ctx, as, writes) }
	}
	refused(t, th, graph.ErrUnknownNode, update("lsat"), `did you mean "last"?`)
	refused(t, th, graph.ErrInvalid, update("last"), "would drop")
	refused(t, th, graph.ErrInvalid, update("writer"), "would drop")
	refused(t, th, graph.ErrInvalid, update("first"), "has finished since")
	refused(t, th, graph.ErrInvalid, update("many"), "2 unfinished tasks")
	refused(t, th, state.ErrUnknownChannel, update("ask", stray.Write(1)))
	refused(t, th, graph.ErrUnstorable, update("ask", dynamic.Write(errBoom)))
	refused(t, th, graph.ErrUnknownNode, update("ask", graph.Goto("last")))
	refused(t, th, state.ErrUnknownChannel, func() error { return th.Edit(ctx, state.Update{stray.Write(1)}) })
	refused(t, th, checkpoint.ErrNotFound, func() error { return th.Fork(ctx, 99) })
	refused(t, th, checkpoint.ErrNotFound, func() error { return th.Fork(ctx, -1) })
	refused(t, th, state.ErrUnknownChannel, func() error { return errorOf(th.With(graph.WithAbandon()).Invoke(ctx, state.Update{stray.Write(1)})) })

	ran(th.Resume(ctx, reply(p, 1, "1"), reply(p, 2, "2"))).paused(t, "q")
	refused(t, th, graph.ErrConflict, update("ask", count.Write(9)), `"ask", "writer"`)
	equal(t, count.Get(ran(th.Resume(ctx, reply(p, 0, "x"))).done(t, "first q=x m=1 m=2 last")), 1)
}

// The task's effect would happen a second time, under a new key.
func TestRoutingAgainDoesNotRepeatAOnce(t *testing.T) {
	effects := 0
	th := newThread(t, sketch("^ a pay $", parts{"pay": does(acts(func(ctx context.Context) error {
		if _, err := graph.Once(ctx, "reserve", counts(&effects)); err != nil {
			return err
		}
		return errorOf(word.Ask(ctx, "q"))
	}))}))
	ran(th.Invoke(t.Context(), nil)).paused(t, "q")
	refused(t, th, graph.ErrInvalid, func() error { return th.Update(t.Context(), "a", nil) }, "has finished since")
	equal(t, effects, 1)
}

func TestEditWakesWaitingTasksAtEveryDepth(t *testing.T) {
	ask := parts{"ask": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return asks(fmt.Sprint(count.Get(s)))(ctx, s)
	})}
	calls, counting := newTally()
	ctx := t.Context()
	open := reopener(t, sketch("^ ask $, ^ done $, ^ sub $", parts{"ask": ask["ask"], "sub": nests(compile(t, sketch("^ ask $", ask)))}), counting)
	old := ran(open().Invoke(ctx, nil)).paused(t, "0", "0")
	check(t, open().Edit(ctx, state.Update{count.Write(7)}))
	equal(t, stateOf(t, open()).Status, checkpoint.Paused)
	p := ran(open().Resume(ctx)).paused(t, "7", "7")
	ran(open().Resume(ctx, reply(old, 0, "x"))).failed(t, graph.ErrUnknownInterrupt)
	ran(open().Resume(ctx, reply(p, 0, "x"), reply(p, 1, "y"))).done(t, "7=x done 7=y")
	equal(t, calls.calls["done"], 1)
}

// State shows the edit and then the finished sibling's write; so must the result.
func TestEditComesBeforeTheWritesOfFinishedTasks(t *testing.T) {
	ctx, open := t.Context(), reopener(t, sketch("^ a $, ^ b $", parts{"b": does(asks("q"))}))
	p := ran(open().Invoke(ctx, nil)).paused(t, "q")
	check(t, open().Edit(ctx, mark("edit")))
	wantPath(t, stateOf(t, open()).Values, "edit a")
	ran(open().Resume(ctx, reply(p, 0, "x"))).done(t, "edit a q=x")
}

func TestBreakpoints(t *testing.T) {
	ctx := t.Context()
	t.Run("one pause for each boundary and visit", func(t *testing.T) {
		b := sketch("^ a b", parts{"b": does(increment)}).AddConditionalEdges("b", until(2, "a"), "a", graph.End)
		open := reopener(t, b, graph.WithPauseAfter("a"), graph.WithPauseBefore("b"))
		o := ran(open().Invoke(ctx, nil))
		for range 2 {
			equal(t, o.paused(t).Breakpoints, []graph.Breakpoint{{Node: "a", After: true}, {Node: "b"}})
			equal(t, o.err.Error(), `thread "t" is paused: after node "a"; before node "b"`)
			o = ran(open().Resume(ctx))
		}
		o.done(t, "a a")
	})
	t.Run("in a subgraph", func(t *testing.T) {
		sub := compile(t, sketch("^ x y $", nil), graph.WithPauseBefore("y"))
		open := reopener(t, sketch("^ a $, ^ sub $", parts{"sub": nests(sub)}))
		equal(t, ran(open().Invoke(ctx, nil)).paused(t).Breakpoints, []graph.Breakpoint{{Path: []string{"sub"}, Node: "y"}})
		ran(open().Resume(ctx)).done(t, "a x y")
	})
	t.Run("not again after a failure or a question", func(t *testing.T) {
		open := reopener(t, sketch("^ a $", parts{"a": does(failsFirst(1, asks("q")))}), graph.WithPauseBefore("a"))
		ran(open().Invoke(ctx, nil)).paused(t)
		ran(open().Resume(ctx)).failed(t, errBoom)
		p := ran(open().Resume(ctx)).paused(t, "q")
		ran(open().Resume(ctx, reply(p, 0, "x"))).done(t, "q=x")
	})
	t.Run("not skipped by the step limit", func(t *testing.T) {
		open := reopener(t, sketch("^ a b $", nil), graph.WithPauseBefore("b"), graph.WithStepLimit(1))
		ran(open().Invoke(ctx, nil)).failed(t, graph.ErrStepLimit)
		ran(open().Resume(ctx)).paused(t)
		ran(open().Resume(ctx)).done(t, "a b")
	})
	t.Run("with no thread", func(t *testing.T) {
		g := compile(t, sketch("^ a b $", nil), graph.WithPauseBefore("b"))
		wantPath(t, ran(g.Invoke(ctx, nil)).failed(t, graph.ErrNoThread, `"b"`, "g.Thread(id)"), "a")
		ran(g.With(graph.WithPauseBefore()).Invoke(ctx, nil)).done(t, "a b")
	})
}

func TestUnstorableWriteFailsByNameAndCanBeReplaced(t *testing.T) {
	dynamic := state.Value[any]("dynamic")
	sum := state.Reduced("sum", reducer.Func(func(_, _ any) any { return errBoom }))
	for name, writes := range map[string]state.Update{
		"dynamic": {dynamic.Write(errBoom)},
		"sum":     {sum.Write(1), sum.Write(2)},
	} {
		for _, chains := range []string{"^ a $", "^ a $, ^ b $"} {
			open := reopener(t, sketch(chains, parts{"a": does(returns(writes...))}, dynamic, sum))
			ran(open().Invoke(t.Context(), nil)).failed(t, graph.ErrUnstorable, `"a"`, `channel "`+name)
			check(t, open().Update(t.Context(), "a", nil))
			check(t, ran(open().Resume(t.Context())).err)
		}
	}
}

func TestUnstorableWriteInASubgraph(t *testing.T) {
	dynamic := state.Value[any]("dynamic")
	sub := compile(t, sketch("^ a $", parts{"a": does(func(_ context.Context, s state.Snapshot) (state.Update, error) {
		return append(mark("ok"), dynamic.Write([]any{errBoom, nil}[count.Get(s)])), nil
	})}, dynamic))
	open := reopener(t, sketch("^ sub $", parts{"sub": nests(sub)}))
	ran(open().Invoke(t.Context(), nil)).failed(t, graph.ErrUnstorable, `node "a" in "sub"`, `channel "dynamic"`)
	check(t, open().Edit(t.Context(), state.Update{count.Write(1)}))
	ran(open().Resume(t.Context())).done(t, "ok")
}

func TestLaterNodesSeeWhatAStoreWouldRestore(t *testing.T) {
	when, raw := state.Value[time.Time]("when"), state.Value[json.RawMessage]("raw")
	open := reopener(t, sketch("^ a $", parts{"a": does(returns(when.Write(time.Now()), raw.Write([]byte("[1, 2]"))))}, when, raw))
	equal(t, ran(open().Invoke(t.Context(), nil)).done(t, ""), stateOf(t, open()).Values)
}

func TestAbandonDropsQuestionsAndKeepsFinishedWrites(t *testing.T) {
	ctx, open := t.Context(), reopener(t, sketch("^ a $, ^ b $", parts{"b": does(asks("q"))}), graph.WithAbandon())
	old := ran(open().Invoke(ctx, nil)).paused(t, "q")
	p := ran(open().Invoke(ctx, mark("again"))).paused(t, "q")
	ran(open().Resume(ctx, reply(old, 0, "x"))).failed(t, graph.ErrUnknownInterrupt)
	ran(open().Resume(ctx, reply(p, 0, "x"))).done(t, "a again a q=x")
}

func TestNodeStartsAnotherThread(t *testing.T) {
	ctx, inner := t.Context(), newThread(t, sketch("^ x $", parts{"x": does(asks("q"))}), graph.WithAbandon())
	var innerRun outcome
	start := func(pass bool) *graph.Thread {
		return newThread(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error {
			if innerRun = ran(inner.Invoke(ctx, nil)); pass {
				return innerRun.err
			}
			return nil
		}))}))
	}
	events, o := drain(start(false).Stream(ctx, nil))
	o.done(t, "a")
	equal(t, len(events), 5)
	innerRun.paused(t, "q")

	outer := start(true)
	_, err := outer.Invoke(ctx, nil)
	if _, paused := errors.AsType[*graph.Paused](err); paused || err == nil {
		t.Fatalf("got %v, want a failure", err)
	}
	equal(t, stateOf(t, outer).Status, checkpoint.Failed)
}

// A service would take the second thread's payment for a repeat of the first's.
func TestKeysDifferAfterAThreadIsDeleted(t *testing.T) {
	keys := map[string]bool{}
	th := newThread(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error {
		keys[taskOf(ctx).Key] = true
		return errorOf(word.Ask(ctx, "q"))
	}))}))
	for range 2 {
		p := ran(th.Invoke(t.Context(), nil)).paused(t, "q")
		check(t, errorOf(th.Resume(t.Context(), word.Answer(p.Interrupts[0].ID, "yes"))))
		check(t, th.Delete(t.Context()))
	}
	equal(t, len(keys), 2)
}

// The race detector sees it if a call that is returning still reads the cached thread.
func TestCallsMayFollowOneAnotherClosely(t *testing.T) {
	th := newThread(t, sketch("^ a $, ^ b $", parts{"a": does(asks("x")), "b": does(fails)}), graph.WithAbandon(),
		graph.WithObserver(func(context.Context, graph.Event) {}))
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 2000 {
				_, err := th.Invoke(t.Context(), nil)
				if !errors.Is(err, checkpoint.ErrBusy) && !errors.Is(err, errBoom) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	callers.Wait()
}
