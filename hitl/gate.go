package hitl

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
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
		if e.Ask || e.Status != Done {
			graph.NoCache(ctx, "a call needed approval, or did not succeed")
		}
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

// A batch is one call of Run, with the result type erased: its Do returns a stored
// form. The goroutines of its calls share it, and change only refunded and paused.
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
