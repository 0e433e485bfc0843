package graph_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// counts is an effect for Once: it returns how often it has run.
func counts(n *int) func(context.Context) (int, error) {
	return func(context.Context) (int, error) { *n++; return *n, nil }
}

// inNode runs f as a thread's only node.
func inNode(t *testing.T, f func(context.Context) error, options ...graph.NodeOption) outcome {
	t.Helper()
	return ran(newThread(t, sketch("^ a $", parts{"a": does(acts(f), options...)})).Invoke(t.Context(), nil))
}

func TestOnceBelongsToOneVisit(t *testing.T) {
	effects := 0
	body := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		n, err := graph.Once(ctx, "k", counts(&effects))
		if taskOf(ctx).Attempt == 1 {
			return nil, errBoom
		}
		return append(mark(fmt.Sprint(n)), count.Write(count.Get(s)+1)), err
	}
	loop := sketch("^ a", parts{"a": does(body, graph.Retry(graph.RetryPolicy{Delay: 1}))}).AddConditionalEdges("a", until(2, "a"), "a", graph.End)
	b := sketch("^ one two $", parts{"one": nests(compile(t, loop)), "two": nests(compile(t, loop))})
	ran(compile(t, b).Invoke(t.Context(), nil)).done(t, "1 2 3")
	th := newThread(t, b)
	ran(th.Invoke(t.Context(), nil)).done(t, "4 5 6")
	check(t, th.Fork(t.Context(), 2))
	ran(th.Resume(t.Context())).done(t, "4 5 7")
}

func TestOnceKeyUsedTwiceFailsEvenIfSwallowed(t *testing.T) {
	effects := 0
	inNode(t, func(ctx context.Context) error {
		_, _ = graph.Once(ctx, "k", counts(&effects))
		_, _ = graph.Once(ctx, "k", counts(&effects))
		return nil
	}).failed(t, graph.ErrInvalid, `"k" is used twice`)
	equal(t, effects, 1)
}

func TestOnceRecordsNoError(t *testing.T) {
	effects := 0
	inNode(t, func(ctx context.Context) error {
		wantError(t, errorOf(graph.Once(ctx, "k", func(context.Context) (int, error) { return 9, errBoom })), errBoom)
		return errorOf(graph.Once(ctx, "k", counts(&effects)))
	}).done(t, "a")
	equal(t, effects, 1)
}

func TestOnceIsRecordedAfterCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	effects := 0
	open := reopener(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error {
		_, err := graph.Once(ctx, "k", func(context.Context) (*int, error) { effects++; cancel(); return nil, nil })
		return errors.Join(err, ctx.Err())
	}))}))
	ran(open().Invoke(ctx, nil)).failed(t, context.Canceled)
	ran(open().Resume(t.Context())).done(t, "a")
	equal(t, effects, 1)
}

func TestOnceWithAResultThatCannotBeStored(t *testing.T) {
	effects := 0
	inNode(t, func(ctx context.Context) error {
		return errorOf(graph.Once(ctx, "k", func(context.Context) (any, error) { effects++; return struct{ N int }{1}, nil }))
	}, graph.Retry(graph.RetryPolicy{Delay: 1})).failed(t, graph.ErrUnstorable, `"k"`)
	equal(t, effects, 1)

	// Where the type alone shows it, the effect should not happen at all.
	inNode(t, func(ctx context.Context) error {
		return errorOf(graph.Once(ctx, "k", func(context.Context) (chan int, error) { effects++; return nil, nil }))
	}).failed(t, graph.ErrUnstorable, `"k"`)
	equal(t, effects, 1)
}

func TestOnceDoesNotActAfterASwallowedPause(t *testing.T) {
	effects := 0
	inNode(t, func(ctx context.Context) error {
		_, _ = word.Ask(ctx, "q")
		return errorOf(graph.Once(ctx, "k", counts(&effects)))
	}).paused(t, "q")
	equal(t, effects, 0)
}

func TestSameQuestionInsideAndOutsideOnce(t *testing.T) {
	open := reopener(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		inside, err := graph.Once(ctx, "k", func(ctx context.Context) (string, error) {
			answer, _ := word.Ask(ctx, "q")
			return answer, nil
		})
		if err != nil {
			return nil, err
		}
		outside, err := word.Ask(ctx, "q")
		return mark(inside, outside), err
	})}))
	p := ran(open().Invoke(t.Context(), nil)).paused(t, "q")
	p = ran(open().Resume(t.Context(), reply(p, 0, "in"))).paused(t, "q")
	ran(open().Resume(t.Context(), reply(p, 0, "out"))).done(t, "in out")
}

var spent = graph.RunEntry[int]("test/spent")

// spend adds one to an entry, and returns the sum.
func spend(ctx context.Context, entry graph.Entry[int]) (n int, err error) {
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		n, _ = entry.Get(tx)
		n++
		entry.Put(tx, n)
		return nil
	})
	return n, err
}

func journalOf(t *testing.T, s *graph.StoredThread, run int64) map[string]string {
	t.Helper()
	entries := map[string]string{}
	for e, err := range s.Journal(t.Context(), run, "test/") {
		check(t, err)
		entries[e.Key] = string(e.Value)
	}
	return entries
}

func TestJournalIsSharedByARunAndKeptByAFork(t *testing.T) {
	ctx, store := t.Context(), checkpoint.NewMemory()
	sub := compile(t, sketch("^ x $", parts{"x": does(acts(func(ctx context.Context) error { return errorOf(spend(ctx, spent)) }))}))
	b := sketch("sub $", parts{"sub": nests(sub)}).AddFanOut(graph.Start, sends("sub", 50), "sub")
	open, stored := reopener(t, b, graph.WithCheckpointer(store)), graph.Stored(store, "t")
	check(t, errorOf(open().Invoke(ctx, nil)))
	equal(t, journalOf(t, stored, 0), map[string]string{"test/spent": "50"})
	check(t, open().Fork(ctx, 1))
	check(t, errorOf(open().Resume(ctx)))
	equal(t, journalOf(t, stored, 0), map[string]string{"test/spent": "100"})
	check(t, errorOf(open().Invoke(ctx, nil)))
	equal(t, journalOf(t, stored, 0), map[string]string{"test/spent": "50"})
	equal(t, journalOf(t, stored, 1), map[string]string{"test/spent": "100"})
}

func TestTaskEntryOutlastsAttemptsButNotItsTask(t *testing.T) {
	body := does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		n, err := spend(ctx, graph.TaskEntry[int]("tries"))
		if n < 2 {
			return nil, errBoom
		}
		return mark(fmt.Sprint(n)), err
	})
	open := reopener(t, sketch("^ a b $", parts{"a": body, "b": body}))
	ran(open().Invoke(t.Context(), nil)).failed(t, errBoom, `"a"`)
	ran(open().Resume(t.Context())).failed(t, errBoom, `"b"`)
	ran(open().Resume(t.Context())).done(t, "2 2")
}

func TestFailedTransactionChangesNothing(t *testing.T) {
	inNode(t, func(ctx context.Context) error {
		check(t, errorOf(spend(ctx, spent)))
		for kind, then := range map[error]func(*graph.Tx) error{
			errBoom:               func(*graph.Tx) error { return errBoom },
			graph.ErrUnstorable:   func(tx *graph.Tx) error { graph.RunEntry[any]("other").Put(tx, errBoom); return nil },
			graph.ErrInvalid:      func(tx *graph.Tx) error { graph.RunEntry[int](strings.Repeat("k", 1001)).Put(tx, 1); return nil },
			graph.ErrGraphChanged: func(tx *graph.Tx) error { graph.RunEntry[string]("test/spent").Get(tx); return nil },
		} {
			wantError(t, graph.Journal(ctx, func(tx *graph.Tx) error { spent.Put(tx, 99); return then(tx) }), kind)
		}
		func() {
			defer func() { _ = recover() }()
			_ = graph.Journal(ctx, func(tx *graph.Tx) error { spent.Put(tx, 99); panic("oh") })
		}()
		n, err := spend(ctx, spent)
		equal(t, n, 2)
		return err
	}).done(t, "a")
}

func TestDeletedEntryStaysDeleted(t *testing.T) {
	open := reopener(t, sketch("^ a b c $", parts{
		"a": does(acts(func(ctx context.Context) error { return errorOf(spend(ctx, spent)) })),
		"b": does(acts(func(ctx context.Context) error {
			return graph.Journal(ctx, func(tx *graph.Tx) error { spent.Delete(tx); return nil })
		})),
		"c": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			n, err := spend(ctx, spent)
			return mark(fmt.Sprint(n)), err
		}),
	}), graph.WithPauseAfter("b"))
	ran(open().Invoke(t.Context(), nil)).paused(t)
	equal(t, journalOf(t, &open().StoredThread, 0), map[string]string{})
	ran(open().Resume(t.Context())).done(t, "a b 1")
}

func TestContextOfANodeThatHasReturned(t *testing.T) {
	var kept context.Context
	inNode(t, func(ctx context.Context) error { kept = ctx; return nil }).done(t, "a")
	effects := 0
	for ctx, text := range map[context.Context]string{kept: `node "a" has returned`, t.Context(): "running node"} {
		for _, err := range []error{errorOf(spend(ctx, spent)), errorOf(graph.Once(ctx, "k", counts(&effects))), errorOf(word.Ask(ctx, "q"))} {
			wantError(t, err, graph.ErrInvalid, text)
		}
	}
	equal(t, effects, 0)
	equal(t, taskOf(kept).Node, "a")
}

func TestCurrent(t *testing.T) {
	type hostKey struct{}
	var seen []graph.Task
	sub := compile(t, sketch("^ x $", parts{"x": does(acts(func(ctx context.Context) error {
		equal(t, ctx.Value(hostKey{}), any("host"))
		if seen = append(seen, taskOf(ctx)); len(seen) == 1 {
			return errBoom
		}
		return nil
	}))}))
	ctx := context.WithValue(t.Context(), hostKey{}, "host")
	b := sketch("^ a sub $", parts{"sub": nests(sub)})
	open := reopener(t, b, graph.WithName("g"))
	ran(open().Invoke(ctx, nil)).failed(t, errBoom)
	ran(open().Resume(ctx)).done(t, "a x")
	equal(t, seen[1], graph.Task{Graph: "g", Thread: "t", Run: 1, Path: []string{"sub"}, Node: "x", Step: 1, Attempt: 2, Key: seen[0].Key})

	check(t, open().Fork(ctx, 2))
	check(t, errorOf(open().Resume(ctx)))
	check(t, errorOf(open().Invoke(ctx, nil)))
	for range 2 {
		check(t, errorOf(compile(t, b).Invoke(ctx, nil)))
	}
	keys := map[string]bool{}
	for _, task := range seen {
		keys[task.Key] = true
	}
	equal(t, len(keys), 5)
	_, ok := graph.Current(ctx)
	equal(t, ok, false)
}

func TestSettings(t *testing.T) {
	list := func(ctx context.Context, _ state.Snapshot) (update state.Update, _ error) {
		for at, value := range graph.Settings[string](ctx) {
			update = append(update, mark(strings.Join(at, "/")+":"+value)...)
		}
		return update, nil
	}
	sub := compile(t, sketch("^ x $", parts{"x": does(list, graph.Setting("leaf"))}), graph.WithSetting("inner"), graph.WithSetting(7))
	g := compile(t, sketch("^ sub z $", parts{"sub": nests(sub, graph.Setting("node")), "z": does(list)}), graph.WithSetting("root"))
	one, other := g.With(graph.WithSetting("one")), g.With(graph.WithSetting("other"))
	ran(one.Invoke(t.Context(), nil)).done(t, ":root :one sub:inner sub:node sub/x:leaf :root :one")
	ran(other.Invoke(t.Context(), nil)).done(t, ":root :other sub:inner sub:node sub/x:leaf :root :other")
}

func TestLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gauges [2]gauge
		sub := compile(t, sketch("^ x $", parts{"x": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
			unlock, err := graph.Lock(ctx, fmt.Sprint(item.Get(s)%2))
			if err != nil {
				return nil, err
			}
			defer unlock()
			defer unlock() // a second call does nothing
			return gauges[item.Get(s)%2].node(ctx, s)
		})}))
		g := compile(t, sketch("sub $", parts{"sub": nests(sub)}).AddFanOut(graph.Start, sends("sub", 6), "sub"))
		began := time.Now()
		ran(g.Invoke(t.Context(), nil)).done(t, "")
		equal(t, []int{gauges[0].most, gauges[1].most}, []int{1, 1})
		equal(t, time.Since(began), 3*time.Second)

		inNode(t, func(ctx context.Context) error {
			unlock, err := graph.Lock(ctx, "k")
			check(t, err)
			defer unlock()
			return errorOf(graph.Lock(ctx, "k"))
		}, graph.Timeout(time.Second)).failed(t, context.DeadlineExceeded)
		wantError(t, errorOf(graph.Lock(t.Context(), "k")), graph.ErrInvalid)
	})
}

// Otherwise the next attempt, and every task that shares the key, would hang.
func TestLockEndsWithItsAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inNode(t, func(ctx context.Context) error {
			unlock, err := graph.Lock(ctx, "k")
			if err != nil {
				return err
			}
			if taskOf(ctx).Attempt == 1 {
				return errBoom
			}
			unlock()
			return nil
		}, graph.Retry(graph.RetryPolicy{}), graph.Timeout(time.Hour)).done(t, "a")
	})
}
