package graph_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

func TestAcceptStoresInputAndRunsNothing(t *testing.T) {
	calls, counting := newTally()
	th := reopener(t, sketch("^ a $", nil), counting)
	check(t, th().Accept(t.Context(), mark("in")))
	s := stateOf(t, th())
	equal(t, fmt.Sprint(s.Status, s.Next, s.Leased, len(calls.calls)), fmt.Sprint(checkpoint.Stopped, []string{"a"}, false, 0))
	refused(t, th(), graph.ErrUnfinished, func() error { return th().Accept(t.Context(), mark("more")) })
	ran(th().Resume(t.Context())).done(t, "in a")
}

// whileBusy starts a run in which asker waits for an answer, beside a task that takes an
// hour. It returns what waits for the run's end.
func whileBusy(t *testing.T, open opener, asker part) (th func() *graph.Thread, id string, end func() outcome) {
	th = open(sketch("^ q $, ^ slow $", parts{"q": asker, "slow": does(after(time.Hour, says("slow")))}), graph.WithLease(24*time.Hour))
	ended := make(chan outcome, 1)
	go func() { ended <- ran(th().Invoke(t.Context(), nil)) }()
	synctest.Wait()
	return th, stateOf(t, th()).Interrupts[0].ID, func() outcome { return <-ended }
}

func inBubble(t *testing.T, test func(*testing.T, opener)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, func(b *graph.Builder, options ...graph.Option) func() *graph.Thread {
			return reopener(t, b, options...)
		})
	})
	synctest.Test(t, func(t *testing.T) {
		test(t, func(b *graph.Builder, options ...graph.Option) func() *graph.Thread {
			th := newThread(t, b, options...)
			return func() *graph.Thread { return th }
		})
	})
}

func TestAnswerReachesABusyThread(t *testing.T) {
	inner := compile(t, sketch("^ q $", parts{"q": does(asks("x"))}))
	for _, asker := range []part{does(asks("x")), nests(inner), does(invokes(inner))} {
		inBubble(t, func(t *testing.T, open opener) {
			th, id, end := whileBusy(t, open, asker)
			wantError(t, th().Answer(t.Context(), word.Answer(id, "y"), word.Answer("stray", "y")), graph.ErrUnknownInterrupt)
			wantError(t, th().Answer(t.Context(), graph.Answer{ID: id, Value: []byte("7")}), graph.ErrBadAnswer)
			check(t, th().Answer(t.Context(), word.Answer(id, "y")))
			equal(t, len(stateOf(t, th()).Interrupts), 0)
			end().done(t, "x=y slow")
			wantError(t, th().Answer(t.Context(), word.Answer(id, "n")), graph.ErrAnswerConflict)
			replies, err := th().Replies(t.Context())
			check(t, err)
			equal(t, len(replies), 1)
		})
	}
}

func TestArrivalDecidesWhetherAnAnswerIsInTime(t *testing.T) {
	asker := does(poses(graph.Question{Timeout: time.Minute}))
	inBubble(t, func(t *testing.T, open opener) {
		th, id, end := whileBusy(t, open, asker)
		check(t, th().Answer(t.Context(), word.Answer(id, "y")))
		check(t, end().err)
		replies, err := th().Replies(t.Context())
		check(t, err)
		equal(t, string(replies[0].Value), `"y"`)

		th, id, end = whileBusy(t, open, asker)
		time.Sleep(time.Minute)
		wantError(t, th().Answer(t.Context(), word.Answer(id, "y")), graph.ErrExpired)
		end().paused(t, "q")
	})
}

func TestRefusedAnswerFromTheInboxCanBeGivenAgain(t *testing.T) {
	asker := does(poses(graph.Question{Accept: func(r graph.Reply) error {
		if string(r.Value) != `"good"` {
			return errBoom
		}
		return nil
	}}))
	inBubble(t, func(t *testing.T, open opener) {
		th, id, end := whileBusy(t, open, asker)
		check(t, th().Answer(t.Context(), word.Answer(id, "bad")))
		end().failed(t, graph.ErrBadAnswer)
		check(t, errorOf(th().Resume(t.Context(), word.Answer(id, "good"))))
	})
}

func TestAnswerInTheInboxOutlastsACancelledRun(t *testing.T) {
	inBubble(t, func(t *testing.T, open opener) {
		ctx, cancel := context.WithCancel(t.Context())
		var th func() *graph.Thread
		var id string
		th = open(sketch("^ q $, ^ z $", parts{"q": does(asks("x")), "z": does(after(time.Second, acts(func(context.Context) error {
			defer cancel()
			id = stateOf(t, th()).Interrupts[0].ID
			return errors.Join(th().Answer(t.Context(), word.Answer(id, "first")), context.Canceled)
		})), graph.OnError(graph.End, nil))}))
		ran(th().Invoke(ctx, nil)).failed(t, context.Canceled)
		check(t, th().Update(t.Context(), "z", nil))
		ran(th().Resume(t.Context(), word.Answer(id, "second"))).failed(t, graph.ErrAnswerConflict)
		ran(th().Resume(t.Context())).done(t, "x=first")
	})
}

func TestOnlyOneOfManyApproversIsAcknowledged(t *testing.T) {
	eachProcess(t, func(t *testing.T, open opener) {
		for range 50 {
			th := open(sketch("^ q $", parts{"q": does(asks("x"))}), graph.WithBusyWait(time.Minute))
			p := ran(th().Invoke(t.Context(), nil)).paused(t, "x")
			errs := make([]error, 5)
			var approvers sync.WaitGroup
			for i := range errs {
				own, answer := th(), reply(p, 0, fmt.Sprint(i))
				approvers.Go(func() {
					if i == 0 {
						_, errs[i] = own.Resume(t.Context(), answer)
					} else {
						errs[i] = own.Answer(t.Context(), answer)
					}
				})
			}
			approvers.Wait()
			var winners []string
			for i, err := range errs {
				if err == nil {
					winners = append(winners, fmt.Sprint("x=", i))
				} else {
					wantError(t, err, graph.ErrAnswerConflict)
				}
			}
			equal(t, len(winners), 1)
			ran(th().Resume(t.Context())).done(t, winners[0])
		}
	})
}
