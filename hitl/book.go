package hitl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
)

// An entry is a call as the run's journal holds it. It has all that is needed to
// take the call further, so a duplicate in another task can do that in its
// proposer's place, and never has to wait for a task that is not running.
//
// An *entry is one goroutine's copy. A change counts only once [book.put] stores it.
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
func (k *book) leaderEntry(identity string) graph.Entry[string] {
	return graph.RunEntry[string]("hitl/leader/" + graph.Disguise(k.ctx, identity))
}

// A book is one transaction on the calls and the budget. Every change of status
// is made here, together with its charge or refund. The journal's lock is held
// while a book is open, so of the gate's funcs only Watch may be called.
type book struct {
	ctx    context.Context
	batch  *batch
	tx     *graph.Tx
	ledger *budget.Ledger
}

func (b *batch) transact(ctx context.Context, f func(*book) error) error {
	return budget.Transact(ctx, func(tx *graph.Tx, l *budget.Ledger) error {
		return f(&book{ctx: ctx, batch: b, tx: tx, ledger: l})
	})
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
	index, own := k.batch.index[e.Key]
	if own && k.batch.watch != nil {
		k.batch.watch(k.tx, index, e)
	}
}

func (k *book) emit(kind EventKind, e *entry) { k.tx.Emit(Event{Kind: kind, Record: e.Record}) }

// count changes the run's counters, and returns them.
func (k *book) count(change func(*counters)) counters {
	all := graph.RunEntry[counters]("hitl/counters")
	c, _ := all.Get(k.tx)
	change(&c)
	all.Put(k.tx, c)
	return c
}

// propose records a proposal, or picks up what an earlier attempt recorded of it.
func (k *book) propose(proposal *entry) (*entry, error) {
	e := k.get(proposal.Key)
	if e.Key == "" {
		return proposal, k.enter(proposal)
	}
	if e.Batch != proposal.Batch {
		return nil, graph.Permanent(fmt.Errorf("%w: a batch that began with %s %.200s has other calls now; give each batch its own key, and compute its calls inside graph.Once",
			graph.ErrPromptChanged, e.Name, e.Args))
	}
	// A call that has started or been edited is judged before it next runs.
	untouched := !e.Status.Ended() && e.Attempts == 0 && e.Original == nil
	if untouched && proposal.Status.Ended() { // the program has become stricter during a pause
		return e, k.end(e, proposal.Status, proposal.Error)
	}
	k.show(e)
	return e, nil
}

// enter records a call that is new to the run.
func (k *book) enter(e *entry) error {
	e.Order = k.count(func(c *counters) { c.Calls++ }).Calls
	k.emit(CallProposed, e)
	if e.Status.Ended() { // the gate has refused it
		return k.end(e, e.Status, e.Error)
	}
	return k.admit(e)
}

// admit places a call that holds no budget: behind a duplicate, or on its own.
func (k *book) admit(e *entry) error {
	e.DuplicateOf, e.Exhausted, e.Error = "", nil, ""
	following, err := k.follow(e, e.Approved)
	if following || err != nil {
		return err
	}
	fits, err := k.charge(e)
	switch {
	case err != nil:
		return err
	case fits:
		k.lead(e)
		k.clearOrAsk(e)
	case k.batch.StopAtCap:
		e.Status = Held
	default:
		return k.end(e, OverBudget, e.Exhausted.Error())
	}
	k.put(e)
	return nil
}

// charge counts e against the budget. If it does not fit, e.Exhausted says why.
func (k *book) charge(e *entry) (fits bool, err error) {
	e.Receipt, err = k.ledger.Propose(e.Terms.Charge)
	e.Exhausted, _ = errors.AsType[*budget.ExhaustedError](err)
	if e.Exhausted != nil {
		return false, nil
	}
	return err == nil, err
}

// clearOrAsk lets a call that has been charged start, or has it wait for a person.
func (k *book) clearOrAsk(e *entry) {
	if !e.Ask || e.Approved {
		e.Status = Ready
		return
	}
	e.Status = Proposed
	k.announce(e)
}

// announce numbers a call that a person is about to be asked about.
func (k *book) announce(e *entry) {
	if e.Number == 0 {
		e.Number = k.count(func(c *counters) { c.Asked++ }).Asked
	}
	k.emit(CallAsked, e)
}

// end gives a call its result. What it holds of the budget is given back: a call
// that started has no receipt.
func (k *book) end(e *entry, status Status, why string) error {
	err := k.ledger.Refund(&e.Receipt)
	e.Status, e.Error = status, validText(why)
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
