package hitl

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/clone"
	"github.com/superstep/superstep/internal/codec"
)

// A Gate runs calls whose results are of type R, which must be a type that can be
// stored. Only Do is needed: such a gate asks about every call, and repeats none unasked.
//
// A gate holds no state, so it may be declared once or made inside a node. Its
// funcs may be called concurrently, and all but Do more than once for a call.
type Gate[R any] struct {
	// Do makes a call. An error ends the call as [Failed], unless it leaves the
	// outcome unknown: a timeout, a cancellation, a panic or [ErrUnknownOutcome].
	// Do may ask questions or use another gate, and each call has a [graph.Scope] of
	// its own. After a pause it runs again from the top, with no new approval or charge.
	Do func(context.Context, Call) (R, error)

	// Validate refuses a name or arguments, whether proposed or edited.
	Validate func(Call) error
	// Policy judges each valid call: when it is proposed or edited, and again before
	// each attempt, in case the program has become stricter. See [ByName].
	Policy func(Call) Permission
	// Repeatable reports whether a call that was cut off may run again unasked.
	// Each attempt is charged. One that keeps timing out fails at its third.
	Repeatable func(Call) bool
	// Dedupe opts a call in to deduplication, by returning text that is not empty.
	// Calls of one run with the same name and text share one approval, one charge
	// and one result, unless that call fails or does not run. See [SameArgs].
	Dedupe func(Call) string
	// Cost is what a call is charged besides one of [budget.Calls] and one of
	// [budget.CallsTo] its name. A call that would cost less than nothing is [Invalid].
	Cost func(Call) budget.Amounts
	// Fatal picks the errors from Do that Run returns, to stop the run, instead of
	// making them results. Such a call counts as cut off.
	Fatal func(error) bool
	// InOrder picks calls that run one at a time, in the order proposed. Each is
	// asked about at once, but starts only when those before it have ended.
	InOrder func(Call) bool
	// Watch is told how the call at an index of the batch stands: when Run first sees
	// it, and whenever Run changes it. It is called inside the transaction that stores
	// the change, so it is bound by the rules of [graph.Journal].
	Watch func(tx *graph.Tx, index int, r Result[R])
	// Names, if set, lists all that the gate can call. A cap on one of them is then
	// never taken for a misspelling of another: see [budget.Usage.CheckTools].
	Names []string

	// ApprovalTimeout, if set, is how long a person has to decide. After it, the
	// call counts as rejected.
	ApprovalTimeout time.Duration
	// Concurrency, if set, is the most calls of a batch to run at once.
	Concurrency int
	// StopAtCap makes Run return a [*budget.ExhaustedError] for a call that does
	// not fit, instead of ending it as [OverBudget]. The call is then tried again
	// when the thread is resumed, perhaps under a higher cap.
	StopAtCap bool
}

// Run proposes a batch of calls, and returns one result for each, in order.
//
// Calls that the policy allows run at once, in parallel. Each call that needs a
// person becomes an interrupt of its own, and Run returns [graph.ErrWaiting],
// which the node should return. Every resume runs the calls that have been
// accepted so far, even while others are undecided.
//
// The node runs again from the top after a pause, retry or crash. Run then picks
// up the batch with the same key, and never repeats a call that has ended. So each
// batch of a task needs its own key, and must have the same calls each time:
// compute them inside [graph.Once] if they might change.
//
// A call whose result cannot be stored ends as [Failed], and neither it nor a
// duplicate runs again. Run returns the results with [graph.ErrUnstorable].
func (g Gate[R]) Run(ctx context.Context, key string, calls ...Call) ([]Result[R], error) {
	b, err := g.batch(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := b.run(ctx, key, calls)
	if err != nil {
		b.outer.noteWaiting(err)
		return nil, err
	}
	results := make([]Result[R], len(entries))
	for i, e := range entries {
		results[i], err = resultOf[R](e)
		if err != nil {
			return nil, err
		}
	}
	lost := slices.IndexFunc(entries, func(e *entry) bool { return e.Unstored })
	if lost >= 0 {
		return results, graph.Permanent(fmt.Errorf("call %q: %w", entries[lost].Name, unstorable(entries[lost].Error)))
	}
	return results, nil
}

func resultOf[R any](e *entry) (Result[R], error) {
	result := Result[R]{Record: clone.Of(e.Record)}
	if e.Value == nil {
		return result, nil
	}
	if err := codec.Decode(codec.Join(e.Value, e.Mends), &result.Value); err != nil {
		return result, graph.Permanent(fmt.Errorf("%w: the result of %q was recorded as another type: %w", graph.ErrGraphChanged, e.Name, err))
	}
	return result, nil
}

// A batch is one call of Run, with the result type erased.
type batch struct {
	Gate[json.RawMessage]
	task   graph.Task
	result *codec.Type
	// refunded is set once a decision may have changed the budget since the proposal.
	refunded atomic.Bool
	paused   sync.Map // the keys of calls that it has run as far as a question
	outer    *scope   // the call whose Do this batch is in, if any

	index map[string]int               // of each of its calls, by key
	watch func(*graph.Tx, int, *entry) // nil if the gate has no Watch
}

// An unstorable says why the result of a call that ran could not be recorded.
type unstorable string

func (u unstorable) Error() string { return string(u) }
func (u unstorable) Unwrap() error { return graph.ErrUnstorable }

// errUnstored tells a call's own unstorable result from that of a gate inside it.
type errUnstored struct{ error }

// encodeResult returns the stored form of a result. It outlasts a panic in the
// result's marshaler, since by then the call is known to have had its effect.
func encodeResult(t *codec.Type, ptr any) (stored []byte, err error) {
	defer func() {
		v := recover()
		if v != nil {
			err = errUnstored{fmt.Errorf("it ran, but its result %w: marshalling it panicked: %v", graph.ErrUnstorable, v)}
		}
	}()
	stored, err = t.Encode(ptr)
	if err != nil {
		return nil, errUnstored{fmt.Errorf("it ran, but its result %w", err)}
	}
	return stored, nil
}

func (g Gate[R]) batch(ctx context.Context) (*batch, error) {
	task, _ := graph.Current(ctx)
	result := codec.Analyze(reflect.TypeFor[R]())
	switch {
	case task.Node == "":
		return nil, misuse("a gate needs the context of a running node; in a test, run the node with package graphtest")
	case g.Do == nil:
		return nil, misuse("the gate has no Do func")
	case g.ApprovalTimeout < 0 || g.Concurrency < 0:
		return nil, misuse("a gate's ApprovalTimeout and Concurrency must not be negative")
	case result.Err != nil:
		return nil, graph.Permanent(fmt.Errorf("the gate's result type: %w", result.Err))
	}
	b := &batch{task: task, result: result, outer: scopeIn(ctx), Gate: Gate[json.RawMessage]{
		Validate: g.Validate, Policy: g.Policy, Repeatable: g.Repeatable, Dedupe: g.Dedupe, Cost: g.Cost, Fatal: g.Fatal,
		ApprovalTimeout: g.ApprovalTimeout, Concurrency: g.Concurrency, StopAtCap: g.StopAtCap,
		InOrder: g.InOrder, Names: g.Names,
	}}
	if g.Watch != nil {
		b.watch = func(tx *graph.Tx, index int, e *entry) {
			// Run reports a result that cannot be read.
			if result, err := resultOf[R](e); err == nil {
				g.Watch(tx, index, result)
			}
		}
	}
	b.Do = func(ctx context.Context, c Call) (json.RawMessage, error) {
		value, err := g.Do(ctx, c)
		if err != nil {
			return nil, err
		}
		return encodeResult(result, &value)
	}
	return b, nil
}

func misuse(text string) error { return graph.Permanent(fmt.Errorf("%w: %s", graph.ErrInvalid, text)) }

// digest hashes parts so that no two lists collide.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%.16x", h.Sum(nil))
}

// drafts returns the entries that calls start as. The gate's funcs are called
// here, since they must not run inside a transaction.
func (b *batch) drafts(key string, calls []Call) []*entry {
	drafts, parts := make([]*entry, len(calls)), make([]string, 0, 2*len(calls))
	for i, c := range calls {
		// Inside another call, keys come from that call, whichever task runs it.
		c.Key = digest(cmp.Or(b.outer.key, b.task.Key), key, strconv.Itoa(i))
		e := &entry{Record: Record{Call: c, Path: b.task.Path, Node: b.task.Node}, Branch: b.task.Branch, Timeout: b.ApprovalTimeout}
		e.ID, e.Name = text(c.ID), text(c.Name)
		var err error
		if e.Args, err = compact(c.Args); err == nil && (c.Name == "" || c.Name != e.Name) {
			err = errors.New("its name is empty, or not UTF-8")
		}
		j := judgement{status: Invalid, refusal: err}
		if err == nil {
			j = b.judge(e.Call)
		}
		if e.Ask, e.Terms = j.ask, j.terms; j.refusal != nil {
			e.Status, e.Error = j.status, text(j.refusal.Error())
		}
		drafts[i], parts = e, append(parts, e.Name, string(e.Args))
	}
	sum := digest(parts...)
	for _, e := range drafts {
		e.Batch = sum
	}
	return drafts
}

// A judgement is what a gate makes of a call.
type judgement struct {
	ask     bool
	terms   terms
	refusal error
	status  Status // for a call that is refused
}

func (b *batch) judge(c Call) judgement {
	if b.Validate != nil {
		if err := b.Validate(c); err != nil {
			return judgement{refusal: err, status: Invalid}
		}
	}
	permission := Ask
	if b.Policy != nil {
		permission = b.Policy(c)
	}
	if permission == Deny {
		return judgement{refusal: errors.New("the policy denies it"), status: Denied}
	}
	t, err := b.termsOf(c)
	if err != nil {
		return judgement{refusal: err, status: Invalid}
	}
	return judgement{ask: permission != Allow, terms: t}
}

// terms follow from a call's final arguments.
type terms struct {
	Charge   budget.Amounts `json:"charge,omitzero"`
	Identity string         `json:"identity,omitzero"` // what its duplicates share; "" if it has none
}

func (b *batch) termsOf(c Call) (terms, error) {
	t := terms{Charge: budget.Amounts{budget.Calls: 1, budget.CallsTo(c.Name): 1}}
	if b.Cost != nil {
		for unit, n := range b.Cost(c) {
			if n < 0 || n > math.MaxInt64-t.Charge[unit] {
				return terms{}, fmt.Errorf("with these arguments it would cost %d %q, which cannot be charged", n, unit)
			}
			t.Charge[unit] += n
		}
	}
	// Waiting for a duplicate from inside a call that has its own could deadlock.
	if b.Dedupe != nil && !b.outer.shared {
		if same := b.Dedupe(c); same != "" {
			t.Identity = digest(c.Name, same, string(b.result.Text))
		}
	}
	return t, nil
}

// text makes s fit to store.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
