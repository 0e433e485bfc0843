package graph_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// picky fails on item 1.
func picky(_ context.Context, s state.Snapshot) (state.Update, error) {
	if item.Get(s) == 1 {
		return nil, errBoom
	}
	return mark(fmt.Sprint(item.Get(s))), nil
}

func failedSend(t *testing.T, th *graph.Thread) graph.TaskSummary {
	t.Helper()
	tasks := stateOf(t, th).Tasks
	at := slices.IndexFunc(tasks, func(task graph.TaskSummary) bool { return task.Status == graph.TaskFailed && task.Send > 0 })
	if at < 0 {
		t.Fatalf("no Send has failed among %+v", tasks)
	}
	return tasks[at]
}

func TestFailedSendCanBeResentOrSkipped(t *testing.T) {
	cures := map[string]func(*graph.Thread, string) error{
		"0 7 2": func(th *graph.Thread, id string) error {
			return th.Resend(t.Context(), id, state.Update{item.Write(7)}, graph.By("ann"))
		},
		"0 2": func(th *graph.Thread, id string) error { return th.Skip(t.Context(), id, graph.By("ann")) },
		"0 given 2": func(th *graph.Thread, id string) error {
			return th.Update(t.Context(), id, mark("given"), graph.By("ann"))
		},
	}
	for want, cure := range cures {
		for _, nested := range []bool{false, true} {
			eachProcess(t, func(t *testing.T, open opener) {
				b := fanOut(3, does(picky))
				if nested {
					b = sketch("^ s $", parts{"s": nests(compile(t, b))})
				}
				th := open(b, graph.WithSendLimit(1))
				ran(th().Invoke(t.Context(), nil)).failed(t, errBoom)
				task, around := failedSend(t, th()), th()
				equal(t, fmt.Sprintf("%d %s", task.Send, task.Args["item"]), "2 1")
				if nested {
					refused(t, th(), graph.ErrInvalid, func() error { return cure(th(), task.ID) }, "In")
					around = th().In(task.In)
				}
				check(t, cure(around, task.ID))
				ran(th().Resume(t.Context())).done(t, want)
				if !slices.ContainsFunc(historyOf(t, around), func(c graph.Checkpoint) bool { return c.By == "ann" }) {
					t.Error("history does not say who made the change")
				}
			})
		}
	}
}

func TestResendKeepsTheTasksKeyAndOtherValues(t *testing.T) {
	var keys []string
	b := sketch("w $", parts{"w": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		keys = append(keys, taskOf(ctx).Key)
		update, err := picky(ctx, s)
		return append(update, total.Write(count.Get(s))), err
	})}).AddFanOut(graph.Start, func(state.Snapshot) []graph.Route {
		return []graph.Route{graph.Send("w", item.Write(1), count.Write(5))}
	}, "w")
	th := reopener(t, b)
	ran(th().Invoke(t.Context(), nil)).failed(t, errBoom)
	id := failedSend(t, th()).ID
	refused(t, th(), state.ErrUnknownChannel, func() error { return th().Resend(t.Context(), id, state.Update{stray.Write(1)}) })
	refused(t, th(), graph.ErrInvalid, func() error { return th().Resend(t.Context(), "nothing", nil) })
	check(t, th().Resend(t.Context(), id, state.Update{item.Write(2)}))
	equal(t, total.Get(ran(th().Resume(t.Context())).done(t, "2")), 5)
	equal(t, keys, []string{keys[0], keys[0]})
}

func TestSkipOfASubgraphDropsItsQuestions(t *testing.T) {
	th := reopener(t, fanOut(2, nests(compile(t, sketch("^ a q $", parts{"q": does(asksItem)})))))
	ran(th().Invoke(t.Context(), nil)).paused(t, "0", "1")
	id := stateOf(t, th()).Tasks[0].ID
	refused(t, th(), graph.ErrInvalid, func() error { return th().Resend(t.Context(), id, nil) }, "Edit")
	check(t, th().Skip(t.Context(), id, graph.By("ann")))
	p := ran(th().Resume(t.Context())).paused(t, "1")
	ran(th().Resume(t.Context(), reply(p, 0, "y"))).done(t, "a 1=y")
}

func TestIfAtLetsOnlyOneOfManyChangesThrough(t *testing.T) {
	changes := map[string]func(*graph.Thread, graph.ChangeOption) error{
		"edit":   func(th *graph.Thread, at graph.ChangeOption) error { return th.Edit(t.Context(), mark("e"), at) },
		"update": func(th *graph.Thread, at graph.ChangeOption) error { return th.Update(t.Context(), "b", nil, at) },
		"fork":   func(th *graph.Thread, at graph.ChangeOption) error { return th.Fork(t.Context(), 1, at) },
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			th := reopener(t, sketch("^ a b c $, a d $", nil), graph.WithPauseBefore("b"), graph.WithBusyWait(1<<40))
			ran(th().Invoke(t.Context(), nil)).paused(t)
			at := graph.IfAt(stateOf(t, th()).Checkpoint)
			var racers sync.WaitGroup
			var made, movedOn atomic.Int32
			for range 4 {
				own := th()
				racers.Go(func() {
					switch graph.OutcomeOf(change(own, at)).Code {
					case "":
						made.Add(1)
					case "moved_on":
						movedOn.Add(1)
					}
				})
			}
			racers.Wait()
			equal(t, []int32{made.Load(), movedOn.Load()}, []int32{1, 3})
		})
	}
}

func TestForkFromOriginReplacesTheFirstInput(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		th := open(sketch("^ q $", parts{"q": does(asks("x"))}))
		first := ran(th().Invoke(t.Context(), mark("first"))).paused(t, "x")
		empty, err := th().StateAt(t.Context(), graph.Origin)
		ran(empty, err).done(t, "")
		check(t, th().Fork(t.Context(), graph.Origin, graph.By("ann")))
		s := stateOf(t, th())
		equal(t, s.Status, checkpoint.Done)
		wantPath(t, s.Values, "")
		o := ran(th().Invoke(t.Context(), mark("second")))
		wantError(t, th().Answer(t.Context(), reply(first, 0, "old")), graph.ErrUnknownInterrupt)
		answerAll(t, th, o).done(t, "second x=X")
		fork := historyOf(t, th())[1]
		equal(t, fmt.Sprintf("%s %d %s", fork.Kind, fork.Parent, fork.By), "fork 0 ann")
	})
}
