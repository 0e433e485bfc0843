package graph_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// poses asks q with the prompt "q", and adds the reply to path.
func poses(q graph.Question) graph.NodeFunc {
	q.Name, q.Prompt = "word", json.RawMessage(`"q"`)
	return func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		r, err := graph.Ask(ctx, q)
		if r.Expired {
			return mark("expired"), err
		}
		return mark(string(r.Value)), err
	}
}

func TestAskWithNoPlaceToWait(t *testing.T) {
	wantError(t, errorOf(word.Ask(t.Context(), "q")), graph.ErrInvalid, "running node")
	swallows := acts(func(ctx context.Context) error { _, _ = word.Ask(ctx, "q"); return nil })
	g := compile(t, sketch("^ a $", parts{"a": does(swallows)}), graph.WithCheckpointer(checkpoint.NewMemory()))
	ran(g.Invoke(t.Context(), nil)).failed(t, graph.ErrNoThread, `node "a"`, `"word"`, "g.Thread(id)")

	inRun := graph.WithRunMiddleware(func(ctx context.Context, _ func(context.Context) error) error { return errorOf(word.Ask(ctx, "q")) })
	ran(g.Thread("t").With(inRun).Invoke(t.Context(), nil)).failed(t, graph.ErrInvalid, "only a node")
}

func TestMalformedQuestion(t *testing.T) {
	for _, q := range []graph.Question{
		{Prompt: []byte(`1`)}, {Name: "q"}, {Name: "q", Prompt: []byte(`{`)}, {Name: "q", Prompt: []byte(`1`), Details: []byte(`x`)},
		// No answer could ever pass this schema.
		{Name: "q", Prompt: []byte(`1`), Schema: []byte(`{"type": ["string", "null"]}`)},
	} {
		th := newThread(t, sketch("^ a $", parts{"a": does(acts(func(ctx context.Context) error { return errorOf(graph.Ask(ctx, q)) }))}))
		ran(th.Invoke(t.Context(), nil)).failed(t, graph.ErrInvalid, "question")
	}
}

func TestWaitingWithNoQuestionIsAFailure(t *testing.T) {
	th := newThread(t, sketch("^ a $", parts{"a": does(acts(func(context.Context) error { return graph.ErrWaiting }))}))
	ran(th.Invoke(t.Context(), nil)).failed(t, graph.ErrWaiting, `node "a"`)
	equal(t, stateOf(t, th).Status, checkpoint.Failed)
}

func TestOneNodeHasSeveralQuestionsPending(t *testing.T) {
	ctx := t.Context()
	open := reopener(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		answers, errs := make([]string, 3), make([]error, 3)
		var group sync.WaitGroup
		for i := range 3 {
			group.Go(func() { answers[i], errs[i] = word.Ask(ctx, fmt.Sprint(i)) })
		}
		group.Wait()
		return mark(answers...), errors.Join(errs...)
	})}))
	o := ran(open().Invoke(ctx, nil))
	for left := 3; left > 0; left-- {
		pending := stateOf(t, open()).Interrupts
		equal(t, len(pending), left)
		prompt, err := word.Prompt(pending[0])
		check(t, err)
		o = ran(open().Resume(ctx, word.Answer(pending[0].ID, "re"+prompt)))
	}
	o.done(t, "re0 re1 re2")
}

func TestEachVisitAsksAgain(t *testing.T) {
	b := sketch("^ a b", parts{"a": does(asks("q")), "b": does(increment)}).AddConditionalEdges("b", until(2, "a"), "a", graph.End)
	for _, b := range []*graph.Builder{b, sketch("^ sub $", parts{"sub": nests(compile(t, b))})} {
		th := newThread(t, b)
		p := ran(th.Invoke(t.Context(), nil)).paused(t, "q")
		p = ran(th.Resume(t.Context(), reply(p, 0, "1"))).paused(t, "q")
		ran(th.Resume(t.Context(), reply(p, 0, "2"))).done(t, "q=1 q=2")
	}
}

func TestIllTypedAnswers(t *testing.T) {
	th := newThread(t, sketch("^ a $", parts{"a": does(asks("q"))}))
	id := ran(th.Invoke(t.Context(), nil)).paused(t, "q").Interrupts[0].ID
	for _, a := range []graph.Answer{
		{ID: id}, {ID: id, Value: []byte(`null`)}, {ID: id, Value: []byte(`7`)}, {ID: id, Value: []byte(`"x`)},
		{ID: id, Value: []byte("\"\xff\"")}, {ID: id, Question: "other", Value: []byte(`"x"`)},
	} {
		refused(t, th, graph.ErrBadAnswer, func() error { return errorOf(th.Resume(t.Context(), a)) }, id)
	}
	ran(th.Resume(t.Context(), graph.Answer{ID: id, Value: []byte("\ufeff \"x\"\r\n")})).done(t, "q=x")
}

func TestAnswersAreRecordedWithoutTheGraph(t *testing.T) {
	ctx, store := t.Context(), checkpoint.NewMemory()
	calls, counting := newTally()
	th := compile(t, sketch("^ a $, ^ b $", parts{"a": does(asks("a")), "b": does(asks("b"))}), graph.WithCheckpointer(store), counting).Thread("t")
	p := ran(th.Invoke(ctx, nil)).paused(t, "a", "b")
	for i, status := range []checkpoint.Status{checkpoint.Paused, checkpoint.Stopped} {
		answer := reply(p, i, fmt.Sprint(i))
		answer.By = "desk"
		check(t, graph.Stored(store, "t").Answer(ctx, answer))
		equal(t, stateOf(t, th).Status, status)
	}
	equal(t, calls.calls, map[string]int{"a": 1, "b": 1})
	ran(th.Resume(ctx)).done(t, "a=0 b=1")
	replies, err := th.Replies(ctx)
	check(t, err)
	got := map[string]string{}
	for _, r := range replies {
		got[r.Node] = fmt.Sprintf("%s %s %s", r.Prompt, r.Value, r.By)
	}
	equal(t, got, map[string]string{"a": `"a" "0" desk`, "b": `"b" "1" desk`})
}

func TestFailedTaskKeepsItsAnswer(t *testing.T) {
	then := failsFirst(1, says("ok"))
	open := reopener(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		if _, err := word.Ask(ctx, "q"); err != nil {
			return nil, err
		}
		return then(ctx, s)
	})}))
	p := ran(open().Invoke(t.Context(), nil)).paused(t, "q")
	ran(open().Resume(t.Context(), reply(p, 0, "x"))).failed(t, errBoom)
	equal(t, len(stateOf(t, open()).Interrupts), 0)
	ran(open().Resume(t.Context())).done(t, "ok")
}

func TestDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, b := t.Context(), sketch("^ a $", parts{"a": does(poses(graph.Question{Timeout: time.Hour}))})
		late, prompt := newThread(t, b), newThread(t, b)
		p := ran(late.Invoke(ctx, nil)).paused(t, "q")
		inTime := ran(prompt.Invoke(ctx, nil)).paused(t, "q")
		equal(t, p.Interrupts[0].Deadline, time.Now().Add(time.Hour))

		time.Sleep(59 * time.Minute)
		check(t, prompt.Answer(ctx, reply(inTime, 0, "x")))
		check(t, late.Edit(ctx, nil)) // it asks again, which must not move the deadline
		equal(t, ran(late.Resume(ctx)).paused(t, "q"), p)

		time.Sleep(time.Minute)
		ran(prompt.Resume(ctx)).done(t, `"x"`)
		refused(t, late, graph.ErrExpired, func() error { return errorOf(late.Resume(ctx, reply(p, 0, "x"))) })
		ran(late.Resume(ctx)).done(t, "expired")
		wantError(t, late.Answer(ctx, reply(p, 0, "x")), graph.ErrExpired)
	})
}

func TestSharedQuestion(t *testing.T) {
	ctx, ask := t.Context(), does(poses(graph.Question{Key: "k"}))
	sub := nests(compile(t, sketch("^ x $", parts{"x": ask})))
	open := reopener(t, sketch("^ a later $, ^ b $, ^ sub $", parts{"a": ask, "b": ask, "sub": sub, "later": ask}))
	p := ran(open().Invoke(ctx, nil)).paused(t, "q")
	ran(open().Resume(ctx, graph.Answer{ID: p.Interrupts[0].ID, Value: []byte(`1`)})).done(t, "1 1 1 1")

	// Neither a fork nor the next run inherits the answer.
	check(t, open().Fork(ctx, 2))
	p = ran(open().Resume(ctx)).paused(t, "q")
	ran(open().Resume(ctx, graph.Answer{ID: p.Interrupts[0].ID, Value: []byte(`2`)})).done(t, "1 1 1 2")
	ran(open().Invoke(ctx, nil)).paused(t, "q")
}

func TestRefusedAnswerIsAskedForAgain(t *testing.T) {
	picky := graph.Question{Accept: func(r graph.Reply) error {
		if string(r.Value) != `"good"` {
			return errBoom
		}
		return nil
	}}
	for _, key := range []string{"", "shared"} {
		picky.Key = key
		ctx, open := t.Context(), reopener(t, sketch("^ a $", parts{"a": does(poses(picky))}))
		first := ran(open().Invoke(ctx, nil)).paused(t, "q")
		o := ran(open().Resume(ctx, reply(first, 0, "bad")))
		o.failed(t, graph.ErrBadAnswer, "boom")
		equal(t, o.paused(t, "q").Interrupts[0].ID, first.Interrupts[0].ID)
		ran(open().Resume(ctx, reply(first, 0, "good"))).done(t, `"good"`)
	}
}

// One task has acted on the answer, so the record of it must stay.
func TestSharedAnswerThatOneTaskTookStaysOnRecord(t *testing.T) {
	picky := graph.Question{Key: "k", Accept: func(r graph.Reply) error {
		if string(r.Value) != `"good"` {
			return errBoom
		}
		return nil
	}}
	b := sketch("^ a b $", parts{"a": does(poses(graph.Question{Key: "k"})), "b": does(poses(picky))})
	for name, breakpoints := range map[string][]string{"in one call": nil, "in two calls": {"b"}} {
		t.Run(name, func(t *testing.T) {
			ctx, open := t.Context(), reopener(t, b, graph.WithPauseBefore(breakpoints...))
			p := ran(open().Invoke(ctx, nil)).paused(t, "q")
			wantPath(t, ran(open().Resume(ctx, reply(p, 0, "taken"))).values, `"taken"`)
			for range 2 {
				_, err := open().Resume(ctx)
				if p, ok := errors.AsType[*graph.Paused](err); ok && len(p.Interrupts) > 0 {
					ran(open().Resume(ctx, reply(*p, 0, "good"))).done(t, `"taken" "good"`)
				}
			}
			replies, err := open().Replies(ctx)
			check(t, err)
			if len(replies) == 0 || string(replies[0].Value) != `"taken"` {
				t.Errorf("the answer that a took is not on record; %d others are", len(replies))
			}
		})
	}
}

func TestChangedPromptPointsToOnce(t *testing.T) {
	th := newThread(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return asks(fmt.Sprint(min(taskOf(ctx).Attempt, 2)))(ctx, s)
	}, graph.Retry(graph.RetryPolicy{}), graph.OnError(graph.End, nil))}))
	p := ran(th.Invoke(t.Context(), nil)).paused(t, "1")
	ran(th.Resume(t.Context(), reply(p, 0, "x"))).failed(t, graph.ErrPromptChanged, `node "a"`, `"1"`, `"2"`, "graph.Once")
	p = ran(th.Resume(t.Context())).paused(t, "2")
	ran(th.Resume(t.Context(), reply(p, 0, "y"))).done(t, "2=y")
}

func TestDetailsMayChange(t *testing.T) {
	th := newThread(t, sketch("^ a $", parts{"a": does(func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		return poses(graph.Question{Details: fmt.Append(nil, taskOf(ctx).Attempt)})(ctx, s)
	})}))
	p := ran(th.Invoke(t.Context(), nil)).paused(t, "q")
	equal(t, string(p.Interrupts[0].Details), "1")
	ran(th.Resume(t.Context(), reply(p, 0, "x"))).done(t, `"x"`)
}
