package graph_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/salt"
	"github.com/superstep/superstep/state"
)

func TestTrapT3InputOnAPauseAndStrayAnswersAreRefused(t *testing.T) {
	ctx, th := t.Context(), newThread(t, sketch("^ a $", parts{"a": does(asks("q"))}))
	p := ran(th.Invoke(ctx, nil)).paused(t, "q")
	refused(t, th, graph.ErrUnfinished, func() error { return ran(th.Invoke(ctx, mark("new"))).err }, "Resume", "WithAbandon")
	ran(th.Resume(ctx, reply(p, 0, "x"))).done(t, "q=x")
	refused(t, th, graph.ErrUnknownInterrupt, func() error { return ran(th.Resume(ctx, word.Answer("none", "x"))).err })
}

func TestTrapT6AnswerIsUsedOnce(t *testing.T) {
	ctx, open := t.Context(), reopener(t, sketch("^ a $", parts{"a": does(asks("q", "q"))}))
	first := ran(open().Invoke(ctx, nil)).paused(t, "q")
	second := ran(open().Resume(ctx, reply(first, 0, "1"))).paused(t, "q")
	equal(t, ran(open().Resume(ctx)).paused(t, "q"), second)
	ran(open().Resume(ctx, reply(first, 0, "1"))).failed(t, graph.ErrAnswered)
	ran(open().Resume(ctx, reply(second, 0, "2"))).done(t, "q=1 q=2")
}

func TestTrapT7PausedStateIsTrue(t *testing.T) {
	ctx := t.Context()
	open := reopener(t, sketch("^ a $, ^ b $", parts{"a": does(asks("a1", "a2")), "b": does(asks("b1"))}))
	p := ran(open().Invoke(ctx, nil)).paused(t, "a1", "b1")
	p = ran(open().Resume(ctx, reply(p, 0, "x"), reply(p, 1, "y"))).paused(t, "a2")
	s := stateOf(t, open())
	equal(t, s.Status, checkpoint.Paused)
	equal(t, s.Next, []string{"a"})
	equal(t, s.Interrupts, p.Interrupts)
	wantPath(t, s.Values, "b1=y")
	wantPath(t, s.Committed, "")
}

func TestInterruptsInParallelGetTheirOwnAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var firstIDs []string
		for seed := range uint64(5) {
			r := rand.New(rand.NewPCG(seed, 0))
			delays := r.Perm(3)
			open := reopener(t, sketch("call $", parts{"call": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
				time.Sleep(time.Duration(delays[item.Get(s)]) * time.Second)
				answer, err := word.Ask(ctx, "same")
				return mark(fmt.Sprint(item.Get(s), answer)), err
			})}).AddFanOut(graph.Start, sends("call", 3), "call"), graph.WithSetting(salt.Fixed{}))
			p := ran(open().Invoke(t.Context(), nil)).paused(t, "same", "same", "same")
			ids := []string{p.Interrupts[0].ID, p.Interrupts[1].ID, p.Interrupts[2].ID}
			if seed == 0 {
				firstIDs = ids
			}
			equal(t, ids, firstIDs)
			equal(t, ran(open().Resume(t.Context(), reply(p, 2, "c"))).paused(t, "same", "same").Interrupts, p.Interrupts[:2])
			equal(t, ran(open().Resume(t.Context(), reply(p, 1, "b"))).paused(t, "same").Interrupts, p.Interrupts[:1])
			ran(open().Resume(t.Context(), reply(p, 0, "a"))).done(t, "0a 1b 2c")
		}
	})
}

func TestInterruptAnswerThatMatchesNothing(t *testing.T) {
	ctx := t.Context()
	g := compile(t, sketch("^ a $", parts{"a": does(asks("q"))}), graph.WithCheckpointer(checkpoint.NewMemory()))
	mine, other := g.Thread("mine"), g.Thread("other")
	p, foreign := ran(mine.Invoke(ctx, nil)).paused(t, "q"), reply(ran(other.Invoke(ctx, nil)).paused(t, "q"), 0, "x")
	refuses := func(answers ...graph.Answer) {
		t.Helper()
		refused(t, mine, graph.ErrUnknownInterrupt, func() error { return ran(mine.Resume(ctx, answers...)).err })
	}
	refuses(word.Answer("unknown", "x"))
	refuses(word.Answer("", "x"))
	refuses(foreign)
	refuses(reply(p, 0, "good"), foreign)
	ran(mine.Resume(ctx, reply(p, 0, "x"))).done(t, "q=x")
	refuses(foreign)
}

func TestInterruptIsNotAFailure(t *testing.T) {
	for name, handle := range map[string]func(error) error{
		"returned": func(err error) error { return err },
		"wrapped":  func(err error) error { return fmt.Errorf("tool: %w", err) },
		"replaced": func(error) error { return errBoom },
		"dropped":  func(error) error { return nil },
		"panicked": func(err error) error { panic(err) },
	} {
		t.Run(name, func(t *testing.T) {
			guards := []graph.NodeOption{graph.Retry(graph.RetryPolicy{Delay: 1}), graph.OnError("fallback", nil)}
			body := acts(func(ctx context.Context) error {
				if _, err := word.Ask(ctx, "q"); err != nil {
					return handle(err)
				}
				return nil
			})
			calls, counting := newTally()
			sub := compile(t, sketch("^ a $, fallback $", parts{"a": does(body, guards...)}))
			th := newThread(t, sketch("^ sub $, fallback $", parts{"sub": nests(sub, guards...)}), counting)
			o := ran(th.Invoke(t.Context(), nil))
			p := o.paused(t, "q")
			wantPath(t, o.values, "")
			equal(t, calls.calls, map[string]int{"sub": 1, "sub/a": 1})
			ran(th.Resume(t.Context(), reply(p, 0, "x"))).done(t, "a")
		})
	}
}

func TestInterruptIsStoredBeforeItIsReported(t *testing.T) {
	sub := compile(t, sketch("^ a $", parts{"a": does(asks("q"))}))
	open := reopener(t, sketch("^ sub $", parts{"sub": nests(sub)}))
	reports := 0
	for e := range open().Stream(t.Context(), nil) {
		if len(e.Interrupts) > 0 {
			reports++
			equal(t, stateOf(t, open()).Interrupts, e.Interrupts)
		}
	}
	equal(t, reports, 2)
}

func TestDoubleResume(t *testing.T) {
	var effects atomic.Int32
	act := acts(func(ctx context.Context) error {
		_, err := word.Ask(ctx, "q")
		if err == nil {
			effects.Add(1)
		}
		return err
	})
	ctx, open := t.Context(), reopener(t, sketch("^ a $", parts{"a": does(act)}))
	p := ran(open().Invoke(ctx, nil)).paused(t, "q")
	ran(open().Resume(ctx, reply(p, 0, "yes"), reply(p, 0, "no"))).failed(t, graph.ErrAnswerConflict)

	var group sync.WaitGroup
	var winners atomic.Int32
	for range 8 {
		th := open()
		group.Go(func() {
			if _, err := th.Resume(ctx, reply(p, 0, "yes")); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, checkpoint.ErrBusy) && !errors.Is(err, graph.ErrAnswered) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	_, err := open().Resume(ctx, reply(p, 0, "yes"))
	wantError(t, err, graph.ErrAnswered)
	equal(t, errors.Is(err, graph.ErrAnswerConflict), false)
	ran(open().Resume(ctx, reply(p, 0, "no"))).failed(t, graph.ErrAnswerConflict)
	equal(t, []int32{winners.Load(), effects.Load()}, []int32{1, 1})
}
