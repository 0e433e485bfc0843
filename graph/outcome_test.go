package graph_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

var errDeclined = graph.NewError("declined", "the card was declined")

func failsWith(err error) part { return does(acts(func(context.Context) error { return err })) }

func TestOutcomeIsTheSameLiveAndStored(t *testing.T) {
	failed := func(code string) graph.Outcome { return graph.Outcome{Status: checkpoint.Failed, Code: code} }
	for name, c := range map[string]struct {
		node part
		want graph.Outcome
	}{
		"done":           {marked(), graph.Outcome{Status: checkpoint.Done}},
		"paused":         {does(asks("x")), graph.Outcome{Status: checkpoint.Paused}},
		"plain error":    {does(fails), failed("error")},
		"coded":          {failsWith(fmt.Errorf("paying: %w", errDeclined)), failed("declined")},
		"panic":          {does(acts(func(context.Context) error { panic("oh") })), failed("panic")},
		"own cancel":     {failsWith(fmt.Errorf("fetching: %w", context.Canceled)), failed("error")},
		"own stop":       {failsWith(graph.ErrStopped), failed("error")},
		"node's timeout": {does(hangs, graph.Timeout(time.Second)), failed("deadline")},
		"run's deadline": {does(hangs), graph.Outcome{Status: checkpoint.Stopped, Code: "deadline"}},
		"step limit":     {nests(compile(t, counting(500, idle))), failed("step_limit")},
	} {
		inner := compile(t, sketch("^ a $", parts{"a": c.node}))
		for how, around := range map[string]part{"node": c.node, "subgraph": nests(inner), "call": does(invokes(inner))} {
			t.Run(name+" in a "+how, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
					defer cancel()
					var log bytes.Buffer
					th := reopener(t, sketch("^ n $", parts{"n": around}), graph.WithTrace(slog.New(slog.NewTextHandler(&log, nil))))
					_, err := th().Invoke(ctx, nil)
					equal(t, graph.OutcomeOf(err), c.want)
					s := stateOf(t, th())
					equal(t, graph.Outcome{Status: s.Status, Code: s.Code}, c.want)
					if s.Status == checkpoint.Failed {
						equal(t, fmt.Sprintf("%+v", *s.Failure), fmt.Sprintf("%+v", *graph.FailureOf(err)))
						equal(t, graph.OutcomeOf(s.Failure), c.want)
					}
					equal(t, strings.Contains(log.String(), `msg="run `+string(c.want.Status)), true)
				})
			})
		}
	}
}

func TestStoredFailureMatchesByCodeAndGoesWithTheNextCall(t *testing.T) {
	sub := compile(t, sketch("^ pay $", parts{"pay": failsWith(errors.Join(errDeclined, graph.ErrUnstorable))}))
	th := reopener(t, sketch("^ s $", parts{"s": nests(sub)}))
	ran(th().Invoke(t.Context(), nil)).failed(t, errDeclined)
	data, err := json.Marshal(stateOf(t, th()).Failure)
	check(t, err)
	var sent *graph.Failure
	check(t, json.Unmarshal(data, &sent))
	equal(t, append(sent.Path, sent.Node), []string{"s", "pay"})
	equal(t, []bool{errors.Is(sent, errDeclined), errors.Is(sent, graph.ErrUnstorable), errors.Is(sent, graph.ErrInvalid)}, []bool{true, true, false})
	check(t, th().Update(t.Context(), "s", nil))
	s := stateOf(t, th())
	equal(t, s.Failure == nil && s.Code == "" && s.Error == "", true)
}

func TestPanicBesideAFailureIsReported(t *testing.T) {
	late := does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		<-ctx.Done()
		panic("hidden")
	})
	inner := compile(t, sketch("^ a $", parts{"a": late}))
	beside := compile(t, sketch("^ a $, ^ b $", parts{"a": late, "b": does(hangs)}))
	for _, sibling := range []part{late, nests(inner), does(invokes(inner)), nests(beside)} {
		synctest.Test(t, func(t *testing.T) {
			b := sketch("^ a $, ^ b $", parts{"a": does(after(time.Second, fails)), "b": sibling})
			for _, invoke := range []func(context.Context, state.Update) (state.Snapshot, error){compile(t, b).Invoke, newThread(t, b).Invoke} {
				ran(invoke(t.Context(), nil)).failed(t, errBoom, "panic: hidden")
			}
		})
	}
}

func TestPanicBesideAQuestionIsReported(t *testing.T) {
	th := newThread(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		update, _ := asks("x")(ctx, s)
		return state.Update{update[0]}, nil
	})}))
	_, err := th.Invoke(t.Context(), nil)
	equal(t, graph.OutcomeOf(err).Code, "panic")
}

func TestObserverMayEmit(t *testing.T) {
	echo := graph.WithObserver(func(ctx context.Context, _ graph.Event) { graph.Emit(ctx, "echo") })
	sub := compile(t, sketch("^ a $", nil), echo)
	events, o := drain(compile(t, sketch("^ s n $", parts{"s": nests(sub), "n": does(invokes(sub))}), echo).Stream(t.Context(), nil))
	o.done(t, "a a")
	for _, e := range events {
		equal(t, e.Data, nil)
	}
}

func TestPanicOfAnInnerObserverStopsTheRun(t *testing.T) {
	sub := compile(t, sketch("^ a $", nil), graph.WithObserver(func(context.Context, graph.Event) { panic("observer") }))
	calls, counting := newTally()
	_, err := compile(t, sketch("^ n z $", parts{"n": does(invokes(sub))}), counting).Invoke(t.Context(), nil)
	equal(t, graph.OutcomeOf(err).Code, "panic")
	defer func() {
		equal(t, recover(), any("observer"))
		equal(t, calls.calls["z"], 0)
	}()
	_, _ = compile(t, sketch("^ s z $", parts{"s": nests(sub)}), counting).Invoke(t.Context(), nil)
}

func TestEventsMarshalWholeAndNameTheirCheckpoint(t *testing.T) {
	ratio := state.Value[float64]("ratio")
	sub := compile(t, sketch("^ a b $", parts{"b": failsWith(errDeclined), "a": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		graph.Emit(ctx, errBoom)
		graph.Emit(ctx, math.Inf(1))
		return state.Update{path.Write([]string{"a"}), ratio.Write(math.NaN())}, nil
	})}, ratio))
	th := newThread(t, sketch("^ p s $", parts{"s": nests(sub)}))
	events, _ := drain(th.Stream(t.Context(), nil))
	var text strings.Builder
	for _, e := range events {
		data, err := json.Marshal(e)
		check(t, err)
		text.Write(data)
		if e.Kind == graph.StepEnd || e.Kind == graph.StepStart {
			at := th
			if e.Inner != "" {
				at = th.In(e.Inner)
			}
			ran(at.StateAt(t.Context(), e.Checkpoint)).done(t, strings.Join(path.Get(e.Values), " "))
		}
	}
	for _, want := range []string{`"code":"declined"`, "the card was declined", `"message":"boom"`, `"data_type":"float64","data_error"`, `"path":["s"]`, `"update":[{"channel":"path"`} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no event has %s:\n%s", want, &text)
		}
	}
}
