package hitl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
)

// A ruling is a decision that has been given.
type ruling struct {
	Decision
	by string
}

func rulingOf(r graph.Reply) (ruling, error) {
	if r.Expired {
		return ruling{Decision: Decision{Action: Expire}}, nil
	}
	d := ruling{by: text(r.By)}
	if err := json.Unmarshal(r.Value, &d.Decision); err != nil {
		return d, err
	}
	if string(d.Args) == "null" {
		d.Args = nil
	}
	return d, nil
}

func (d ruling) check() error {
	switch {
	case d.Action != Accept && d.Action != Edit && d.Action != Reject:
		return fmt.Errorf("%q is not a decision", d.Action)
	case d.Action == Edit && d.Args == nil:
		return errors.New("an edit needs the new arguments")
	case d.Action != Edit && d.Args != nil:
		return fmt.Errorf("only the action %q takes arguments", Edit)
	}
	return nil
}

// refusal says why a call was not run.
func (d ruling) refusal() string {
	if d.Action == Expire {
		return "nobody approved it before its deadline"
	}
	why := "it was rejected"
	if d.by != "" {
		why += " by " + d.by
	}
	if d.Reason != "" {
		why += ": " + d.Reason
	}
	return why
}

// ask returns the decision on e's next attempt. The question is keyed by the call,
// so its duplicates wait on the same interrupt.
func (b *batch) ask(ctx context.Context, e *entry, usage budget.Usage, checkEdit func(json.RawMessage) error) (ruling, error) {
	p, err := codec.Marshal(prompt{e.Call, e.Attempts})
	if err != nil {
		return ruling{}, err
	}
	d, err := codec.Marshal(details{e.Number, e.Error, usage})
	if err != nil {
		return ruling{}, err
	}
	reply, err := graph.Ask(ctx, graph.Question{
		Name: ApprovalQuestion, Key: fmt.Sprintf("%s/%d", e.Key, e.Attempts),
		Prompt: p, Details: d, Schema: json.RawMessage(decisionSchema), Timeout: e.Timeout,
		Accept: func(r graph.Reply) error {
			d, err := rulingOf(r)
			if err == nil {
				err = d.check()
			}
			if err == nil && d.Action == Edit {
				err = checkEdit(d.Args)
			}
			return err
		},
	})
	if err != nil {
		return ruling{}, fmt.Errorf("call %q needs approval: %w", e.Name, err)
	}
	return rulingOf(reply)
}

// approve asks about target, which is own or its leader, and records the decision.
// Only the proposer takes an edit, since its gate must judge the new arguments. A
// duplicate judges them too, so that an edit which is refused leaves it waiting.
func (b *batch) approve(ctx context.Context, own, target *entry, usage budget.Usage, yield func()) error {
	edited, j := target.Call, judgement{}
	d, err := b.ask(ctx, target, usage, func(args json.RawMessage) error {
		edited.Args = args
		j = b.judge(edited)
		return j.refusal
	})
	if err != nil {
		return err
	}
	if d.Action == Accept {
		yield() // it changes nothing for other calls, so many can share a commit
	} else {
		b.refunded.Store(true)
	}
	return b.transact(ctx, func(k *book) error {
		e := k.get(target.Key)
		if e.Status != Proposed {
			return nil // a duplicate has recorded it, and resolve will see what that changed
		}
		if d.Action == Edit && own != target {
			return k.leave(k.get(own.Key), e)
		}
		if d.Action == Edit {
			e.Original, e.Args, e.Terms = e.Args, edited.Args, j.terms
		}
		if k.decide(e, d); d.Action != Accept && d.Action != Edit {
			return k.end(e, Rejected, d.refusal())
		}
		if e.Approved, e.Status = true, Ready; d.Action == Accept {
			k.put(e)
			return nil
		}
		if err := k.ledger.Refund(&e.Receipt); err != nil {
			return err
		}
		return k.admit(e)
	})
}

func (k *book) decide(e *entry, d ruling) {
	e.Action, e.By, e.Reason = d.Action, d.by, d.Reason
	k.emit(CallDecided, e)
}

// doubt asks whether a call that was cut off should run again.
func (b *batch) doubt(ctx context.Context, e *entry) (ruling, error) {
	if b.task.Thread == "" {
		return ruling{}, graph.Permanent(fmt.Errorf("call %q: %w (%s), and there is %w in which to ask a person; run the graph on a thread, or declare the call Repeatable",
			e.Name, ErrUnknownOutcome, e.cutOff(), graph.ErrNoThread))
	}
	var usage budget.Usage
	err := b.transact(ctx, func(k *book) error {
		if usage = k.ledger.Usage(); e.Doubted < e.Attempts {
			e.Doubted, e.Error = e.Attempts, e.cutOff()
			k.announce(e)
			k.put(e)
		}
		return nil
	})
	if err != nil {
		return ruling{}, err
	}
	return b.ask(ctx, e, usage, func(json.RawMessage) error {
		return errors.New("a call that may have run keeps its key, and so its arguments; accept or reject it")
	})
}

// cutOff says what is known of why a call has no result.
func (e *entry) cutOff() string {
	if e.Error == "" {
		return "it was cut off before its result was stored"
	}
	return e.Error
}
