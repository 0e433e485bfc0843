package hitl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/clone"
)

// An entry is a call as the run's journal holds it. It has all that is needed to
// take the call further, so a duplicate in another task can do that in its
// proposer's place, and never has to wait for a task that is not running.
type entry struct {
	Record
	Value json.RawMessage `json:"value,omitzero"`
	Mends json.RawMessage `json:"mends,omitzero"` // what JSON alone would lose of Value
	// Unstored marks a call that has Failed only in that its result could not be stored.
	Unstored bool `json:"unstored,omitzero"`

	Order    int            `json:"order"` // among the run's calls
	Batch    string         `json:"batch"` // a digest of the calls proposed with it
	Branch   int64          `json:"branch,omitzero"`
	Timeout  time.Duration  `json:"timeout,omitzero"`
	Terms    terms          `json:"terms,omitzero"`
	Ask      bool           `json:"ask,omitzero"`      // the policy wants a person to approve it
	Approved bool           `json:"approved,omitzero"` // and one has
	Doubted  int            `json:"doubted,omitzero"`  // the last attempt about whose outcome a person was asked
	Receipt  budget.Receipt `json:"receipt,omitzero"`  // what a refund would give back
}

type counters struct {
	Calls int `json:"calls"`
	Asked int `json:"asked"`
}

const callPrefix = "hitl/call/"

func callEntry(key string) graph.Entry[entry] { return graph.RunEntry[entry](callPrefix + key) }

// leaderEntry holds the key of the call that new duplicates should follow.
func leaderEntry(identity string) graph.Entry[string] {
	return graph.RunEntry[string]("hitl/leader/" + identity)
}

// A book is one transaction on the calls and the budget. Every change of status
// is made here, together with its charge or refund.
type book struct {
	batch  *batch
	tx     *graph.Tx
	ledger *budget.Ledger
	events []Event
}

func (b *batch) transact(ctx context.Context, f func(*book) error) error {
	k := &book{batch: b}
	err := budget.Transact(ctx, func(tx *graph.Tx, l *budget.Ledger) error {
		k.tx, k.ledger = tx, l
		return f(k)
	})
	if err != nil {
		return err
	}
	for _, e := range k.events {
		graph.Emit(ctx, e)
	}
	return nil
}

// get returns an entry with no Key if there is no such call.
func (k *book) get(key string) *entry {
	e, _ := callEntry(key).Get(k.tx)
	return &e
}

func (k *book) put(e *entry) {
	callEntry(e.Key).Put(k.tx, *e)
	k.show(e)
}

// show tells the gate's Watch of e, unless e is another batch's call.
func (k *book) show(e *entry) {
	if index, own := k.batch.index[e.Key]; own && k.batch.watch != nil {
		k.batch.watch(k.tx, index, e)
	}
}

// emit queues an event, with a record that its listeners may change.
func (k *book) emit(kind EventKind, e *entry) {
	k.events = append(k.events, Event{kind, clone.Of(e.Record)})
}

func (k *book) count(change func(*counters)) {
	all := graph.RunEntry[counters]("hitl/counters")
	c, _ := all.Get(k.tx)
	change(&c)
	all.Put(k.tx, c)
}

// propose records a draft, or picks up what an earlier attempt recorded.
func (k *book) propose(draft *entry) (*entry, error) {
	e := k.get(draft.Key)
	switch {
	case e.Key == "":
		e = draft
		k.count(func(c *counters) { c.Calls++; e.Order = c.Calls })
		if k.emit(CallProposed, e); draft.Status == "" {
			return e, k.admit(e)
		}
		return e, k.end(e, draft.Status, draft.Error)
	case e.Batch != draft.Batch:
		return nil, graph.Permanent(fmt.Errorf("%w: a batch that began with %s %.200s has other calls now; give each batch its own key, and compute its calls inside graph.Once",
			graph.ErrPromptChanged, e.Name, e.Args))
	case e.Status.Ended() || e.Attempts > 0 || e.Original != nil: // judged before it next runs
	case draft.Status != "": // the program has become stricter during a pause
		return e, k.end(e, draft.Status, draft.Error)
	}
	k.show(e)
	return e, nil
}

// admit places a call that holds no budget: behind a duplicate, or on its own.
func (k *book) admit(e *entry) error {
	e.DuplicateOf, e.Exhausted, e.Error = "", nil, ""
	if following, err := k.follow(e, e.Approved); following || err != nil {
		return err
	}
	if fits, err := k.charge(e); err != nil {
		return err
	} else if !fits && !k.batch.StopAtCap {
		return k.end(e, OverBudget, e.Exhausted.Error())
	} else if !fits {
		e.Status = Held
	} else {
		k.lead(e)
		k.queue(e)
	}
	k.put(e)
	return nil
}

func (k *book) charge(e *entry) (fits bool, err error) {
	e.Receipt, err = k.ledger.Propose(e.Terms.Charge)
	if e.Exhausted, _ = errors.AsType[*budget.ExhaustedError](err); e.Exhausted != nil {
		return false, nil
	}
	return err == nil, err
}

func (k *book) queue(e *entry) {
	if e.Status = Ready; e.Ask && !e.Approved {
		e.Status = Proposed
		k.announce(e)
	}
}

// announce numbers a call that a person is about to be asked about.
func (k *book) announce(e *entry) {
	if e.Number == 0 {
		k.count(func(c *counters) { c.Asked++; e.Number = c.Asked })
	}
	k.emit(CallAsked, e)
}

// end gives a call its result. What it holds of the budget is given back: a call
// that started has no receipt.
func (k *book) end(e *entry, status Status, why string) error {
	err := k.ledger.Refund(&e.Receipt)
	e.Status, e.Error = status, text(why)
	k.put(e)
	k.emit(CallEnded, e)
	return err
}

// start records the intent to run a call that has been charged, if that still fits.
func (k *book) start(e *entry) error {
	if err := k.ledger.Confirm(&e.Receipt); err != nil {
		return fmt.Errorf("call %q: %w", e.Name, err)
	}
	e.Status, e.Error, e.Receipt = Running, "", budget.Receipt{}
	e.Attempts++
	k.lead(e)
	k.put(e)
	k.emit(CallStarted, e)
	return nil
}
