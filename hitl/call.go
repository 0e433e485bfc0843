package hitl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
)

// A Call is an action that a node proposes.
type Call struct {
	ID   string          `json:"id,omitzero"` // the proposer's own label, such as a model's ID for the call
	Name string          `json:"name"`
	Args json.RawMessage `json:"args,omitzero"` // empty stands for {}
	// Key is set by the gate. It is the same for every attempt of this call, in
	// any process. Give it to a service as an idempotency key.
	Key string `json:"key,omitzero"`
}

// NewCall makes a call whose arguments are the JSON of args.
func NewCall[Args any](name string, args Args) (Call, error) {
	data, _, err := codec.RoundTrip(&args)
	if err != nil {
		return Call{}, graph.Permanent(fmt.Errorf("the arguments of %q: %w", name, err))
	}
	return Call{Name: name, Args: data}, nil
}

// lent returns c for a user's func, which may change the arguments that it is given.
func (c Call) lent() Call {
	c.Args = bytes.Clone(c.Args)
	return c
}

// compact returns args as they are stored, shown and run.
func compact(args json.RawMessage) (json.RawMessage, error) {
	args = bytes.TrimSpace(bytes.TrimPrefix(args, []byte("\ufeff")))
	if len(args) == 0 {
		return json.RawMessage("{}"), nil
	}
	var out bytes.Buffer
	if err := json.Compact(&out, args); err != nil {
		return nil, fmt.Errorf("the arguments are not JSON: %w", err)
	}
	if !utf8.Valid(args) {
		return nil, errors.New("the arguments are not UTF-8")
	}
	return out.Bytes(), nil
}

// A Status says how a call stands.
type Status string

// A call that has not ended has one of these. They show in [Results] and events.
const (
	Held      Status = "held"      // it waits for a higher cap: see [Gate.StopAtCap]
	Following Status = "following" // it waits for the result of an identical call
	Proposed  Status = "proposed"  // it waits for a person
	Ready     Status = "ready"     // it may start
	Running   Status = "running"   // or, if its node is not, it was cut off
	Suspended Status = "suspended" // it waits for the answer to a question of its own, or see [Suspend]
)

// Every call ends with one of these.
const (
	Done       Status = "done"
	Failed     Status = "failed"      // it ran, and returned an error
	Rejected   Status = "rejected"    // by a person, or by its deadline
	Denied     Status = "denied"      // by the policy
	Invalid    Status = "invalid"     // its name or arguments were refused
	OverBudget Status = "over_budget" // it did not fit a cap
	Unknown    Status = "unknown"     // it was cut off, may have had its effect, and was not run again
)

// Ended reports whether a call with this status has its result.
func (s Status) Ended() bool {
	switch s {
	case Done, Failed, Rejected, Denied, Invalid, OverBudget, Unknown:
		return true
	}
	return false
}

// ErrUnknownOutcome means that a call may or may not have had its effect. A
// gate's Do can return it, wrapped, to have a person asked what to do.
var ErrUnknownOutcome = errors.New("outcome is unknown")

type suspension struct{ error }

func (s suspension) Unwrap() error { return s.error }

// Suspend marks an error from a gate's Do as one that stops the run and leaves the
// call [Suspended]. A resume then runs Do again from the top, with no new approval
// or charge, as after a pause. It is for a Do whose work is recorded as it goes.
// It returns nil for nil.
func Suspend(err error) error {
	if err == nil {
		return nil
	}
	return suspension{err}
}

// A Record is what the run knows of a call. Its Args are the final ones.
type Record struct {
	Call
	Original json.RawMessage `json:"original,omitzero"` // the proposed arguments, if a person edited them
	Path     []string        `json:"path,omitzero"`     // the subgraph nodes around Node, outermost first
	Node     string          `json:"node"`
	Number   int             `json:"number,omitzero"` // see [Request]; 0 if nobody was asked

	Status    Status                 `json:"status"`
	Attempts  int                    `json:"attempts,omitzero"`  // how often it was started
	Error     string                 `json:"error,omitzero"`     // why it is not Done
	Exhausted *budget.ExhaustedError `json:"exhausted,omitzero"` // the cap that stopped it
	// DuplicateOf is the Key of the identical call whose result this one shares.
	DuplicateOf string `json:"duplicate_of,omitzero"`

	// The latest decision on it, if a person was asked.
	Action Action `json:"action,omitzero"`
	By     string `json:"by,omitzero"`
	Reason string `json:"reason,omitzero"`
}

// Err returns nil if the call is [Done], and otherwise an error that says why not.
// It wraps [ErrUnknownOutcome] and [budget.ExhaustedError] where they apply. It is
// not retryable, since the node would only get the same result again.
func (r Record) Err() error {
	var cause error
	switch {
	case r.Status == Done:
		return nil
	case r.Status == Unknown && r.Exhausted != nil:
		cause = fmt.Errorf("%w: %w", ErrUnknownOutcome, r.Exhausted)
	case r.Status == Unknown:
		cause = fmt.Errorf("%w: %s", ErrUnknownOutcome, r.Error)
	case r.Exhausted != nil:
		cause = r.Exhausted
	case r.Error != "":
		cause = errors.New(r.Error)
	default:
		cause = fmt.Errorf("its status is %q", r.Status)
	}
	return graph.Permanent(fmt.Errorf("call %q: %w", r.Name, cause))
}

// A Result is how a call ended. It has a Value only if its Status is [Done].
type Result[R any] struct {
	Record
	Value R `json:"value,omitzero"`
}
