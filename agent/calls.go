package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/channel"
	"github.com/superstep/superstep/state"
)

func proposals(m Message) []hitl.Call {
	calls := make([]hitl.Call, len(m.Calls))
	for i, c := range m.Calls {
		calls[i] = hitl.Call{ID: c.ID, Name: c.Name, Args: json.RawMessage(c.Arguments)}
	}
	return calls
}

// find returns the zero Tool if there is none of that name.
func find(tools []*Tool, name string) *Tool {
	if i := slices.IndexFunc(tools, func(t *Tool) bool { return t.spec.Name == name }); i >= 0 {
		return tools[i]
	}
	return &Tool{}
}

// gate leaves approval, dedupe, the count of calls and their record to package hitl.
func (l *loop) gate() hitl.Gate[string] {
	return hitl.Gate[string]{
		Do: l.do, Validate: l.validate, Policy: l.permission,
		ApprovalTimeout: l.ApprovalTimeout, Concurrency: l.Concurrency,
		Repeatable: func(c hitl.Call) bool { return find(l.tools, c.Name).repeatable },
		Fatal:      func(err error) bool { return errors.As(err, new(fatalError)) },
		Dedupe: func(c hitl.Call) string {
			if same := find(l.tools, c.Name).dedupe; same != nil {
				return same(c)
			}
			return ""
		},
		Cost: func(c hitl.Call) budget.Amounts {
			if cost := find(l.tools, c.Name).cost; cost != nil {
				return cost(c)
			}
			return nil
		},
	}
}

func (l *loop) prepare(c hitl.Call) (boundCall, error) {
	if t := find(l.tools, c.Name); t.bind != nil {
		return t.prepare(string(c.Args))
	}
	names := make([]string, len(l.tools))
	for i, t := range l.tools {
		names[i] = t.spec.Name
	}
	return boundCall{}, fmt.Errorf("no tool %.100q is on offer; the tools are %q", c.Name, names)
}

func (l *loop) validate(c hitl.Call) error {
	if _, err := l.prepare(c); err != nil || l.Validate == nil {
		return err
	}
	return l.Validate(c)
}

func (l *loop) permission(c hitl.Call) hitl.Permission {
	permission := hitl.Ask
	if find(l.tools, c.Name).unattended {
		permission = hitl.Allow
	}
	if l.Policy != nil {
		permission = l.Policy(c, permission)
	}
	if l.Plan && permission == hitl.Allow {
		return hitl.Ask
	}
	return permission
}

func (l *loop) do(ctx context.Context, c hitl.Call) (string, error) {
	call, err := l.prepare(c)
	if err != nil {
		return "", err
	}
	task, _ := graph.Current(ctx)
	content, err := call.run(context.WithValue(ctx, callScopeKey{}, &callScope{call: c, task: task.Key}), l.state)
	return content.Text, err
}

// take applies the calls that succeeded, and returns what the model is told of each.
func (l *loop) take(calls []hitl.Result[string]) ([]ToolResult, error) {
	answers, handedOver := make([]ToolResult, len(calls)), false
	for i, c := range calls {
		// A tool that has been excluded since it ran still has its writes to make.
		t := find(l.Tools, c.Name)
		answer := ToolResult{CallID: c.ID, Text: c.Value}
		switch {
		case c.Status != hitl.Done:
			answer.Text, answer.IsError = whyNot(c.Record), true
		case t.targets != nil && handedOver:
			answer.Text, answer.IsError = "Not followed: an earlier call has handed over already.", true
		default:
			if t.writes.any || t.targets != nil {
				var e effect
				call, err := t.prepare(string(c.Args))
				if err == nil {
					e, err = call.apply(c.Value)
				}
				if err != nil {
					return nil, graph.Permanent(fmt.Errorf("%w: tool %q cannot read a call that it recorded: %w", graph.ErrGraphChanged, c.Name, err))
				}
				answer.Text = e.text
				l.write(e.update)
			}
			if l.ran, handedOver = true, handedOver || t.targets != nil; t.final {
				l.result.Final = append(l.result.Final, c)
			}
		}
		if c.Original != nil {
			answer.Text = fmt.Sprintf("A person changed this call's arguments to %s. That is what they want, so do not try yours again. The result:\n%s", c.Args, answer.Text)
		}
		answers[i] = answer
	}
	l.result.Calls = append(l.result.Calls, calls...)
	return answers, nil
}

func whyNot(r hitl.Record) string {
	switch r.Status {
	case hitl.Failed:
		return "The call failed: " + r.Error
	case hitl.Unknown:
		return "The call may or may not have had its effect: " + r.Error
	}
	return "Not run: " + r.Error
}

// write keeps a tool's update for the node, and shows it to the tools of later
// turns. A node may write channels that it cannot read, and Apply refuses those.
func (l *loop) write(update state.Update) {
	var visible state.Update
	for _, w := range update {
		if w == nil {
			continue
		}
		l.result.Update = append(l.result.Update, w)
		if target, _ := channel.Target(w); target != nil {
			for name := range l.state.All() {
				if name == target.Name {
					visible = append(visible, w)
				}
			}
		}
	}
	if visible != nil {
		l.state = l.state.Apply(visible)
	}
}
