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
	d := ruling{by: validText(r.By)}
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

// askPerson returns the decision on e's next attempt. The question is keyed by the
// call, so its duplicates wait on the same interrupt.
func (b *batch) askPerson(ctx context.Context, e *entry, usage budget.Usage, checkEdit func(json.RawMessage) error) (ruling, error) {
	promptJSON, err := codec.Marshal(prompt{Call: e.Call, Attempts: e.Attempts})
	if err != nil {
		return ruling{}, err
	}
	detailsJSON, err := codec.Marshal(details{Number: e.Number, Doubt: e.Error, Budget: usage})
	if err != nil {
		return ruling{}, err
	}
	reply, err := graph.Ask(ctx, graph.Question{
		Name: ApprovalQuestion, Key: fmt.Sprintf("%s/%d", e.Key, e.Attempts),
		Prompt: promptJSON, Details: detailsJSON, Schema: json.RawMessage(decisionSchema), Timeout: e.Timeout,
		Accept: func(r graph.Reply) error { return checkReply(r, checkEdit) },
	})
	if err != nil {
		return ruling{}, fmt.Errorf("call %q needs approval: %w", e.Name, err)
	}
	return rulingOf(reply)
}

// checkReply says why a reply is not a decision that can be taken.
func checkReply(r graph.Reply, checkEdit func(json.RawMessage) error) error {
	d, err := rulingOf(r)
	if err != nil {
		return err
	}
	if err := d.check(); err != nil {
		return err
	}
	if d.Action == Edit {
		return checkEdit(d.Args)
	}
	return nil
}

// approve asks about target, which is own or its leader, and records the decision.
// Only the proposer takes an edit, since its gate must judge the new arguments. A
// duplicate judges them too, so that an edit which is refused leaves it waiting.
func (b *batch) approve(ctx context.Context, own, target *entry, usage budget.Usage, passTurn func()) error {
	edited := target.Call
	var ofEdited judgement
	d, err := b.askPerson(ctx, target, usage, func(args json.RawMessage) error {
		edited.Args = args
		ofEdited = b.judge(edited)
		return ofEdited.refusal
	})
	if err != nil {
		return err
	}
	if d.Action == Accept {
		passTurn() // it changes nothing for other calls, so many can share a commit
	} else {
		b.refunded.Store(true)
	}
	return b.transact(ctx, func(k *book) error {
		e := k.get(target.Key)
		switch {
		case e.Status != Proposed:
			return nil // a duplicate has recorded it, and resolve will see what that changed
		case d.Action == Edit && own != target:
			return k.unfollow(k.get(own.Key), e)
		case d.Action == Edit:
			e.Original, e.Args, e.Terms = e.Args, edited.Args, ofEdited.terms
		}
		return k.enact(e, d)
	})
}

// enact carries out the decision on a proposed call, whose arguments are final.
func (k *book) enact(e *entry, d ruling) error {
	k.decide(e, d)
	if d.Action != Accept && d.Action != Edit {
		return k.end(e, Rejected, d.refusal())
	}
	e.Approved, e.Status = true, Ready
	if d.Action == Accept {
		k.put(e)
		return nil
	}
	// Other arguments may have another cost, and other duplicates.
	if err := k.ledger.Refund(&e.Receipt); err != nil {
		return err
	}
	return k.admit(e)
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
		usage = k.ledger.Usage()
		if e.Doubted < e.Attempts {
			e.Doubted, e.Error = e.Attempts, e.cutOff()
			k.announce(e)
			k.put(e)
		}
		return nil
	})
	if err != nil {
		return ruling{}, err
	}
	return b.askPerson(ctx, e, usage, func(json.RawMessage) error {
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
