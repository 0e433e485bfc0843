package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

// A round takes the calls of one reply through a gate, which sees to approval,
// dedupe, the count of calls and their record. It changes nothing of the loop's.
type round struct {
	*loop
	reply Message
	tools []*Tool // those that the request offered
	// fitting has the calls that fit their tools' schemas. The gate judges each several times.
	fitting sync.Map

	mu sync.Mutex
	// written has, by index, the writes of the calls in order that have succeeded.
	// Those start one at a time, so each finds just the ones before it.
	written []state.Update
}

func newRound(l *loop, t turn) *round {
	tools := l.tools
	if len(t.Withheld) > 0 {
		tools = slices.DeleteFunc(slices.Clone(tools), func(tool *Tool) bool { return slices.Contains(t.Withheld, tool.spec.Name) })
	}
	return &round{loop: l, reply: t.Message, tools: tools, written: make([]state.Update, len(t.Message.Calls))}
}

func proposals(m Message) []hitl.Call {
	calls := make([]hitl.Call, len(m.Calls))
	for i, c := range m.Calls {
		calls[i] = hitl.Call{ID: c.ID, Name: c.Name, Args: json.RawMessage(c.Arguments)}
	}
	return calls
}

// noTool stands for a tool that is not there. It has no traits, and cannot be bound.
var noTool = &Tool{}

func find(tools []*Tool, name string) *Tool {
	i := slices.IndexFunc(tools, func(t *Tool) bool { return t.spec.Name == name })
	if i < 0 {
		return noTool
	}
	return tools[i]
}

func namesOf(tools []*Tool) []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.spec.Name
	}
	return names
}

func specsOf(tools []*Tool) []ToolSpec {
	var specs []ToolSpec
	for _, t := range tools {
		specs = append(specs, t.spec)
	}
	return specs
}

func (r *round) gate() hitl.Gate[string] {
	return hitl.Gate[string]{
		Do:              r.do,
		Validate:        r.validate,
		Policy:          r.permission,
		Watch:           r.watch,
		Names:           namesOf(r.Tools),
		ApprovalTimeout: r.ApprovalTimeout,
		Concurrency:     r.Concurrency,
		InOrder:         func(c hitl.Call) bool { return find(r.Tools, c.Name).inOrder() },
		Repeatable:      func(c hitl.Call) bool { return find(r.tools, c.Name).repeatable },
		Fatal:           func(err error) bool { return errors.As(err, new(fatalError)) },
		Dedupe: func(c hitl.Call) string {
			if same := find(r.tools, c.Name).dedupe; same != nil {
				return same(c)
			}
			return ""
		},
		Cost: func(c hitl.Call) budget.Amounts {
			if cost := find(r.tools, c.Name).cost; cost != nil {
				return cost(c)
			}
			return nil
		},
	}
}

func (r *round) prepare(c hitl.Call) (boundCall, error) {
	tool := find(r.tools, c.Name)
	if tool == noTool {
		return boundCall{}, fmt.Errorf("no tool %.100q is on offer; the tools are %q", c.Name, namesOf(r.tools))
	}
	return tool.prepare(string(c.Args))
}

func (r *round) validate(c hitl.Call) error {
	if err := r.checkSchema(c); err != nil {
		return err
	}
	if r.Validate == nil {
		return nil
	}
	return r.Validate(c)
}

func (r *round) checkSchema(c hitl.Call) error {
	call := ToolCall{Name: c.Name, Arguments: string(c.Args)}
	if _, known := r.fitting.Load(call); known {
		return nil
	}
	_, err := r.prepare(c)
	if err == nil {
		r.fitting.Store(call, true)
	}
	return err
}

func (r *round) permission(c hitl.Call) hitl.Permission {
	permission := hitl.Ask
	if find(r.tools, c.Name).unattended {
		permission = hitl.Allow
	}
	if r.Policy != nil {
		permission = r.Policy(c, permission)
	}
	if r.Plan && permission == hitl.Allow {
		return hitl.Ask
	}
	return permission
}

// do runs one call, and returns the text for the gate to record.
func (r *round) do(ctx context.Context, c hitl.Call) (string, error) {
	call, err := r.prepare(c)
	if err != nil {
		return "", err
	}
	tool := find(r.tools, c.Name)
	scope := &callScope{call: c, task: r.task.Key, outer: r.within, stoppable: tool.repeatable && stoppable(ctx)}
	content, err := call.run(context.WithValue(ctx, callScopeKey{}, scope), r.stateFor(tool))
	if err != nil {
		return "", escalate(tool, err)
	}
	if len(content.Files) == 0 {
		return content.Text, nil
	}
	err = graph.Journal(ctx, func(tx *graph.Tx) error {
		filesEntry(c.Key).Put(tx, content.Files)
		return nil
	})
	return content.Text, Fatal(err)
}

// escalate keeps from the model an error that should stop the run.
func escalate(tool *Tool, err error) error {
	switch {
	case !errors.As(err, new(stall)) && !errors.Is(err, graph.ErrStopped):
		return err
	case tool.repeatable:
		return hitl.Suspend(err)
	}
	return Fatal(err)
}

// stateFor returns the state that a call of tool sees.
func (r *round) stateFor(tool *Tool) state.Snapshot {
	if !tool.inOrder() {
		return r.state
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return applyVisible(r.state, slices.Concat(r.written...))
}

// watch follows each call's progress, inside the transaction that stores it.
func (r *round) watch(tx *graph.Tx, index int, c hitl.Result[string]) {
	if c.Status == hitl.Done {
		r.within.noteInside(tx, c.Name)
	}
	inOrder := find(r.Tools, c.Name).inOrder()
	if r.channel == nil && !inOrder {
		return
	}
	if _, ended := r.endEntry(r.turns + 1).Get(tx); ended {
		return // the turn is only being replayed
	}
	if !c.Status.Ended() {
		r.draftCall(tx, index, r.unended(tx, c.Record), nil)
		return
	}
	result, e, err := r.read(tx, c)
	if err != nil {
		return // conclude reports it
	}
	r.draftCall(tx, index, result, e.update)
	if inOrder {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.written[index] = e.update
	}
}
